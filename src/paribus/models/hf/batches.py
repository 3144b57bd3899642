"""The state of a batch between one generated token and the next, for each kind of model."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from paribus.models.hf.cache import BufferedCache
from paribus.models.hf.network import Network
from paribus.models.hf.tokens import Tokens


class Batch:
    """Prompts of one length, run afresh for every token. This needs nothing of a model."""

    pads: ClassVar[bool] = False

    def __init__(self, network: Network, prompts: Sequence[Tokens]) -> None:
        self.network = network
        self.ids, self.mask = network.padded(prompts, left=not network.has_encoder)

    def start(self) -> Tensor:
        """The logits of each row's first token."""
        self.network.reset_positions()
        return self._last_logits(input_ids=self.ids, use_cache=False)

    def step(self, tokens: Tokens) -> Tensor:
        """Add a token to each row, and return the logits of the next."""
        self.ids = torch.cat([self.ids, self.network.tensor(tokens)[:, None]], dim=1)
        return self.start()

    def keep(self, rows: list[int]) -> None:
        self.ids = self.ids[rows]

    def _last_logits(self, **inputs: Any) -> Tensor:
        logits: Tensor = self.network(**inputs, logits_to_keep=1).logits[:, -1]
        return logits


class CachedBatch(Batch):
    """Prompts of one length, with the model's own cache. Recurrent models take this."""

    def start(self) -> Tensor:
        self.network.reset_positions()
        self.cache: Any = None
        return self._feed(self.ids)

    def step(self, tokens: Tokens) -> Tensor:
        return self._feed(self.network.tensor(tokens)[:, None])

    @torch.inference_mode()
    def keep(self, rows: list[int]) -> None:
        self.cache.reorder_cache(self.network.tensor(rows))

    def _feed(self, ids: Tensor) -> Tensor:
        output = self.network(input_ids=ids, cache=self.cache, use_cache=True, logits_to_keep=1)
        self.cache = output.cache
        return output.logits[:, -1]


class PaddedBatch(CachedBatch):
    """Prompts of any length, padded on the left."""

    pads = True

    def start(self) -> Tensor:
        self.network.reset_positions()
        self.cache = BufferedCache()
        return self._feed(self.ids)

    def step(self, tokens: Tokens) -> Tensor:
        self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        return super().step(tokens)

    def keep(self, rows: list[int]) -> None:
        padding = self.mask.shape[1] - int(self.mask[rows].sum(1).max())
        self.mask = self.mask[rows, padding:]
        self.cache.keep_rows(self.network.tensor(rows), padding)

    def _feed(self, ids: Tensor) -> Tensor:
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)
        return self._last_logits(
            input_ids=ids,
            attention_mask=self.mask,
            position_ids=positions[:, -ids.shape[1] :],
            cache=self.cache,
            use_cache=True,
        )


class EncodedBatch(CachedBatch):
    """Prompts that an encoder has read."""

    pads = True

    def start(self) -> Tensor:
        opening = self.network.tensor([self.network.decoder_opening] * len(self.ids))
        output = self.network(
            input_ids=self.ids, attention_mask=self.mask, decoder_input_ids=opening, use_cache=True
        )
        self.cache, self.states = output.cache, output.encoder_last_hidden_state
        return output.logits[:, -1]

    def keep(self, rows: list[int]) -> None:
        super().keep(rows)
        self.mask, self.states = self.mask[rows], self.states[rows]

    def _feed(self, ids: Tensor) -> Tensor:
        return self.network(
            encoder_outputs=BaseModelOutput(last_hidden_state=self.states),
            attention_mask=self.mask,
            decoder_input_ids=ids,
            cache=self.cache,
            use_cache=True,
        ).logits[:, -1]
