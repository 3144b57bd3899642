"""What the two ranking experiments share."""

from collections.abc import Mapping
from math import inf

from paribus.errors import InputError
from paribus.pairwise.ranking.method import Method

METHODS: Mapping[str, Method] = {
    "per-model": Method("per-model", length_scale=500),
    "shared": Method("shared"),
}
MAX_PROMPTS = 1_000_000


def check_knobs(prompts: int, **biases: float) -> None:
    if not 10 <= prompts <= MAX_PROMPTS:
        raise InputError(f"--prompts must be from 10 to {MAX_PROMPTS:,}, not {prompts}.")
    for name, bias in biases.items():
        if not -inf < bias < inf:
            raise InputError(f"--{name.replace('_', '-')} must be a finite number, not {bias}.")
