"""Faster float32 arithmetic on a CPU."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# Below this many weights, the cost of a call to oneDNN outweighs its speed.
_LEAST_WEIGHTS = 65_536
_TYPICAL_ROWS = 256


def speed_up(model: nn.Module) -> None:
    """Send the large linear layers through oneDNN, with weights laid out for its kernels.

    The default, MKL, leaves AVX-512 unused on AMD processors and repacks the weights at each call.
    """
    if not torch.backends.mkldnn.is_available():
        return
    for layer in model.modules():
        if type(layer) in (nn.Linear, Conv1D) and layer.weight.numel() >= _LEAST_WEIGHTS:
            _pack(layer)


def _pack(layer: nn.Module) -> None:
    weight = layer.weight.detach()
    weight = weight.T.contiguous() if isinstance(layer, Conv1D) else weight
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    bias = layer.bias

    def forward(inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")

    layer.forward = forward
