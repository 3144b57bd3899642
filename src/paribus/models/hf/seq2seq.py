"""Scoring with an encoder-decoder. Its encoder reads both ways, so prompts share no prefix."""

from collections.abc import Iterator, Sequence

import numpy as np
from transformers.modeling_outputs import BaseModelOutput

from paribus.models.hf.network import Network
from paribus.models.hf.tokens import Question, Tokens

_PASSES_IN_A_BATCH = 4


def decoder_opening(network: Network) -> Tokens:
    """The tokens that the decoder is given before it writes."""
    settings = network.model.generation_config
    start = settings.decoder_start_token_id
    tokens = [settings.bos_token_id if start is None else start, settings.forced_bos_token_id]
    return [token for token in tokens if token is not None]


def score_with_encoder(
    network: Network, questions: Sequence[Question]
) -> Iterator[tuple[int, list[float]]]:
    """Encode each prompt once, in batches of like length, and decode its branches from that."""
    batch: list[int] = []
    for i in sorted(range(len(questions)), key=lambda i: len(questions[i].stem)):
        tokens = (len(batch) + 1) * len(questions[i].stem)
        if batch and tokens > _PASSES_IN_A_BATCH * network.pass_tokens:
            yield from zip(batch, _score_batch(network, [questions[j] for j in batch]), strict=True)
            batch = []
        batch.append(i)
    yield from zip(batch, _score_batch(network, [questions[j] for j in batch]), strict=True)


def _score_batch(network: Network, questions: Sequence[Question]) -> list[list[float]]:
    ids, mask = network.padded([question.stem for question in questions])
    opening = network.tensor([decoder_opening(network)] * len(questions))
    first = network(input_ids=ids, attention_mask=mask, decoder_input_ids=opening, use_cache=False)
    results = []
    for row, question in enumerate(questions):
        sums = []
        for branch in question.branches:
            logits = first.logits[row, -1:]
            if len(branch) > 1:
                states = first.encoder_last_hidden_state[row : row + 1, : len(question.stem)]
                logits = network(
                    encoder_outputs=BaseModelOutput(last_hidden_state=states),
                    decoder_input_ids=network.tensor([decoder_opening(network) + branch[:-1]]),
                    use_cache=False,
                ).logits[0, -len(branch) :]
            sums.append(float(network.logprobs(logits, np.arange(len(branch)), branch).sum()))
        results.append(sums)
    return results
