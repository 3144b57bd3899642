// Draws each figure to fit its box and the colour scheme, and again when either changes.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

// All in one row if they fit, and otherwise as many columns as the longest name allows.
function legendColumns(spec, room) {
  const colour = spec.layer.map((layer) => layer.encoding.color).find((one) => one?.legend);
  const widths = (colour?.scale.domain ?? [""]).map((name) => 7 * name.length + 28);
  if (widths.reduce((sum, width) => sum + width) < room * 0.7) return widths.length;
  return Math.max(1, Math.floor((room * 0.7) / Math.max(...widths)));
}

function sized(spec, room, scheme) {
  const width = Math.max(spec.usermeta?.least ?? 0, Math.min(room, spec.usermeta?.most ?? room));
  const config = structuredClone(data.themes[scheme]);
  config.axis.labelLimit = Math.min(config.axis.labelLimit, room * 0.46);
  config.legend.columns = legendColumns(spec, room);
  config.style = { name: { limit: width * 0.6 } };
  const autosize = { type: "fit-x", contains: "padding" };
  return { ...structuredClone(spec), width, autosize, config };
}

async function save(spec, room, name, format) {
  const { view } = await vegaEmbed(document.createElement("div"), sized(spec, room, "light"));
  const href = await view.toImageURL(format, format === "png" ? 2 : 1);
  Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
}

function mountChart(figure, name, currentSpec) {
  const box = figure.querySelector(".chart");
  let drawnWidth;
  let drawing = Promise.resolve();
  const draw = () => {
    drawnWidth = box.clientWidth;
    const scheme = darkScheme.matches ? "dark" : "light";
    const options = { actions: false, renderer: "svg", tooltip: { theme: scheme } };
    drawing = drawing.then((last) => {
      last?.finalize();
      return vegaEmbed(box.firstChild, sized(currentSpec(), drawnWidth, scheme), options);
    });
  };
  draw();
  new ResizeObserver(() => box.clientWidth !== drawnWidth && draw()).observe(box);
  darkScheme.addEventListener("change", draw);
  for (const button of figure.querySelectorAll("[data-save]")) {
    button.onclick = () => save(currentSpec(), Math.max(drawnWidth, 640), name, button.dataset.save);
  }
  return draw;
}

for (const section of document.querySelectorAll("[data-figure]")) {
  const specs = data.figures[section.id];
  const menu = section.querySelector("select");
  section.querySelectorAll("figure").forEach((figure, position) => {
    const draw = mountChart(figure, section.id, () => specs[menu?.selectedIndex ?? position]);
    menu?.addEventListener("change", draw);
  });
}
