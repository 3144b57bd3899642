"""Keeping the messages of transformers off stdout and stderr."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging


@contextmanager
def quiet() -> Iterator[None]:
    """Silence logs, warnings and progress bars, then restore the caller's own settings."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
