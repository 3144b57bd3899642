"""Where the call store, downloads and trained models are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """`PARIBUS_CACHE`, else the platform's cache folder."""
    chosen = os.environ.get("PARIBUS_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("paribus")
