"""Choosing the fastest way of scoring that agrees with a plain forward pass."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from paribus.errors import ParibusError
from paribus.models.hf.cache import caches_only_attention
from paribus.models.hf.network import Network
from paribus.models.hf.plain import plain_logits, score_plainly
from paribus.models.hf.seq2seq import score_with_encoder
from paribus.models.hf.tokens import Question
from paribus.models.hf.trie import Trie
from paribus.models.hf.walk import Walk
from paribus.models.protocol import Reply

_PROBE_BRANCH_TOKENS = 4
# Checking a little past the longest prompt saves another check for each slightly longer one.
_PROBE_HEADROOM = 1.125


class Scorer:
    """Answers questions by `trie`, `prefix-cache`, `plain` or `encoder-decoder`."""

    def __init__(self, network: Network) -> None:
        self._network = network
        walkable = not network.has_encoder and caches_only_attention(network.model.config)
        self._methods = ["trie", "prefix-cache", "plain"] if walkable else ["plain"]
        self._checked_length = 0

    def score(self, batches: Iterable[dict[int, Question]]) -> Iterator[tuple[int, Reply]]:
        walk = cache(lambda method: Walk(self._network, branching=method == "trie"))
        for questions in batches:
            for method, positions in self._assign(questions).items():
                chosen = [questions[position] for position in positions]
                if method == "encoder-decoder":
                    results = score_with_encoder(self._network, chosen)
                elif method == "plain":
                    results = enumerate(score_plainly(self._network, one) for one in chosen)
                else:
                    results = walk(method).score(chosen)
                for i, logprobs in results:
                    yield positions[i], _reply(chosen[i], logprobs, method)

    def _assign(self, questions: dict[int, Question]) -> dict[str, list[int]]:
        """The positions of the questions that each method is to answer."""
        if self._network.has_encoder:
            return {"encoder-decoder": list(questions)}
        shareable = {
            position: question
            for position, question in questions.items()
            if any(question.branches) and question.length <= self._network.stable_length
        }
        assigned = {"plain": [position for position in questions if position not in shareable]}
        if shareable:
            method = self._checked_method(max(shareable.values(), key=lambda one: one.length))
            assigned.setdefault(method, []).extend(shareable)
        return assigned

    def _checked_method(self, longest: Question) -> str:
        """Some faults appear only past a length, so a longer question is checked afresh."""
        if longest.length > self._checked_length:
            length = min(math.ceil(longest.length * _PROBE_HEADROOM), self._network.stable_length)
            probe = _probe(self._network, longest, length)
            while self._methods[0] != "plain" and not self._passes(self._methods[0], probe):
                del self._methods[0]
            self._checked_length = length
        return self._methods[0]

    def _passes(self, method: str, probe: Question) -> bool:
        if method != "trie":
            probe = Question(probe.stem, probe.branches[-2:])
        trie = Trie([probe])
        try:
            walk = Walk(self._network, branching=method == "trie")
            *_, (_, _, _, logits) = walk.passes(trie)
        except ParibusError:
            raise
        except Exception:  # An architecture may refuse a mask or a cache with any error.
            return False
        reference = plain_logits(self._network, probe.stem, probe.branches[-1])
        return self._network.agree(logits[-1:], reference[-1:])


def _probe(network: Network, question: Question, length: int) -> Question:
    """The worst case at `length`: a branch that a whole pass of others parts from its stem."""
    real = question.stem + max(question.branches, key=len)
    stem = np.resize(real, max(1, length - _PROBE_BRANCH_TOKENS)).tolist()
    shape = (network.pass_tokens // (_PROBE_BRANCH_TOKENS - 1) + 1, _PROBE_BRANCH_TOKENS)
    branches = np.random.default_rng(0).integers(network.config.vocab_size, size=shape)
    return Question(stem, sorted(branches.tolist()))


def _reply(question: Question, logprobs: Sequence[float], method: str) -> Reply:
    if not all(map(math.isfinite, logprobs)):
        return Reply(error="The model's output is not finite. Check its weights and --dtype.")
    return Reply(
        logprobs=tuple(logprobs),
        token_counts=tuple(map(len, question.branches)),
        input_tokens=question.input_tokens,
        method=method,
    )
