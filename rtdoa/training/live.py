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
from rtdoa.training.network import STATE_SHAPE, WIDTH, LiveNetwork
from rtdoa.training.shards import Shards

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
        self.network = LiveNetwork()
        self.network.projection = nn.Linear(WIDTH, 16)  # used only by the contrastive loss
        self.network.to(device)
        # Twice as fast where the processor has it, and far slower where not.
        self._halved = device == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        """Muon reaches in a CPU's hour what Adam needs several for."""
        matrices = [p for p in self.network.parameters() if p.ndim == 2 and min(p.shape) >= 16]
        others = [p for p in self.network.parameters() if p.ndim != 2 or min(p.shape) < 16]
        return [
            torch.optim.Muon(matrices, learning_rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, learning_rate, fused=True),
        ]

    def inputs(self, examples: np.ndarray, kind: torch.dtype = torch.float32) -> tuple[Tensor, ...]:
        closeness, sounds, slots = (self._by_step(examples[name], kind) for name in ("closeness", "sounds", "slots"))
        state = torch.zeros(4 * slots[0, ..., 0].numel() * WIDTH, dtype=kind, device=self.device).view(STATE_SHAPE)
        setting = torch.tensor(examples["setting"].copy(), device=self.device)
        scaled = closeness.div_(255), sounds.div_(BYTE_SCALE), slots.div_(BYTE_SCALE)
        return *scaled, self._by_step(examples["places"]), setting, state

    def contrastive_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        examples, features, labels = self._run(self._shards.draw(rng, batch, step))
        return self._contrast(examples, features, labels, rng)

    def supervised_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor:
        examples, features, labels = self._run(self._shards.draw(rng, batch, step))
        logits, stretches, speech, shares = self.network.head(features).unbind(3)
        masses = labels.masses.sum(dim=2).clamp(max=1)
        presence = cross_entropy(logits, masses, reduction="none") - nn.functional.binary_cross_entropy(
            masses, masses, reduction="none"
        )
        is_speech = torch.tensor(examples["speech"].astype(bool), device=self.device)[..., None]
        voice = -logsigmoid(torch.where(is_speech, speech[:, :, None], -speech[:, :, None]))
        true_shares = self._by_step(examples["shares"]).clamp(1e-3, 1).log()[..., None]
        level = (logsigmoid(shares)[:, :, None] - true_shares).abs()
        loss = (presence * labels.judged).sum() + (labels.masses * (SPEECH_WEIGHT * voice + LEVEL_WEIGHT * level)).sum()
        loss = loss + PLACE_WEIGHT * self._misplacement(examples, logits, stretches, labels)
        loss = loss / logits[..., 0].numel()
        if self._contrastive_weight:
            loss = loss + self._contrastive_weight * self._contrast(examples, features, labels, rng)
        return loss

    def _run(self, examples: np.ndarray) -> tuple[np.ndarray, Tensor, Labels]:
        with torch.autocast("cpu", enabled=self._halved):
            features = self.network.extract(*self.inputs(examples, torch.bfloat16 if self._halved else torch.float32))[
                0
            ]
        return examples, features.float(), self._labels(examples)

    def _labels(self, examples: np.ndarray) -> Labels:
        distances = torch.cdist(self._by_step(examples["truths"]), self._by_step(examples["places"]))
        states = self._by_step(examples["states"])[..., None]
        bumps = torch.exp(-0.5 * (distances / LABEL_WIDTH).clamp(max=8) ** 2) * (states == DUE)
        masses = bumps / (bumps.sum(dim=3, keepdim=True) + np.exp(-0.5 * (LABEL_REACH / LABEL_WIDTH) ** 2))
        free = ((states == ALLOWED) & (distances < FREE_REACH)).any(dim=2) & (masses.sum(dim=2) < 0.05)
        return Labels(masses, distances, ~free)

    def _misplacement(self, examples: np.ndarray, logits: Tensor, stretches: Tensor, labels: Labels) -> Tensor:
        """How far each source is from the mean of the cells round it, weighted and stretched as they are in use."""
        has_rim = torch.tensor(examples["dimensions"] < 3, device=self.device)[:, None]
        places = self._by_step(examples["places"]) * (1 + STRETCH * stretches * has_rim)[..., None]
        weights = torch.softmax(logsigmoid(logits)[:, :, None] - 20 * (labels.distances > LABEL_REACH), dim=3)
        misses = (weights @ places - self._by_step(examples["truths"])).square().sum(dim=3)
        return (labels.masses.sum(dim=3) * (labels.distances.amin(dim=3) < 1) * (misses + 0.003).sqrt()).sum()

    def _contrast(self, examples: np.ndarray, features: Tensor, labels: Labels, rng: np.random.Generator) -> Tensor:
        """The paper's class is a direction. From a cell, that is where the source lies: here, next door, or nowhere.

        Voices and other sounds are classes apart. A class's views come from all the batch's arrays and rooms.
        """
        due = self._by_step(examples["states"])[..., None] == DUE
        distances, nearest = torch.where(due, labels.distances, 99).min(dim=2)
        is_speech = torch.tensor(examples["speech"].copy(), device=self.device).expand(len(nearest), -1, -1)
        kinds = torch.where(distances < 0.7, is_speech.gather(2, nearest), 2 + (distances > FREE_REACH))
        classes = torch.where(labels.judged, kinds, -1).flatten().cpu().numpy()
        members = [np.flatnonzero(classes == each) for each in range(4)]
        views = np.concatenate([rng.choice(each, VIEWS_PER_CLASS) for each in members if len(each)])
        projected = self.network.get_submodule("projection")(features.flatten(0, 2)[views])
        return supervised_contrastive_loss(projected, torch.tensor(classes[views], device=self.device))

    def _by_step(self, values: np.ndarray, kind: torch.dtype = torch.float32) -> Tensor:
        return torch.from_numpy(values.swapaxes(0, 1).copy()).to(self.device, kind)
