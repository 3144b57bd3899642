"""Where a model's files are, and which version of them this is."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils.tqdm import disable_progress_bars

from paribus.errors import InputError

_SETTINGS = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja"]
# In order of preference.
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


@dataclass(frozen=True)
class Checkpoint:
    """A folder that holds a model's settings and tokenizer.

    Attributes:
        version: The hub commit, or a digest of a local folder's content.
        repository: The hub repository that the weights come from, if any.
    """

    name: str
    folder: Path
    version: str
    repository: str | None = None

    def has_chat_template(self) -> bool:
        settings = self.folder / "tokenizer_config.json"
        with reading(self.name):
            return (self.folder / "chat_template.jinja").is_file() or (
                settings.is_file() and bool(json.loads(settings.read_bytes()).get("chat_template"))
            )

    def fetch_weights(self) -> None:
        """Make sure that the folder holds the weights that `version` stands for."""
        if self.repository is None:
            if _digest(self.folder) != self.version:
                raise InputError(f"The files in {self.name} changed during the run. Run it again.")
            return
        for pattern in _WEIGHTS:
            with reading(self.name):
                _download(self.repository, self.folder.name, [pattern])
            if any(self.folder.glob(pattern)):
                return


def find_checkpoint(name: str) -> Checkpoint:
    """Resolve a folder or a hub name, downloading everything but the weights."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(
                f"{name} has no config.json. Give the folder that save_pretrained wrote "
                "(merge a LoRA adapter into its base model first)."
            )
        with reading(name):
            return Checkpoint(name, folder.resolve(), _digest(folder))
    repository, _, revision = name.partition("@")
    try:
        folder = _download(repository, revision or None, _SETTINGS)
    except HFValidationError:
        raise InputError(f"There is no folder {name}, nor is that a name on the hub.") from None
    except Exception as error:
        raise InputError(
            f"There is no folder {name}, and no model of that name could be downloaded. Check the "
            f"name and the network; a gated model needs `hf auth login`. ({_summary(error)})"
        ) from error
    return Checkpoint(name, folder, f"{repository}@{folder.name}", repository)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a checkpoint that cannot be read. The libraries raise errors of many types."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load hf:{name}: {_summary(error)}") from error


def _summary(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def _download(repository: str, revision: str | None, patterns: list[str]) -> Path:
    """Fetch the matching top-level files. Without a network this finds an earlier download."""
    with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
        )


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted({path for pattern in _SETTINGS + _WEIGHTS for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            whole.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{whole.hexdigest()}"
