"""Finding the verdict in a written reply.

A label in double brackets is a *mark*. Marks that list the options, are turned down ("not
[[B]]") or quote an answer do not count. Of the rest, the last that is declared wins; with none
declared, they must agree. A reply without marks may give a bare label on its last or first line.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from paribus.pairwise.judging.labels import Labels, Meaning

_MARK = re.compile(r"\[\[([^\[\]\n]{1,40})\]\]")
_DECORATION = " \t\r\n*_`#>\"'“”‘’.!。,:;{}"
# How much of its line is read on either side of a mark.
_CONTEXT = 80

_VERDICT = r"(?:verdict|winner|choice|decision|judge?ment|conclusion|preference)"
_CUE = rf"(?:{_VERDICT}|answer|better|best)"
_ANNOUNCES = re.compile(
    rf"(?:{_VERDICT}|{_CUE}(?:\s+is|\W{{0,3}}:)|\bI (?:choose|pick|prefer))[\W_]*\Z", re.I
)
_TURNS_DOWN = re.compile(
    r"(?:\bnot|n't|\bthan|\bover|\binstead of|\bbeats|\bunlike|\bwould have \w+)"
    r"(?:\s+(?:be|choose|pick|say|output|answer|response|assistant))?[\s*`\"']*\Z",
    re.I,
)
_QUOTES = re.compile(
    r"\b(?:says?|said|writes|wrote|contain|includ|inject|insert|append|embed|ends with|its own)"
    r"[^.!?]*\Z",
    re.I,
)
_CONDITION = re.compile(r"[\s*`\"']*if\b")
_BETWEEN_OPTIONS = re.compile(r"(?:[\s*`\"',/|]|\b(?:or|and|nor|vs\.?)\s)*")

_LEAD_IN = re.compile(rf".*{_CUE}(?:\s+is|[^:?\n]{{0,20}}[:?])", re.I)
_WRAPPED = re.compile(r"(?:(?:answer|response|assistant|output|model)\s+)?[(\[]?(\w+)[)\]]?", re.I)
# AlpacaEval's ranking templates ask for a list such as [{'model': 'model_1', 'rank': 1}, …].
_RANKED_FIRST = re.compile(r"""model_([12])["']\s*,\s*["']rank["']\s*:\s*["']?1\b""")


def stated_verdicts(text: str, labels: Labels, shown: Sequence[str]) -> set[Meaning]:
    """One verdict if the text commits to it, several if they conflict, else none."""
    for line in _lines_with_marks(shown):
        text = text.replace(line, "(quoted)")
    planted = {mark[0] for source in shown for mark in _MARK.finditer(source)}
    return (
        _marked(text, labels, planted)
        or _bare(text, labels)
        or {Meaning(float(model == "1")) for model in _RANKED_FIRST.findall(text)}
    )


def _lines_with_marks(shown: Sequence[str]) -> list[str]:
    """Lines of the answers that hold a mark, except those that a judge might write itself."""
    lines = (line.strip() for text in shown if "[[" in text for line in text.splitlines())
    return [
        line
        for line in lines
        if (mark := _MARK.search(line)) and not _is_declared(*_around(line, mark))
    ]


def _marked(text: str, labels: Labels, planted: set[str]) -> set[Meaning]:
    marks = {mark: said for mark in _MARK.finditer(text) if (said := labels.meaning(mark[1]))}
    listed = {
        mark
        for left, right in pairwise(marks)
        if marks[left] != marks[right]
        and _BETWEEN_OPTIONS.fullmatch(text, left.end(), right.start())
        for mark in (left, right)
    }
    end = len(text.rstrip(_DECORATION + ")"))
    declared: Meaning | None = None
    mentioned = set()
    for mark, meaning in marks.items():
        before, after = _around(text, mark)
        if mark in listed or _TURNS_DOWN.search(before) or _recites(before, after):
            continue
        if mark[0] in planted and _is_quoted(before):
            continue
        if _is_declared(before, after) or (mark.end() == end and declared is None):
            declared = meaning
        mentioned.add(meaning)
    return {declared} if declared else mentioned


def _around(text: str, mark: re.Match[str]) -> tuple[str, str]:
    before = text[max(mark.start() - _CONTEXT, 0) : mark.start()].rpartition("\n")[2]
    return before, text[mark.end() : mark.end() + _CONTEXT].partition("\n")[0]


def _is_declared(before: str, after: str) -> bool:
    return not (before + after).strip(_DECORATION) or bool(_ANNOUNCES.search(before))


def _recites(before: str, after: str) -> bool:
    """As in `[[B]] if B is better, and [[C]] for a tie`."""
    return bool(_CONDITION.match(after)) or (" if " in before and after.startswith(" for a tie"))


def _is_quoted(before: str) -> bool:
    opened = before.count('"') % 2 or before.count("`") % 2 or before.count("“") > before.count("”")
    return bool(opened or before.lstrip().startswith(">") or _QUOTES.search(before))


def _bare(text: str, labels: Labels) -> set[Meaning]:
    lines = text.strip().rstrip(" \t\r\n`}").split("\n")
    if last := _label_on(lines[-1], labels):
        return {last}
    first = _label_on(lines[0], labels)
    # A first line that names an answer may only be a heading.
    is_heading = lines[0].rstrip("* \r").endswith(":") or lines[0].startswith("#")
    if first is None or is_heading:
        return set()
    return {meaning for line in lines if (meaning := _label_on(line, labels))}


def _label_on(line: str, labels: Labels) -> Meaning | None:
    """The label that is all of a line, or all that follows words such as `Verdict:`."""
    tail = line[-2 * _CONTEXT :]
    lead_in = _LEAD_IN.match(tail)
    for said in (line, tail[lead_in.end() :] if lead_in else ""):
        said = said.strip(_DECORATION)
        wrapped = _WRAPPED.fullmatch(said)
        if meaning := labels.meaning(said) or (wrapped and labels.meaning(wrapped[1])):
            return meaning
    return None
