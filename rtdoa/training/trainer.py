"""Two-stage training, contrastive then supervised, that resumes exactly where it stopped."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from rtdoa.errors import RtdoaError

CHECKPOINT_EVERY_S = 30
Progress = Callable[[str, int, int], None]  # what is under way, how much is done, of how much


class Schedule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    seed: int
    pretraining_steps: int
    training_steps: int
    batch: int
    learning_rate: float


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...
    def optimizers(self, learning_rate: float) -> list[torch.optim.Optimizer]: ...
    def contrastive_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor: ...
    def supervised_loss(self, rng: np.random.Generator, batch: int, step: int) -> Tensor: ...


def halves_fast(device: str) -> bool:
    """bfloat16 is twice as fast on a processor that has it, and far slower on others."""
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def rate_factor(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight fall over the last 60 %."""
    return min((step + 1) / (0.02 * steps + 1), 1.0, (steps - step) / (0.6 * steps))


def train(task: Task, schedule: Schedule, checkpoint: Path, progress: Progress, lessons: str = "") -> None:
    """Train `task.network` in place. Each step seeds its own batch, so a resumed run equals an unbroken one.

    `lessons` names whatever else it learns by, which must be the same in a run that resumes.
    """
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True) if checkpoint.exists() else None
    if saved:
        if (
            saved["schedule"] != msgspec.to_builtins(schedule)
            or saved.get("lessons") != lessons
            or saved["network"].keys() != task.network.state_dict().keys()
        ):
            raise RtdoaError(
                f"{checkpoint} was made with another recipe or an older rtdoa.", "Delete it, or choose another folder."
            )
        task.network.load_state_dict(saved["network"])
    stages = [
        ("Pretraining", task.contrastive_loss, schedule.pretraining_steps),
        ("Training", task.supervised_loss, schedule.training_steps),
    ]
    task.network.train()
    for stage, (name, loss_of, steps) in enumerate(stages):
        if saved and stage < saved["stage"]:
            continue
        optimizers, first = task.optimizers(schedule.learning_rate), 0
        if saved and stage == saved["stage"]:
            first = saved["step"]
            for optimizer, state in zip(optimizers, saved["optimizers"], strict=True):
                optimizer.load_state_dict(state)
        saved_at, mean_loss = time.monotonic(), None
        for step in range(first, steps):
            loss = loss_of(np.random.default_rng([schedule.seed, stage, step]), schedule.batch, step)
            _descend(task.network, optimizers, loss, schedule.learning_rate * rate_factor(step, steps))
            mean_loss = loss.item() if mean_loss is None else 0.99 * mean_loss + 0.01 * loss.item()
            if step + 1 == steps or time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                state = {
                    "schedule": msgspec.to_builtins(schedule),
                    "lessons": lessons,
                    "stage": stage,
                    "step": step + 1,
                    "network": task.network.state_dict(),
                    "optimizers": [optimizer.state_dict() for optimizer in optimizers],
                }
                torch.save(state, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                saved_at = time.monotonic()
            progress(f"{name}, loss {mean_loss:.4f}", step + 1, steps)
    task.network.eval()


def _descend(network: nn.Module, optimizers: list[torch.optim.Optimizer], loss: Tensor, learning_rate: float) -> None:
    network.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        optimizer.step()
