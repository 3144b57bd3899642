"""Asking a model for many replies at once, and learning that it cannot give them."""

from collections.abc import Sequence
from contextlib import closing

from paribus.errors import InputError
from paribus.models.protocol import Model, Reply, Request


class CannotScoreError(InputError):
    """A server gives no log-probabilities, or none for these continuations."""


def collect(model: Model, requests: Sequence[Request]) -> list[Reply]:
    """Run `requests` and return their replies in the same order."""
    with closing(model.run(requests)) as replies:
        by_position = dict(replies)
    return [by_position[position] for position in range(len(requests))]
