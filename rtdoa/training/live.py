"""The live network and its two losses. T steps, B scenes, A cells of azimuth."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rtdoa.arrays.directions import CELL_DEG, CELLS
from rtdoa.dsp.angles import wrap_deg
from rtdoa.estimators.covariance import LEVEL_CHANNELS, LOBE_BANDS, MAP_CHANNELS, SHAPE_CHANNELS
from rtdoa.training.contrastive import supervised_contrastive_loss
from rtdoa.training.examples import ALLOWED, DUE, MAP_SCALE

WIDTH = 32
LABEL_WIDTH_DEG = 5.0
VIEW_STEPS = 16


class RingConvolution(nn.Linear):
    """A convolution of (T, B, A, channels) round the circle of azimuths.

    As a gather and one matrix product, it suits Muon, and spares onnxruntime two changes of layout.
    """

    def __init__(self, inputs: int, outputs: int, taps: int, dilation: int = 1) -> None:
        super().__init__(inputs * taps, outputs)
        self._cells = ((torch.arange(CELLS)[:, None] + dilation * (torch.arange(taps) - taps // 2)) % CELLS).flatten()

    def forward(self, features: Tensor) -> Tensor:
        neighbourhoods = features.index_select(2, self._cells.to(features.device)).view(-1, self.in_features)
        return super().forward(neighbourhoods).view(-1, features.shape[1], CELLS, self.out_features)


class Rivalry(nn.Module):
    """Tells each cell what could explain it away: the strongest cell anywhere, and the lobes that other cells cast."""

    CAST = 4  # features sent along each band's lobes

    def __init__(self) -> None:
        super().__init__()
        self.claims = nn.Linear(WIDTH, LOBE_BANDS * self.CAST)
        self.lobes = nn.Linear(LOBE_BANDS * self.CAST, WIDTH, bias=False)
        self.strongest = nn.Linear(LOBE_BANDS * self.CAST, WIDTH, bias=False)

    def forward(self, features: Tensor, lobes: Tensor) -> Tensor:
        claims = torch.relu(self.claims(features))
        by_band = (
            claims.unflatten(3, (LOBE_BANDS, self.CAST)).permute(1, 3, 2, 0, 4).flatten(3)
        )  # (B, bands, A, T * CAST)
        cast = (0.25 * lobes @ by_band).unflatten(3, (-1, self.CAST)).permute(3, 0, 2, 1, 4).flatten(3)
        return self.lobes(cast) + self.strongest(claims.amax(dim=2, keepdim=True))


class LiveNetwork(nn.Module):
    """Convolutions along azimuth, and two gated memories that every azimuth keeps with the same weights."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = RingConvolution(MAP_CHANNELS, WIDTH, 3)
        self.levels = nn.Sequential(nn.Linear(LEVEL_CHANNELS + SHAPE_CHANNELS, 64), nn.ReLU(), nn.Linear(64, 2 * WIDTH))
        self.shape = nn.Sequential(nn.Linear(SHAPE_CHANNELS, 64), nn.ReLU(), nn.Linear(64, 2 * WIDTH))
        self.rings = nn.ModuleList(RingConvolution(WIDTH, WIDTH, 5, dilation) for dilation in (2, 1, 3, 1))
        self.memories = nn.ModuleList(nn.GRU(WIDTH, WIDTH) for _ in range(2))
        self.rivalries = nn.ModuleList(Rivalry() for _ in range(2))
        self.head = nn.Linear(WIDTH, 2)
        with torch.no_grad():
            self.head.bias[0] = -3
            for memory in self.memories:  # update gates that start out remembering for one to twenty steps
                memory.get_parameter("bias_hh_l0")[WIDTH : 2 * WIDTH] = torch.linspace(-1, 3, WIDTH)

    def extract(
        self, maps: Tensor, levels: Tensor, shape: Tensor, lobes: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Maps (T, B, A, ·), levels (T, B, ·), shape (B, A, ·), lobes (B, ·, A, A) and state (2, B * A, WIDTH)."""
        overall = shape.mean(dim=1).expand(levels.shape[0], -1, -1)
        level_early, level_late = self.levels(torch.cat([levels, overall], dim=2)).unsqueeze(2).split(WIDTH, dim=3)
        shape_early, shape_late = self.shape(shape).split(WIDTH, dim=2)
        x = torch.relu(self.maps(4 * maps) + level_early + shape_early)
        x = x + torch.relu(self.rings[0](x))
        remembered, first = self.memories[0](x.flatten(1, 2), state[:1])
        x = 0.5 * x + remembered.view_as(x)
        x = x + torch.relu(self.rings[1](x) + (shape_late + level_late))
        x = x + torch.relu(self.rings[2](x) + self.rivalries[0](x, lobes))
        remembered, second = self.memories[1](x.flatten(1, 2), state[1:])
        x = 0.25 * x + remembered.view_as(x)
        return x + torch.relu(self.rings[3](x) + self.rivalries[1](x, lobes)), torch.cat([first, second])

    def forward(
        self, maps: Tensor, levels: Tensor, shape: Tensor, lobes: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(T, B, A, 2), each cell's logit and its way to the nearest source in cells, and the next state."""
        features, state = self.extract(maps, levels, shape, lobes, state)
        return self.head(features), state


class Shards:
    """Examples on disk, mapped and not loaded."""

    def __init__(self, paths: list[Path]) -> None:
        self._shards = [np.load(path, mmap_mode="r") for path in paths]

    def runs(self, rng: np.random.Generator, count: int, length: int = 1) -> np.ndarray:
        """`count` random runs of `length` consecutive examples."""
        shards = [self._shards[index] for index in rng.integers(len(self._shards), size=count)]
        starts = [rng.integers(len(shard) // length) * length for shard in shards]
        return np.concatenate([shard[start : start + length] for shard, start in zip(shards, starts, strict=True)])


def mirrored(examples: np.ndarray) -> np.ndarray:
    """The same scenes in a mirror that keeps a line's half-plane in place."""
    mirror, cells = examples.copy(), (CELLS // 2 - np.arange(CELLS)) % CELLS
    mirror["maps"] = examples["maps"][:, :, cells]
    mirror["shape"][..., :2] = examples["shape"][:, cells, :2]
    mirror["lobes"] = examples["lobes"][:, :, cells][..., cells]
    mirror["azimuths_deg"] = (180 - examples["azimuths_deg"]) % 360
    return mirror


class LiveTask:
    def __init__(self, scenes: Shards, views: Shards, device: str) -> None:
        self.scenes, self.views, self.device = scenes, views, device
        self.network = LiveNetwork().to(device)

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        """Muon reaches in a CPU's hour what Adam needs several for."""
        matrices = [p for p in self.network.parameters() if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in self.network.parameters() if p.ndim != 2 or min(p.shape) < 16]
        return [
            torch.optim.Muon(matrices, learning_rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, learning_rate),
        ]

    def inputs(self, examples: np.ndarray, steps: int | None = None) -> tuple[Tensor, ...]:
        maps, levels = (self._tensor(examples[name][:, :steps].swapaxes(0, 1)) for name in ("maps", "levels"))
        state = torch.zeros(2, len(examples) * CELLS, WIDTH, device=self.device)
        return maps / MAP_SCALE, levels, self._tensor(examples["shape"]), self._tensor(examples["lobes"]), state

    def contrastive_loss(self, rng: np.random.Generator, batch: int) -> Tensor:
        """Clean and degraded views of a talker. A class is a cell of azimuth, whatever the array."""
        examples = self.views.runs(rng, 2 * batch, length=2)
        features = self.network.extract(*self.inputs(examples, VIEW_STEPS))[0][-1]
        reported = self._tensor(np.arange(CELLS) < examples["cells"][:, None]).unsqueeze(2)
        features = (features - features.mean(dim=1, keepdim=True)) * reported
        cells = np.rint(examples["azimuths_deg"][:, VIEW_STEPS - 1, 0] / CELL_DEG) % CELLS
        return supervised_contrastive_loss(features.flatten(1), self._tensor(cells))

    def supervised_loss(self, rng: np.random.Generator, batch: int) -> Tensor:
        examples = self.scenes.runs(rng, batch)
        examples[::2] = mirrored(examples[::2])
        logits, offsets = self.network(*self.inputs(examples))[0].unbind(3)
        labels, weights, true_offsets = (self._tensor(values.swapaxes(0, 1)) for values in _labels(examples))
        presence = nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        presence = presence - nn.functional.binary_cross_entropy(labels, labels, reduction="none")  # zero at best
        placement = labels * nn.functional.smooth_l1_loss(offsets, true_offsets, reduction="none", beta=0.1)
        return (weights * (presence + 0.3 * placement)).sum(dim=2).mean()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, order="C")).to(self.device)


def _labels(examples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(B, T, A) each: a bump at every due source, the weight of each cell, and the way to the nearest due source."""
    away_deg = wrap_deg(examples["azimuths_deg"][..., None] - CELL_DEG * np.arange(CELLS, dtype=np.float32))
    states = examples["states"][..., None]
    due_deg = np.where(states == DUE, away_deg, 180)
    nearest_deg = np.take_along_axis(due_deg, np.abs(due_deg).argmin(axis=2, keepdims=True), axis=2)[:, :, 0]
    labels = np.exp(-0.5 * np.minimum(np.abs(nearest_deg) / LABEL_WIDTH_DEG, 6) ** 2)
    free = ((states == ALLOWED) & (np.abs(away_deg) < 2.5 * LABEL_WIDTH_DEG)).any(axis=2) & (labels < 0.3)
    return labels, ~free & (np.arange(CELLS) < examples["cells"][:, None, None]), nearest_deg / CELL_DEG
