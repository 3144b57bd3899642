"""How much a page takes, so that it stays small enough to send."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

import msgspec

from paribus.phrases import counted
from paribus.report.content import MOST_PANELS, Entry, Figure

MOST_ENTRIES = 2_000
MOST_BYTES = 2_800_000
_FIGURE_BYTES = 500_000
_LONGEST_PASSAGE = 12_000
_LONGEST_TITLE = 160
_BYTES_OF_MARKUP = 250


def what_fits(entries: Iterable[Entry], most_bytes: int = MOST_BYTES) -> list[Entry]:
    """The first entries, with very long passages cut. A repeated passage is stored once."""
    kept: list[Entry] = []
    seen: set[str | None] = set()
    for whole in entries:
        passages = [replace(p, text=p.text and _cut(p.text)) for p in whole.passages]
        title = " ".join(whole.title[: 2 * _LONGEST_TITLE].split())[:_LONGEST_TITLE]
        entry = replace(whole, title=title, passages=passages)
        fresh = {passage.text for passage in passages} - seen
        labels = [passage.label for passage in passages]
        most_bytes -= _BYTES_OF_MARKUP + len(as_json([title, entry.facts, labels, *fresh]).encode())
        if most_bytes < 0 or len(kept) == MOST_ENTRIES:
            break
        seen |= fresh
        kept.append(entry)
    return kept


def trimmed(figure: Figure) -> Figure:
    """The figure with the panels that fit, and a word on it if there may have been more."""
    sizes = accumulate(len(as_json(panel.spec)) for panel in figure.panels)
    count = max(sum(size <= _FIGURE_BYTES for size in sizes), 1)
    if count == len(figure.panels) < MOST_PANELS:
        return figure
    caption = f"{figure.caption} This page has room for the first {counted(count, 'chart')}."
    return replace(figure, caption=caption, panels=figure.panels[:count])


def as_json(value: object) -> str:
    """JSON that cannot end the script element which holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _cut(text: str) -> str:
    """Keep both ends: a verdict comes last, as does the item in a few-shot prompt."""
    extra, half = len(text) - _LONGEST_PASSAGE, _LONGEST_PASSAGE // 2
    if extra <= 0:
        return text
    return f"{text[:half]}\n\n[{extra:,} characters are left out of this page]\n\n{text[-half:]}"
