"""From a seeded recipe to a network's file."""

import tomllib
import zlib
from pathlib import Path
from typing import Annotated

import msgspec
import torch

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.estimators.models import FORMAT_VERSIONS, STAMP_MARK, shipped
from rtdoa.training.confidence import fit_confidence
from rtdoa.training.corpus import find_files
from rtdoa.training.examples import ARRAYS_PER_SHARD
from rtdoa.training.export import export_live, export_narrowband
from rtdoa.training.live import LiveTask
from rtdoa.training.narrowband import NarrowbandTask
from rtdoa.training.shards import Shards
from rtdoa.training.trainer import Progress, Schedule, train

FORMAT_VERSION = 2
MIN_ELEMENTS, MAX_ELEMENTS = 4, 64


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    schedule: Schedule
    scene_shards: Annotated[int, msgspec.Meta(ge=1)] = 1  # from here on, they are the live network's
    arrays_per_shard: Annotated[int, msgspec.Meta(ge=1)] = ARRAYS_PER_SHARD
    steps_per_shard: Annotated[int, msgspec.Meta(ge=1)] = 330  # after which one more shard is learned from
    voices: tuple[str, ...] = ()  # patterns of files
    sounds: tuple[str, ...] = ()
    contrastive_weight: float = 0.0  # as a second loss, after pretraining


def read_recipe(network: str, path: Path | None = None) -> Recipe:
    path = path or shipped(f"{network}.recipe.toml")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if (version := msgspec.convert(table.pop("version", 1), int)) > FORMAT_VERSION:
            raise RtdoaError(f"The recipe {path} was written for a newer rtdoa.", "Upgrade to use it.")
        if version == 1:  # its contrastive stage had scenes of its own
            table.pop("view_shards", None)
        return msgspec.convert(table, Recipe)
    except (ValueError, msgspec.ValidationError) as error:
        raise RtdoaError(f"The recipe {path} is malformed: {error}.") from None


def train_live(recipe: Recipe, folder: Path, device: str | None, progress: Progress) -> Path:
    """Simulated shards and the checkpoint stay in `folder`, and are used again by a run that resumes."""
    files, seed = find_files(recipe.voices, recipe.sounds), recipe.schedule.seed
    sounds = zlib.crc32(repr((recipe.voices, recipe.sounds)).encode())
    data = folder / f"data-{FORMAT_VERSIONS['live']}-{seed}-{recipe.arrays_per_shard}-{sounds:08x}"
    storage.check_free(folder / "live.npz", STAMP_MARK)
    device = _prepare(recipe, data, device)
    with Shards(data, recipe.scene_shards, recipe.arrays_per_shard, recipe.steps_per_shard, seed, *files) as shards:
        task = LiveTask(shards, recipe.contrastive_weight, device)
        train(task, recipe.schedule, folder / "live.checkpoint", progress, repr(recipe))
        facts = fit_confidence(task, shards.held_out())
    export_live(task.network, folder / "live.npz", facts)
    return folder / "live.npz"


def train_narrowband(recipe: Recipe, elements: int, folder: Path, device: str | None, progress: Progress) -> Path:
    if not MIN_ELEMENTS <= elements <= MAX_ELEMENTS:
        raise RtdoaError(f"A line of {MIN_ELEMENTS} to {MAX_ELEMENTS} elements is supported, not {elements}.")
    task = NarrowbandTask(elements, _prepare(recipe, folder, device))
    path = folder / f"narrowband-{elements}.onnx"
    storage.check_free(path, STAMP_MARK)
    train(task, recipe.schedule, path.with_suffix(".checkpoint"), progress)
    export_narrowband(task.network, elements, path)
    return path


def _prepare(recipe: Recipe, folder: Path, device: str | None) -> str:
    if device not in (None, "cpu") and not (str(device).startswith("cuda") and torch.cuda.is_available()):
        raise RtdoaError(f"torch cannot use the device {device!r} here.", "Use --device cpu.")
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(recipe.schedule.seed)
    torch.set_flush_denormal(True)  # tiny gradients are otherwise very slow on a CPU
    return device or ("cuda" if torch.cuda.is_available() else "cpu")
