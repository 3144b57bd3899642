"""Bytes to text."""

import logging

from paribus.formats.containers.sheet import UnreadableError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "mac-roman"),
)


def decode(content: bytes, name: str) -> str:
    """Decode Unicode, or one of the code pages that Windows and Excel save in."""
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise UnreadableError("it is not text. Save it as CSV, JSON, JSON Lines, Parquet or xlsx")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise UnreadableError(
            f"byte {error.start:,} does not fit its encoding ({encoding}). Save it as UTF-8"
        ) from error
    if encoding.lower() not in _UNICODE and not text.isascii():
        logging.getLogger("paribus").warning(
            "%r is not UTF-8 and was read as %s. If that is wrong, save it as UTF-8.",
            name,
            encoding,
        )
    return text
