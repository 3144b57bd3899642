"""The Model protocol over a transformers checkpoint.

Importing torch and transformers takes seconds, so each waits until a request needs it. A rerun
that the call store answers in full imports neither.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from paribus.errors import InputError, needs_extra, require_choice
from paribus.models.protocol import Abilities, Generate, Reply, Request, Score

if TYPE_CHECKING:
    from paribus.models.hf.checkpoint import Checkpoint
    from paribus.models.hf.network import Network
    from paribus.models.hf.scoring import Scorer
    from paribus.models.hf.tokens import Tokenizer

DTYPES = ("float32", "bfloat16", "float16")

# Raise this when a change to tokenising or sampling alters replies, so stored ones are not reused.
_REPLY_VERSION = 1


class HuggingFaceModel:
    """A causal or encoder-decoder language model from the Hugging Face Hub or a folder.

    Args:
        name: A folder, or a hub name with an optional `@revision`.
        device: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one.
        dtype: `float32`, or `bfloat16` or `float16` to halve the memory at a cost in precision.
    """

    served = False

    def __init__(self, name: str, *, device: str = "auto", dtype: str = "float32") -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"Unknown device {device!r}. Choose from: auto, cpu, cuda, cuda:N.")
        require_choice(dtype, DTYPES, "dtype")
        self.spec = f"hf:{name}"
        self._name = name
        self._device = device
        self._dtype = dtype

    def identity(self) -> str:
        return f"hf/{_REPLY_VERSION} {self._checkpoint.version} {self._dtype}"

    def abilities(self) -> Abilities:
        return Abilities(scoring="full", chat=self._checkpoint.has_chat_template())

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        counts = [0] * len(requests)
        scores, generations = _by_kind(requests)
        for questions in self._tokenizer.questions(scores):
            for position, question in questions.items():
                counts[position] = question.input_tokens
        for position, request in generations.items():
            counts[position] = len(self._tokenizer.opening(request.prompt))
        return counts

    def run(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        scores, generations = _by_kind(requests)
        if scores:
            yield from self._scorer.score(self._tokenizer.questions(scores))
        if generations:
            yield from self._generate(generations)

    def _generate(self, requests: dict[int, Generate]) -> Iterator[tuple[int, Reply]]:
        network = self._network
        from paribus.models.hf.generation import generate

        return generate(network, self._tokenizer, requests)

    @cached_property
    def _checkpoint(self) -> "Checkpoint":
        with needs_extra("local", self.spec):
            from paribus.models.hf.checkpoint import find_checkpoint
        return find_checkpoint(self._name)

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        with needs_extra("local", self.spec):
            from paribus.models.hf.loading import load_tokenizer
        return load_tokenizer(self._checkpoint)

    @cached_property
    def _network(self) -> "Network":
        with needs_extra("local", self.spec):
            from paribus.models.hf.loading import load_network
        return load_network(self._checkpoint, self._device, self._dtype)

    @cached_property
    def _scorer(self) -> "Scorer":
        network = self._network
        from paribus.models.hf.scoring import Scorer

        return Scorer(network)


def _by_kind(requests: Sequence[Request]) -> tuple[dict[int, Score], dict[int, Generate]]:
    return (
        {i: request for i, request in enumerate(requests) if isinstance(request, Score)},
        {i: request for i, request in enumerate(requests) if isinstance(request, Generate)},
    )
