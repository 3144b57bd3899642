"""Scoring by plain forward passes: slow, and right for every architecture."""

from collections import defaultdict

from torch import Tensor

from paribus.models.hf.network import Network
from paribus.models.hf.tokens import Question, Tokens


def score_plainly(network: Network, question: Question) -> list[float]:
    # Branches that differ only in their last token are read from one pass.
    alike = defaultdict(list)
    for i, branch in enumerate(question.branches):
        if branch:
            alike[tuple(branch[:-1])].append(i)
    sums = [0.0] * len(question.branches)
    for members in alike.values():
        logits = plain_logits(network, question.stem, question.branches[members[0]])
        for i in members:
            sums[i] = float(
                network.logprobs(logits, range(len(logits)), question.branches[i]).sum()
            )
    return sums


def plain_logits(network: Network, stem: Tokens, branch: Tokens) -> Tensor:
    """The logits that predict each token of `branch`, from one pass over the whole sequence."""
    tokens = stem + branch
    if len(tokens) > network.stable_length:
        network.reset_positions()
    logits = network.logits(tokens, range(len(stem) - 1, len(tokens) - 1), use_cache=False)
    if len(tokens) > network.stable_length:
        network.reset_positions()
    return logits
