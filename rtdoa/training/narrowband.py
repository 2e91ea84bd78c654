"""The CNN-SCL paper's network and its training data."""

import numpy as np
import torch
from torch import Tensor, nn

from rtdoa.dsp.snapshots import GRID_DEG, covariance_planes, ideal_covariance, sample_covariance
from rtdoa.training.contrastive import supervised_contrastive_loss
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
        """(batch, 3, elements, elements) to logits (batch, 121)."""
        features = self.extractor(planes)
        for _ in range(4):
            features = features + 0.5 * torch.relu(self.shared(features))
        return self.output(torch.relu(self.hidden(features)))


class NarrowbandTask:
    def __init__(self, elements: int, device: str) -> None:
        self.elements, self.device = elements, device
        self.network = NarrowbandNetwork(elements).to(device)

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        """Not Muon: it works in bfloat16, which for matrices this large takes a processor without it 40 s a step."""
        return [torch.optim.Adam(self.network.parameters(), learning_rate, fused=True)]

    def contrastive_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        """One source on the grid, seen as its ideal covariance and through 100 snapshots."""
        classes = rng.integers(len(GRID_DEG), size=batch // 2)
        powers = 10 ** (rng.choice([-15, -10, -5, 0], (len(classes), 1)) / 10)
        ideal = ideal_covariance(GRID_DEG[classes, None], powers, self.elements)
        views = np.concatenate([ideal, sample_covariance(ideal, 100, rng)])
        features = self.network.extractor(self._tensor(covariance_planes(views)))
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
        gaps_deg = np.abs(angles_deg[..., None] - GRID_DEG)
        bumps = np.clip((LABEL_REACH_DEG - gaps_deg) / (LABEL_REACH_DEG - LABEL_TOP_DEG), 0, 1)
        labels = (bumps * present[..., None]).max(axis=1).astype(np.float32)
        far = ~((gaps_deg < FAR_DEG) & present[..., None]).any(axis=1)
        weights = self._tensor(np.where(far, FAR_WEIGHT, 1).astype(np.float32))
        with torch.autocast("cpu", enabled=halves_fast(self.device)):
            logits = self.network(self._tensor(planes).contiguous(memory_format=torch.channels_last))
        return nn.functional.binary_cross_entropy_with_logits(
            logits.float(), self._tensor(labels), weights, pos_weight=torch.tensor(MISS_WEIGHT)
        )

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)
