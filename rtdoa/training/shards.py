"""Scenes on disk, which other processes simulate while the first of them are already being learned."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rtdoa.training.corpus import Files
from rtdoa.training.examples import write_shard
from rtdoa.training.world import Theme

FIRST_SHARDS = 3
THEMES: dict[int, Theme] = {1: "stereo", 4: "treble", 7: "machines"}
CYCLE = 9  # shards, among which those have a theme
MOST_WORKERS = 16
Batch = dict[str, torch.Tensor]  # the fields of some examples, as (steps, examples, ...)


class Shards:
    def __init__(
        self, folder: Path, count: int, arrays: int, steps_each: int, seed: int, voices: Files, others: Files
    ) -> None:
        """The shard after the last is held out."""
        workers = min(max((os.process_cpu_count() or 1) - 1, 1), MOST_WORKERS)
        self._pool = ProcessPoolExecutor(workers, get_context("spawn"), threadpool_limits, (1,))
        self._paths = [folder / f"{name}.npy" for name in (*(f"scenes-{i:03}" for i in range(count)), "held-out")]
        self._steps_each, self._jobs, self._opened = steps_each, {}, dict[int, dict[str, torch.Tensor]]()
        for index, path in enumerate(self._paths):
            if not path.exists():
                own_seed = [seed, 1] if index == count else [seed, 0, index]
                theme = THEMES.get(index % CYCLE, "anything") if index < count else "anything"
                self._jobs[index] = self._pool.submit(write_shard, path, own_seed, arrays, theme, voices, others)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def draw(self, rng: np.random.Generator, count: int, step: int, device: str) -> Batch:
        """Random scenes from one shard. Which shards are open depends on the step alone, so a run can be repeated."""
        index = int(rng.integers(min(FIRST_SHARDS + step // self._steps_each, len(self._paths) - 1)))
        if index not in self._opened:
            self._opened[index] = as_tensors(self._shard(index), device)
        return as_batch(self._opened[index], rng.integers(len(self._opened[index]["states"]), size=count))

    def held_out(self) -> np.ndarray:
        return self._shard(len(self._paths) - 1)

    def _shard(self, index: int) -> np.ndarray:
        if index in self._jobs:
            self._jobs[index].result()
        shard: np.ndarray = np.load(self._paths[index], mmap_mode="c")
        return shard


def as_tensors(examples: np.ndarray, device: str) -> dict[str, torch.Tensor]:
    """On a processor, they stay on disk. A GPU holds them, as it would otherwise wait for every batch."""
    return {name: torch.from_numpy(examples[name]).to(device) for name in examples.dtype.names or ()}


def as_batch(examples: dict[str, torch.Tensor], chosen: np.ndarray) -> Batch:
    rows = torch.from_numpy(chosen).to(examples["states"].device)
    return {name: values[rows].transpose(0, 1).contiguous() for name, values in examples.items()}
