"""A digest of files' content that is quick to take again."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from paribus.cache import cache_folder

_LEAST_BYTES_TO_REMEMBER = 32 * 2**20
# A file rewritten within one tick of its file system's clock keeps its times.
_SETTLED_SECONDS = 5


def digest(paths: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for path in sorted(paths):
        whole.update(f"{path.name} {_file_digest(path)}\n".encode())
    return f"sha256:{whole.hexdigest()}"


def _file_digest(path: Path) -> str:
    """Large files are read once, and again whenever their size or times change."""
    status = path.stat()
    changed = max(status.st_mtime, status.st_ctime)
    if status.st_size < _LEAST_BYTES_TO_REMEMBER or time.time() - changed < _SETTLED_SECONDS:
        return _read_digest(path)
    stamp = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / hashlib.sha256(repr(stamp).encode()).hexdigest()
    with suppress(OSError):
        # A note that another run is still writing is too short.
        if len(remembered := note.read_text()) == len(note.name):
            return remembered
    found = _read_digest(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(found)
    return found


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
