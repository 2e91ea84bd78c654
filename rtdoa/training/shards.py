"""Scenes on disk, which other processes simulate while the first of them are already being learned."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from rtdoa.training.corpus import Files
from rtdoa.training.examples import write_shard
from rtdoa.training.world import Theme

FIRST_SHARDS, STEPS_PER_SHARD = 3, 330  # a core simulates a shard in about the time that another takes for these steps
THEMES: dict[int, Theme] = {1: "stereo", 4: "treble", 7: "machines"}
CYCLE = 9  # shards, among which those have a theme
MOST_WORKERS = 16


class Shards:
    def __init__(self, folder: Path, count: int, arrays: int, seed: int, voices: Files, others: Files) -> None:
        """The shard after the last is held out."""
        workers = min(max((os.cpu_count() or 1) - 1, 1), MOST_WORKERS)
        self._pool = ProcessPoolExecutor(workers, get_context("spawn"), threadpool_limits, (1,))
        self._paths = [folder / f"{name}.npy" for name in (*(f"scenes-{i:03}" for i in range(count)), "held-out")]
        self._jobs, self._mapped = {}, dict[int, np.ndarray]()
        for index, path in enumerate(self._paths):
            if not path.exists():
                own_seed = [seed, 1] if index == count else [seed, 0, index]
                theme = THEMES.get(index % CYCLE, "anything") if index < count else "anything"
                self._jobs[index] = self._pool.submit(write_shard, path, own_seed, arrays, theme, voices, others)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def draw(self, rng: np.random.Generator, count: int, step: int) -> np.ndarray:
        """Random scenes from one shard. Which shards are open depends on the step alone, so a run can be repeated."""
        shard = self._shard(int(rng.integers(min(FIRST_SHARDS + step // STEPS_PER_SHARD, len(self._paths) - 1))))
        return shard[rng.integers(len(shard), size=count)]

    def held_out(self) -> np.ndarray:
        return self._shard(len(self._paths) - 1)

    def _shard(self, index: int) -> np.ndarray:
        if index not in self._mapped:
            if index in self._jobs:
                self._jobs[index].result()
            self._mapped[index] = np.load(self._paths[index], mmap_mode="r")
        return self._mapped[index]
