"""Ordering requests so that those that start alike are neighbours."""

from collections.abc import Mapping, Sequence

from paribus.models.protocol import Prompt, Request


def flat_text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(turn.content for turn in prompt)


def in_prefix_order(requests: Mapping[int, Request]) -> list[int]:
    """The keys of `requests`, in the dictionary order of their prompts."""
    return sorted(requests, key=lambda position: flat_text(requests[position].prompt))


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The number of tokens or characters that two sequences start with in common."""
    low, high = 0, min(len(first), len(second))
    # Bisection compares slices, which is far quicker than a loop in Python.
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
