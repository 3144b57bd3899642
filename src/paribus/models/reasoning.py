"""Reasoning that a model writes inline, ahead of its answer."""

import re

_OPENING = re.compile(r"\s*<(think|thinking)>")
# In backticks or quotes, the tag is being talked about.
_CLOSING = re.compile(r"""(?<![`"'])</think>|</think>(?![`"'])""")


def without_reasoning(text: str) -> str:
    """What follows a leading `<think>…</think>`; nothing, if that block is never closed.

    Some chat templates write the opening tag themselves, so a lone closing tag counts too.
    """
    if opening := _OPENING.match(text):
        return text.partition(f"</{opening[1]}>")[2].lstrip()
    closing = _CLOSING.search(text) if "</think>" in text else None
    if closing is None or "<think>" in text[: closing.start()]:
        return text
    return text[closing.end() :].lstrip()
