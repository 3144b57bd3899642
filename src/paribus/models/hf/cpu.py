"""Faster float32 arithmetic on processors with AVX-512.

Torch multiplies matrices with MKL, which leaves AVX-512 unused on AMD processors. Torch also ships
oneDNN, which uses it everywhere, so linear layers and attention are sent there.
"""

import os
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.activations import FastGELUActivation, NewGELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask
from transformers.pytorch_utils import Conv1D

_ATTENTION = "paribus_sdpa"
# These spell out in several steps what torch has one kernel for.
_SLOW_GELU = (NewGELUActivation, FastGELUActivation)
# Below these sizes, the cost of a call to oneDNN outweighs its speed.
_LEAST_WEIGHTS = 65_536
_LEAST_QUERIES = 64
_LEAST_HEAD_WIDTH = 32
_KEPT_KERNELS = 32


def has_avx512() -> bool:
    return bool(
        torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    )


def use_onednn(model: PreTrainedModel) -> None:
    """Change how `model` multiplies. Its weights stay as they are, and are not copied."""
    # Torch and oneDNN each keep kernels for the last 1,024 shapes, and nearly every pass has a new
    # shape, so a long run would grow by hundreds of megabytes. They read these at first use.
    for variable in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_KEPT_KERNELS))
    AttentionInterface.register(_ATTENTION, _attention)
    AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
    for name, module in model.named_modules():
        if type(module) in (nn.Linear, Conv1D) and module.weight.numel() >= _LEAST_WEIGHTS:
            weight = module.weight.T if isinstance(module, Conv1D) else module.weight
            module.forward = partial(_product, weight=weight, bias=module.bias)
        elif type(module) in _SLOW_GELU:
            module.forward = partial(nn.functional.gelu, approximate="tanh")
        elif name.endswith("relative_attention_bias"):
            module.register_forward_hook(_heads_first)
        elif isinstance(module, PreTrainedModel) and _has_plain_attention(module):
            module.set_attn_implementation(_ATTENTION)


def _has_plain_attention(model: PreTrainedModel) -> bool:
    exchangeable = model.is_backend_compatible() or model.config.model_type in ("t5", "mt5")
    return bool(exchangeable and model.config._attn_implementation == "sdpa")


def _heads_first(_: nn.Module, __: Any, bias: Tensor) -> Tensor:
    """Store T5's position bias head by head, once. Otherwise every layer copies it."""
    return bias.movedim(-1, 0).contiguous().movedim(0, -1)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attention over one sequence with an additive mask or bias. The rest is left to torch."""
    rows, heads, queries, width = query.shape
    additive = _additive_mask(module, attention_mask, options)
    if additive is None or rows > 1 or queries < _LEAST_QUERIES or width < _LEAST_HEAD_WIDTH:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    scaled = query[0] * (options.get("scaling") or width**-0.5)
    additive = additive[0].expand(heads, queries, key.shape[2])
    group = heads // key.shape[1]
    outputs = []
    # A head at a time, so that its scores stay in the processor's cache.
    for head in range(heads):
        scores = _product(scaled[head].contiguous(), key[0, head // group].contiguous())
        scores += additive[head]
        torch.softmax(scores, -1, out=scores)
        outputs.append(_product(scores, value[0, head // group].contiguous().T))
    return torch.stack(outputs, dim=1)[None], None


def _additive_mask(
    module: nn.Module, mask: Tensor | None, options: dict[str, Any]
) -> Tensor | None:
    """The trie's mask, or the position bias of a T5 encoder, if that is all there is to add."""
    bias: Tensor | None = options.get("position_bias")
    if options.get("softcap") is not None:
        return None
    if mask is None:
        causal = options.get("is_causal") or getattr(module, "is_causal", True)
        return None if causal else bias
    return mask if bias is None and mask.is_floating_point() else None
