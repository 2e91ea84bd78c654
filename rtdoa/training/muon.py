"""Muon for large matrices on a processor. torch's own works in bfloat16, which can take 40 s a step there."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

BLOCK_ROWS = 128  # a whole matrix of 1024 would cost three times as much as the rest of a step
MOMENTUM, DECAY = 0.95, 0.05
QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 5  # Jordan et al., 2024


class BlockMuon(torch.optim.Optimizer):
    """Nesterov's momentum, made orthogonal in blocks of rows, and scaled to the size of Adam's steps."""

    def __init__(self, matrices: Iterable[Tensor], learning_rate: float) -> None:
        super().__init__(matrices, {"lr": learning_rate})

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in (each for each in group["params"] if each.grad is not None):
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            ahead = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            blocks = _orthogonal(ahead.reshape(-1, min(BLOCK_ROWS, len(matrix)), matrix[0].numel()))
            size = 0.2 * max(blocks.shape[1:]) ** 0.5
            matrix.detach().mul_(1 - group["lr"] * DECAY).sub_(blocks.reshape(matrix.shape), alpha=group["lr"] * size)


def _orthogonal(blocks: Tensor) -> Tensor:
    """X <- a X + (b A + c A^2) X, where A = X X^T, takes each singular value to about 1."""
    (a, b, c), x = QUINTIC, blocks / (blocks.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
