"""The parts that a page is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from paribus.report.grid import Grid

Spec = dict[str, Any]

MOST_PANELS = 40


@dataclass(frozen=True)
class Panel:
    """One chart, as a Vega-Lite specification."""

    title: str
    spec: Spec


@dataclass(frozen=True)
class Figure:
    """`name` is what `paribus.chart` calls it. `terms` explains the words that it uses."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    terms: Sequence[tuple[str, str]] = ()
    is_half: bool = False


@dataclass(frozen=True)
class Tables:
    title: str
    grids: Sequence[Grid]


@dataclass(frozen=True)
class Passage:
    """A prompt, answer or reply. Neighbours that are not wide stand side by side."""

    label: str
    text: str | None
    is_wide: bool = False
    is_marked: bool = False


@dataclass(frozen=True)
class Entry:
    """`tags` are the values under which the browser's menu finds it."""

    title: str
    facts: Sequence[str]
    passages: Sequence[Passage]
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Browser:
    """A list of entries that open. With a `menu`, which names their tags, it can be searched."""

    name: str
    title: str
    caption: str
    entries: Sequence[Entry] = field(default_factory=list)
    menu: str | None = None


Part = Figure | Tables | Browser
