"""The supervised contrastive loss that pretrains both networks."""

import torch
from torch import Tensor


def supervised_contrastive_loss(features: Tensor, classes: Tensor, temperature: float = 0.1) -> Tensor:
    """Equation 5 of the CNN-SCL paper (the mean over positives is inside the logarithm), averaged over anchors.

    `features` is (samples, width), and every class must occur at least twice.
    """
    unit = torch.nn.functional.normalize(features, dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    similarity = (unit @ unit.T / temperature).masked_fill(itself, -torch.inf)
    positive = (classes[:, None] == classes) & ~itself
    log_mean_positive = similarity.masked_fill(~positive, -torch.inf).logsumexp(1) - positive.sum(1).log()
    return (similarity.logsumexp(1) - log_mean_positive).mean()
