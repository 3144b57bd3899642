"""Keeping the messages of transformers off stdout and stderr."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging as logs


@contextmanager
def quiet() -> Iterator[None]:
    """Silence logs, warnings and progress bars, then restore the caller's own settings."""
    verbosity = logs.get_verbosity()
    logs.set_verbosity(logging.CRITICAL)
    hook = logs.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logs.set_tqdm_hook(hook)
        logs.set_verbosity(verbosity)
