// Lists entries, and filters them. Users' text only ever becomes a text node.

const PAGE_SIZE = 16;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

function passageElement([label, text, isWide, isMarked]) {
  const content = data.texts[text];
  const body = content === undefined ? [] : [element("p", content.trim() ? "" : "blank", content)];
  const classes = `passage${isWide ? " wide" : ""}${isMarked ? " marked" : ""}`;
  return element("div", classes, element("h4", "", label), ...body);
}

function entryElement(entry, isOpen) {
  const title = element("span", "title", entry.title);
  const summary = element("summary", "", title, element("span", "facts", entry.facts.join(" · ")));
  const passages = element("div", "passages", ...entry.passages.map(passageElement));
  const details = element("details", "entry", summary, passages);
  return Object.assign(details, { open: isOpen, dir: "ltr" });
}

function searchable(entry) {
  const passages = entry.passages.flatMap(([label, text]) => [label, data.texts[text] ?? ""]);
  return (entry.searchable ??= [entry.title, ...entry.facts, ...passages].join("\n").toLowerCase());
}

function mountBrowser(section) {
  const entries = data.browsers[section.id];
  const parts = ["input", "select", "output", ".entries", ".more"];
  const [search, menu, count, list, more] = parts.map((part) => section.querySelector(part));
  let found = entries;

  const showMore = () => {
    const start = list.childElementCount;
    const next = found.slice(start, start + PAGE_SIZE);
    list.append(...next.map((entry, at) => entryElement(entry, start + at === 0 || found.length < 4)));
    more.hidden = list.childElementCount === found.length;
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = entries.filter(
      (entry) =>
        (!menu.value || entry.tags.includes(menu.value)) &&
        words.every((word) => searchable(entry).includes(word)),
    );
    count.value = `${found.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
    list.replaceChildren();
    showMore();
  };

  more.onclick = showMore;
  if (!search) return showMore();
  const tags = [...new Set(entries.flatMap((entry) => entry.tags))].sort();
  menu.append(...tags.map((tag) => new Option(tag, tag)));
  search.oninput = menu.onchange = filter;
  filter();
}

document.querySelectorAll("[data-browser]").forEach(mountBrowser);
