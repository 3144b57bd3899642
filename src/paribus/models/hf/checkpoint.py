"""Where a model's files are, and which version of them this is."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import logging, snapshot_download
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils.tqdm import disable_progress_bars

from paribus.errors import InputError
from paribus.models.hf.digest import digest

_SETTINGS = [
    "config.json",
    "generation_config.json",
    "*.index.json",
    "*token*.json",
    "*vocab*",
    "merges.txt",
    "*.model",
    "*.spm",
    "chat_template.jinja",
]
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

    @property
    def pinned_name(self) -> str:
        """A name for these files that holds from any working folder, and after a new upload."""
        return str(self.folder) if self.repository is None else self.version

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
        if (folder / "adapter_config.json").exists() or not (folder / "config.json").is_file():
            raise InputError(
                f"{name} does not hold a whole model. Give the folder with its config.json, as "
                "save_pretrained wrote it. Merge a LoRA adapter into its base model first."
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
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            folder = snapshot_download(
                repository, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
    finally:
        logging.set_verbosity(verbosity)
    return Path(folder)


def _digest(folder: Path) -> str:
    """Covers the files that loading reads, and so not results that are saved beside them."""
    patterns = [*_SETTINGS, *_WEIGHTS, "*.safetensors"]
    return digest({path for one in patterns for path in folder.glob(one) if path.is_file()})
