"""The live network, as something that torch can train."""

from types import FunctionType, SimpleNamespace

import torch
from torch import Tensor, nn

from rtdoa.network import live
from rtdoa.network.live import SIZES, WIDTH
from rtdoa.training import layers

PROJECTED = 16
# The same code, in which each layer's name now means its twin.
_acquaint, _step = (FunctionType(f.py_func.__code__, vars(live) | vars(layers)) for f in (live.acquaint, live.step))


class LiveNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first = {name: (2 * torch.rand(ins + 1, outs) - 1) / ins**0.5 for name, (ins, outs) in SIZES.items()}
        for name in ("memory_1", "memory_2"):
            forgetting = first[name][:, WIDTH : 2 * WIDTH]
            forgetting[WIDTH], forgetting[-1] = -10, torch.linspace(-1, 3.5, WIDTH)  # at a new cell; in 1 to 30 steps
        first["head"] *= 0.2
        first["head"][-1, 0], first["claims"][-1] = -3.5, -2  # few cells hold a source
        self.matrices = nn.ParameterDict({name: values[:-1].clone() for name, values in first.items()})
        self.biases = nn.ParameterDict({name: values[-1].clone() for name, values in first.items()})
        self.projection = nn.Linear(WIDTH, PROJECTED)  # used only by the contrastive loss

    def weights(self) -> dict[str, Tensor]:
        return {name: torch.cat([self.matrices[name], self.biases[name][None]]) for name in SIZES}

    def forward(self, setting: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """As `live.step`, for all steps and scenes at once."""
        w = SimpleNamespace(**self.weights())
        features, outputs = _step(w, _acquaint(w, setting), *inputs, [None, None])
        return features.float(), outputs.float()
