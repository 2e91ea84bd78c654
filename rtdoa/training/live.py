"""What the live network learns from. T steps, B scenes, K slots, S sources."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import logsigmoid

from rtdoa.estimators.peaks import STRETCH
from rtdoa.training.contrastive import supervised_contrastive_loss
from rtdoa.training.examples import ALLOWED, BYTE_SCALE, DUE
from rtdoa.training.network import LiveNetwork
from rtdoa.training.shards import Batch, Shards
from rtdoa.training.trainer import halves_fast

LABEL_WIDTH, LABEL_REACH, FREE_REACH = 0.45, 1.7, 2.2  # in spacings
PLACE_WEIGHT, SPEECH_WEIGHT, LEVEL_WEIGHT = 0.5, 0.5, 0.1
VIEWS_PER_CLASS = 48


class Labels(NamedTuple):
    masses: Tensor  # (T, B, S, K): each due source's unit of probability, shared among the cells round it
    distances: Tensor  # (T, B, S, K), in spacings
    judged: Tensor  # (T, B, K): false near a source that may be reported, and need not be


class LiveTask:
    def __init__(self, shards: Shards, contrastive_weight: float, device: str) -> None:
        self._shards, self._contrastive_weight, self.device = shards, contrastive_weight, device
        self.network = LiveNetwork().to(device)

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        """Muon reaches in a CPU's hour what Adam needs several for."""
        matrices = [p for p in self.network.parameters() if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in self.network.parameters() if p.ndim != 2 or min(p.shape) < 16]
        return [
            torch.optim.Muon(matrices, learning_rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, learning_rate, fused=True),
        ]

    def inputs(self, batch: Batch, kind: torch.dtype = torch.float32) -> tuple[Tensor, ...]:
        closeness, sounds, slots = (batch[name].to(kind) for name in ("closeness", "sounds", "slots"))
        return (
            batch["setting"].to(kind),
            sounds.div_(BYTE_SCALE),
            closeness.div_(255),
            slots.div_(BYTE_SCALE),
            batch["places"],
        )

    def contrastive_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        scenes = self._shards.draw(rng, batch, step, self.device)
        return self._contrast(scenes, self._run(scenes)[0], _labels(scenes), rng)

    def supervised_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        scenes = self._shards.draw(rng, batch, step, self.device)
        (features, outputs), labels = self._run(scenes), _labels(scenes)
        logits, stretches, speech, shares = outputs.unbind(3)
        masses = labels.masses.sum(dim=2).clamp(max=1)
        presence = cross_entropy(logits, masses, reduction="none") - nn.functional.binary_cross_entropy(
            masses, masses, reduction="none"
        )
        voice = -logsigmoid(torch.where(scenes["speech"][..., None], speech[:, :, None], -speech[:, :, None]))
        level = (logsigmoid(shares)[:, :, None] - scenes["shares"].clamp(1e-3, 1).log()[..., None]).abs()
        loss = (presence * labels.judged).sum() + (labels.masses * (SPEECH_WEIGHT * voice + LEVEL_WEIGHT * level)).sum()
        loss = (loss + PLACE_WEIGHT * _misplacement(scenes, logits, stretches, labels)) / logits[..., 0].numel()
        if self._contrastive_weight:
            loss = loss + self._contrastive_weight * self._contrast(scenes, features, labels, rng)
        return loss

    def _run(self, scenes: Batch) -> tuple[Tensor, Tensor]:
        halved = halves_fast(self.device)
        with torch.autocast("cpu", enabled=halved):
            return self.network.forward(*self.inputs(scenes, torch.bfloat16 if halved else torch.float32))

    def _contrast(self, scenes: Batch, features: Tensor, labels: Labels, rng: np.random.Generator) -> Tensor:
        """The paper's class is a direction. From a cell, that is where the source lies: here, next door, or nowhere.

        Voices and other sounds are classes apart. A class's views come from all the batch's arrays and rooms.
        """
        distances, nearest = torch.where(scenes["states"][..., None] == DUE, labels.distances, 99).min(dim=2)
        is_speech = scenes["speech"].expand(len(nearest), -1, -1).gather(2, nearest)
        kinds = torch.where(distances < 0.7, is_speech, 2 + (distances > FREE_REACH))
        classes = torch.where(labels.judged, kinds, -1).flatten().to("cpu", torch.int8).numpy()
        members = [np.flatnonzero(classes == each) for each in range(4)]
        views = np.concatenate([rng.choice(each, VIEWS_PER_CLASS) for each in members if len(each)])
        projected = self.network.projection(features.flatten(0, 2)[views])
        return supervised_contrastive_loss(projected, torch.tensor(classes[views], device=self.device))


def _labels(scenes: Batch) -> Labels:
    distances = torch.cdist(scenes["truths"], scenes["places"])
    states = scenes["states"][..., None]
    bumps = torch.exp(-0.5 * (distances / LABEL_WIDTH).clamp(max=8) ** 2) * (states == DUE)
    masses = bumps / (bumps.sum(dim=3, keepdim=True) + np.exp(-0.5 * (LABEL_REACH / LABEL_WIDTH) ** 2))
    free = ((states == ALLOWED) & (distances < FREE_REACH)).any(dim=2) & (masses.sum(dim=2) < 0.05)
    return Labels(masses, distances, ~free)


def _misplacement(scenes: Batch, logits: Tensor, stretches: Tensor, labels: Labels) -> Tensor:
    """How far each source is from the mean of the cells round it, weighted and stretched as they are in use."""
    has_rim = scenes["dimensions"][..., None] < 3
    places = scenes["places"] * (1 + STRETCH * stretches * has_rim)[..., None]
    weights = torch.softmax(logsigmoid(logits)[:, :, None] - 20 * (labels.distances > LABEL_REACH), dim=3)
    misses = (weights @ places - scenes["truths"]).square().sum(dim=3)
    return (labels.masses.sum(dim=3) * (labels.distances.amin(dim=3) < 1) * (misses + 0.003).sqrt()).sum()
