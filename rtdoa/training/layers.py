"""The twins in torch of `rtdoa.network.layers`. They take all steps and scenes at once: (T, B, rows, channels)."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from rtdoa.network.layers import MEMORY_GAIN, NO_NEIGHBOUR

plus, times, product, relu, sigmoid = torch.add, torch.mul, torch.matmul, torch.relu, torch.sigmoid


def dense(x: Tensor, w: Tensor) -> Tensor:
    return linear(x, w[:-1].T, w[-1])


def log(x: Tensor, scale: float, floor: float) -> Tensor:
    return torch.log(scale * x + floor)


def columns(x: Tensor, first: int, stop: int) -> Tensor:
    return x[..., first:stop]


def join(left: Tensor, right: Tensor) -> Tensor:
    return torch.cat([left, right], dim=-1)


def taps(x: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(x, (0, 0, 1, 1))
    return torch.cat([padded[..., :-2, :], x, padded[..., 2:, :]], dim=-1)


def total(x: Tensor) -> Tensor:
    return x.sum(dim=-2, keepdim=True)


def highest(x: Tensor) -> Tensor:
    return x.amax(dim=-2, keepdim=True)


def nearness(places: Tensor) -> Tensor:
    weights = torch.cdist(places, places).square_().clamp_(max=40).mul_(-0.5).exp_()
    return weights.div_(weights.sum(dim=-1, keepdim=True) + float(NO_NEIGHBOUR))


def remember(x: Tensor, fresh: Tensor, w: Tensor, kept: float, _state: None) -> Tensor:
    """From a blank state."""
    width, inputs = x.shape[-1], join(x, fresh).flatten(1, 2)
    of_inputs, of_output, bias = (part.T.contiguous() for part in w.to(x.dtype).split([width + 1, width, 1]))
    blank, weights = x.new_zeros(1, inputs.shape[1], width), [of_inputs, of_output, bias[:, 0], 0 * bias[:, 0]]
    outputs = torch.lstm(inputs, (blank, blank), weights, True, 1, 0.0, True, False, False)[0]
    return kept * x + outputs.view_as(x) * float(MEMORY_GAIN)
