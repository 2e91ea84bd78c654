"""From a seeded recipe to an ONNX file."""

import os
import tomllib
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import msgspec
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rtdoa.errors import RtdoaError
from rtdoa.estimators.models import shipped
from rtdoa.training.confidence import fit_confidence
from rtdoa.training.examples import ARRAYS_PER_SHARD, write_shard
from rtdoa.training.export import export_live, export_narrowband
from rtdoa.training.live import LiveTask, Shards
from rtdoa.training.narrowband import NarrowbandTask
from rtdoa.training.trainer import Progress, Schedule, train

MIN_ELEMENTS, MAX_ELEMENTS = 4, 64
KINDS = ("scenes", "views", "held-out")


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    schedule: Schedule
    scene_shards: int = 1  # these three are the live network's
    view_shards: int = 1
    arrays_per_shard: int = ARRAYS_PER_SHARD


def read_recipe(network: str, path: Path | None = None) -> Recipe:
    path = path or shipped(f"{network}.recipe.toml")
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Recipe)
    except (ValueError, msgspec.ValidationError) as error:
        raise RtdoaError(f"The recipe {path} is malformed: {error}.") from None


def train_live(recipe: Recipe, folder: Path, device: str | None, progress: Progress) -> Path:
    """Simulated shards and the checkpoint stay in `folder`, and are used again by a run that resumes."""
    device = _prepare(recipe, folder, device)
    counts = recipe.scene_shards, recipe.view_shards, 1
    data = folder / f"data-{recipe.schedule.seed}-{recipe.arrays_per_shard}"
    data.mkdir(exist_ok=True)
    scenes, views, held_out = paths = [
        [data / f"{k}-{i:03}.npy" for i in range(n)] for k, n in zip(KINDS, counts, strict=True)
    ]
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 16), get_context("spawn"), threadpool_limits, (1,)) as pool:
        jobs = [
            pool.submit(write_shard, path, [recipe.schedule.seed, kind, index], path in views, recipe.arrays_per_shard)
            for kind, group in enumerate(paths)
            for index, path in enumerate(group)
            if not path.exists()
        ]
        try:
            for done, job in enumerate(as_completed(jobs), 1):
                job.result()
                progress("Simulating", done, len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
    task = LiveTask(Shards(scenes), Shards(views), device)
    train(task, recipe.schedule, folder / "live.checkpoint", progress)
    export_live(task.network, folder / "live.onnx", fit_confidence(task, np.load(held_out[0])))
    return folder / "live.onnx"


def train_narrowband(recipe: Recipe, elements: int, folder: Path, device: str | None, progress: Progress) -> Path:
    if not MIN_ELEMENTS <= elements <= MAX_ELEMENTS:
        raise RtdoaError(f"A line of {MIN_ELEMENTS} to {MAX_ELEMENTS} elements is supported, not {elements}.")
    task = NarrowbandTask(elements, _prepare(recipe, folder, device))
    path = folder / f"narrowband-{elements}.onnx"
    train(task, recipe.schedule, path.with_suffix(".checkpoint"), progress)
    export_narrowband(task.network, elements, path)
    return path


def _prepare(recipe: Recipe, folder: Path, device: str | None) -> str:
    if device not in (None, "cpu") and not (str(device).startswith("cuda") and torch.cuda.is_available()):
        raise RtdoaError(f"torch cannot use the device {device!r} here. Use --device cpu.")
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(recipe.schedule.seed)
    torch.set_flush_denormal(True)  # tiny gradients are otherwise very slow on a CPU
    return device or ("cuda" if torch.cuda.is_available() else "cpu")
