"""The CNN-SCL paper's network and its training data."""

import numpy as np
import torch
from torch import Tensor, nn

from rtdoa.dsp.snapshots import GRID_DEG, covariance_planes, ideal_covariance, sample_covariance
from rtdoa.training.contrastive import supervised_contrastive_loss
from rtdoa.training.muon import BlockMuon
from rtdoa.training.trainer import halves_fast

# The nearest direction's label is 1, and the next one's rises only when a source lies about midway: 0 from the first
# distance, and 1 from the second. A wider label would make the two highest values those of one source.
LABEL_REACH_DEG, LABEL_TOP_DEG = 0.75, 0.45
# Of a source's beam over the noise. Noise alone tops 4.2 in one case of a thousand, so to call a source present that
# often falls short of that would teach false alarms.
FAINTEST_SIGMAS = 6.5
# In the loss, where too high a value near a source counts 1. A miss counts more, so that a source whose chance is
# spread over three directions still passes the threshold. A peak far from any source counts most.
MISS_WEIGHT, FAR_WEIGHT, FAR_DEG = 2.0, 16.0, 4.0
CHOICE_SHARE, CHOICE_WIDTH_DEG = 0.7, 0.5  # of the loss; see `_choice_loss`


class NarrowbandNetwork(nn.Module):
    """Four convolutions to 1024 features, then six dense layers, of which the first four share their weights."""

    def __init__(self, elements: int) -> None:
        super().__init__()
        # Padding small arrays and widening the first kernel for large ones keeps the features at 64 x 4 x 4.
        padding = max(0, 16 - elements)
        layers: list[nn.Module] = [nn.ZeroPad2d((0, padding, 0, padding))]
        for inputs, kernel, stride in [(3, max(3, elements - 13), 2), (64, 2, 1), (64, 2, 1), (64, 2, 1)]:
            layers += [nn.Conv2d(inputs, 64, kernel, stride, bias=False), nn.BatchNorm2d(64), nn.ReLU()]
        self.extractor = nn.Sequential(*layers, nn.Flatten())
        self.shared = nn.Linear(1024, 1024)
        self.hidden = nn.Linear(1024, 512)
        self.output = nn.Linear(512, len(GRID_DEG))
        nn.init.constant_(self.output.bias, -3.5)

    def forward(self, planes: Tensor) -> Tensor:
        """(batch, 3, elements, elements) to logits (batch, 121).

        The conjugate covariance is the scene's mirror image, so in use the two answers are averaged.
        """
        logits = self._logits(planes)
        return logits if self.training else (logits + self._logits(_conjugate(planes)).flip(1)) / 2

    def features(self, planes: Tensor) -> Tensor:
        """Read from the line's other end, and conjugated, a covariance tells the same. Their mean has less noise."""
        features: Tensor = self.extractor((planes + _conjugate(planes.flip(2, 3))) / 2)
        return features

    def _logits(self, planes: Tensor) -> Tensor:
        features = self.features(planes)
        for _ in range(4):
            features = features + 0.5 * torch.relu(self.shared(features))
        return self.output(torch.relu(self.hidden(features)))


class NarrowbandTask:
    def __init__(self, elements: int, device: str) -> None:
        self.elements, self.device = elements, device
        self.network = NarrowbandNetwork(elements).to(device)

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        matrices = [p for p in self.network.parameters() if p.ndim > 1 and p is not self.network.output.weight]
        others = [p for p in self.network.parameters() if p.ndim == 1 or p is self.network.output.weight]
        return [BlockMuon(matrices, learning_rate), torch.optim.Adam(others, learning_rate, fused=True)]

    def contrastive_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        """One source on the grid, seen as its ideal covariance and through 100 snapshots."""
        classes = rng.integers(len(GRID_DEG), size=batch // 2)
        powers = 10 ** (rng.choice([-15, -10, -5, 0], (len(classes), 1)) / 10)
        ideal = ideal_covariance(GRID_DEG[classes, None], powers, self.elements)
        views = np.concatenate([ideal, sample_covariance(ideal, 100, rng)])
        features = self.network.features(self._tensor(covariance_planes(views)))
        return supervised_contrastive_loss(features, self._tensor(np.tile(classes, 2)))

    def supervised_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        """Zero to three sources anywhere between the grid's ends."""
        angles_deg = rng.uniform(-60, 60, (batch, 3))
        near_deg = np.clip(angles_deg[:, 0] + rng.choice([-1, 1], batch) * rng.uniform(1.5, 10, batch), -60, 60)
        angles_deg[:, 1] = np.where(rng.random(batch) < 0.3, near_deg, angles_deg[:, 1])  # close pairs are rare
        present = np.arange(3) < rng.choice(4, (batch, 1), p=[0.1, 0.18, 0.36, 0.36])
        imbalance_db = rng.uniform(-4, 4, (batch, 3)) * (rng.random((batch, 1)) < 0.4)
        snr_db = rng.triangular(-20, -14, 10, (batch, 1)) + imbalance_db
        snapshots = np.where(rng.random(batch) < 0.6, 1000, np.exp(rng.uniform(np.log(100), np.log(5000), batch)))
        powers = np.maximum(10 ** (snr_db / 10), FAINTEST_SIGMAS / (self.elements * np.sqrt(snapshots[:, None])))
        ideal = ideal_covariance(angles_deg, present * powers, self.elements)
        planes = covariance_planes(sample_covariance(ideal, snapshots.astype(int), rng))
        gaps_deg = self._tensor(np.where(present[..., None], np.abs(angles_deg[..., None] - GRID_DEG), 180)).float()
        with torch.autocast("cpu", enabled=halves_fast(self.device)):
            logits = self.network(self._tensor(planes).contiguous(memory_format=torch.channels_last)).float()
        return _label_loss(logits, gaps_deg).lerp(_choice_loss(logits, gaps_deg), CHOICE_SHARE)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)


def _conjugate(planes: Tensor) -> Tensor:
    return torch.cat([planes[:, :1], -planes[:, 1:]], dim=1)


def _label_loss(logits: Tensor, gaps_deg: Tensor) -> Tensor:
    """The paper's cross-entropy. `gaps_deg` is (batch, sources, directions)."""
    nearest_deg = gaps_deg.amin(dim=1)
    labels = ((LABEL_REACH_DEG - nearest_deg) / (LABEL_REACH_DEG - LABEL_TOP_DEG)).clamp(0, 1)
    return nn.functional.binary_cross_entropy_with_logits(
        logits, labels, torch.where(nearest_deg < FAR_DEG, 1, FAR_WEIGHT), pos_weight=torch.tensor(MISS_WEIGHT)
    )


def _choice_loss(logits: Tensor, gaps_deg: Tensor) -> Tensor:
    """-log P(each source has exactly one direction on) = sum softplus(l) - sum over sources of log sum w exp(l).

    The network may choose which, with w = exp(-(gap / CHOICE_WIDTH_DEG)^2 / 2). It then does not spread one source
    over two directions, which would be the two highest values of a close pair.
    """
    nearest_deg = gaps_deg.amin(dim=1)
    own_deg = torch.where(gaps_deg == nearest_deg[:, None], gaps_deg, 180)  # no direction serves two sources
    chosen = torch.logsumexp(logits[:, None] - (own_deg / CHOICE_WIDTH_DEG) ** 2 / 2, dim=2)[own_deg.amin(dim=2) < 1]
    spent = nn.functional.softplus(logits) * torch.where(nearest_deg < FAR_DEG, 1, FAR_WEIGHT / MISS_WEIGHT)
    return (spent.sum() - chosen.sum()) / logits.numel()
