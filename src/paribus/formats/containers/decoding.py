"""Bytes to text."""

import logging

from paribus.formats.containers.sheet import UnreadableError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "mac-roman"),
)
# A few accents fit several code pages about equally, and this one is by far the commonest.
_PRIOR: dict[str | None, float] = {"cp1252": 1.25}


def decode(content: bytes, name: str) -> str:
    """Decode Unicode, or one of the code pages that Windows and Excel save in."""
    import chardet

    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    best = max(guesses, key=lambda g: g["confidence"] * _PRIOR.get(g["encoding"], 1))
    encoding = best["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise UnreadableError(
            f"it is not text in a known encoding (see byte {error.start:,}). Save it as UTF-8"
        ) from error
    if encoding.lower() not in _UNICODE and not text.isascii():
        logging.getLogger("paribus").warning(
            "%r is not UTF-8 and was read as %s. If that is wrong, save it as UTF-8.",
            name,
            encoding,
        )
    return text
