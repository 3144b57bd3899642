"""Batched generation. Each row has its own random stream and leaves the batch when it ends."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from torch import Tensor

from paribus.models.hf.batches import Batch, CachedBatch, EncodedBatch, PaddedBatch
from paribus.models.hf.cache import cache_bytes, caches_only_attention
from paribus.models.hf.checks import batch_agrees
from paribus.models.hf.network import NOT_FINITE, Network
from paribus.models.hf.tokens import Tokenizer, Tokens
from paribus.models.protocol import Generate, Reply, StopReason

_MOST_ROWS = 64
_MOST_CACHE_BYTES = 4 * 2**30
# An encoder reads its whole batch in one pass.
_MOST_ENCODER_TOKENS = 8_192
# Decoded before the answer and then cut off, since some decoders drop a text's leading space.
_CONTEXT_TOKENS = 4


class _Row:
    """One answer being written."""

    def __init__(
        self, position: int, request: Generate, tokenizer: Tokenizer, network: Network
    ) -> None:
        self.position = position
        self.prompt = tokenizer.opening(request.prompt)
        room = tokenizer.window - (2 if network.has_encoder else len(self.prompt))
        self.most_tokens = min(request.max_tokens, room)
        self.written: Tokens = []
        self.temperature = request.temperature
        self._stops = [stop for stop in request.stop if stop]
        # Seeded by the prompt too, so that one seed does not tie the answers to different prompts.
        self._random = np.random.default_rng([(request.seed or 0) % 2**64, *self.prompt])
        self._tokenizer = tokenizer
        continues_text = isinstance(request.prompt, str) and not network.has_encoder
        self._context = self.prompt[-_CONTEXT_TOKENS:] if continues_text else []

    def sample(self, logits: Tensor) -> int:
        weights = (logits.double() / self.temperature).softmax(-1).cumsum(-1)
        return int((weights < self._random.random() * weights[-1]).sum())

    def add(self, token: int, end_tokens: set[int]) -> Reply | None:
        """Take the next token, and return the reply if that ends it."""
        if token in end_tokens:
            return self.reply("stop")
        self.written.append(token)
        if self._stops and any(stop in self._text() for stop in self._stops):
            return self.reply("stop")
        return self.reply("length") if len(self.written) >= self.most_tokens else None

    def reply(self, reason: StopReason) -> Reply:
        text = self._text()
        end = min((text.index(stop) for stop in self._stops if stop in text), default=len(text))
        return Reply(
            text=text[:end],
            stop_reason=reason,
            input_tokens=len(self.prompt),
            output_tokens=len(self.written),
        )

    def _text(self) -> str:
        decode = self._tokenizer.decode
        return decode(self._context + self.written)[len(decode(self._context)) :]


class Writer:
    """Answers `Generate` with the fastest kind of batch that agrees with a plain forward pass."""

    def __init__(self, network: Network, tokenizer: Tokenizer) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._kind = _batch_kind(network)
        ends = np.ravel([network.model.generation_config.eos_token_id]).tolist()
        self._end_tokens = {*ends, tokenizer.inner.eos_token_id} - {None}

    def generate(self, requests: Mapping[int, Generate]) -> Iterator[tuple[int, Reply]]:
        """Yield each request's position and its answer, as they finish."""
        network, tokenizer = self._network, self._tokenizer
        order = sorted(requests, key=lambda i: len(tokenizer.opening(requests[i].prompt)))
        rows = (_Row(i, requests[i], tokenizer, network) for i in order)
        for group in _groups(rows, network, pads=self._kind.pads):
            batch = self._kind(network, [row.prompt for row in group])
            yield from _write(batch, group, self._end_tokens)


def _batch_kind(network: Network) -> type[Batch]:
    if network.has_encoder:
        return EncodedBatch
    if caches_only_attention(network.model.config) and batch_agrees(network, PaddedBatch):
        return PaddedBatch
    return CachedBatch if batch_agrees(network, CachedBatch) else Batch


def _groups(rows: Iterator[_Row], network: Network, *, pads: bool) -> Iterator[list[_Row]]:
    """Split rows, which come shortest first, into batches."""
    most_tokens = _MOST_CACHE_BYTES // cache_bytes(network.config, network.dtype)
    group: list[_Row] = []
    longest = 0
    for row in rows:
        length = len(row.prompt) + row.most_tokens
        longest = max(longest, length)
        size = len(group) + 1
        if network.has_encoder:
            apart = size * len(row.prompt) > _MOST_ENCODER_TOKENS
        else:
            uneven = bool(group) and len(row.prompt) != len(group[0].prompt)
            apart = longest > network.stable_length or (uneven and not pads)
        if group and (apart or size > _MOST_ROWS or size * longest > most_tokens):
            yield group
            group, longest = [], length
        group.append(row)
    if group:
        yield group


def _write(batch: Batch, rows: Sequence[_Row], end_tokens: set[int]) -> Iterator[tuple[int, Reply]]:
    logits = batch.start()
    while True:
        best, likeliest = logits.max(-1)
        sound, tokens = best.isfinite().tolist(), likeliest.tolist()
        going = []
        for i, row in enumerate(rows):
            if not sound[i]:
                yield row.position, Reply(error=NOT_FINITE)
                continue
            if row.temperature > 0:
                tokens[i] = row.sample(logits[i])
            if reply := row.add(tokens[i], end_tokens):
                yield row.position, reply
            else:
                going.append(i)
        if not going:
            return
        if len(going) < len(rows):
            batch.keep(going)
            rows = [rows[i] for i in going]
        logits = batch.step([tokens[i] for i in going])
