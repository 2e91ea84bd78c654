"""Trained networks' files. Each is stamped with its kind and a format version."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from rtdoa.errors import RtdoaError
from rtdoa.estimators.peaks import CONFIDENCE_TERMS
from rtdoa.network.live import SIZES, Weights

FORMAT_VERSIONS = {"live": 3, "narrowband": 1}  # a change to a network's input or its layers needs a new one
STAMP_MARK = b'{"kind": '


def shipped(name: str) -> Path:
    return Path(str(files("rtdoa.models") / name))


def stamp(kind: str, facts: dict[str, object]) -> str:
    return json.dumps({"kind": kind, "version": FORMAT_VERSIONS[kind], **facts})


def check_present(path: Path) -> None:
    if not path.is_file():
        raise RtdoaError(f"The network {path} is missing.", "Put it back, or name another with --model.")


def read_stamp(path: Path, kind: str, text: str | bytes) -> dict[str, Any]:
    """Its facts, if it is of this kind and version."""
    facts: dict[str, Any] = json.loads(text)
    if facts.get("kind") == kind and facts["version"] > FORMAT_VERSIONS[kind]:
        raise RtdoaError(f"{path} was made by a newer rtdoa.", "Upgrade to use it.")
    if facts.get("kind") != kind or facts["version"] < FORMAT_VERSIONS[kind]:
        raise _unfit(path, kind)
    return facts


def open_live(path: Path) -> tuple[Weights, np.ndarray]:
    """Its weights, and the terms of its confidence."""
    check_present(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            facts = read_stamp(path, "live", stored["stamp"].item())
            weights = Weights(*(np.ascontiguousarray(stored[name], np.float32) for name in Weights._fields))
            terms = np.array([*facts["weights"], facts["bias"]], float).reshape(CONFIDENCE_TERMS)
    except RtdoaError:
        raise
    except Exception:  # a damaged archive's errors share no narrower base
        raise _unfit(path, "live") from None
    if any(getattr(weights, name).shape != (inputs + 1, outputs) for name, (inputs, outputs) in SIZES.items()):
        raise _unfit(path, "live")  # a kernel checks no index
    return weights, terms


def _unfit(path: Path, kind: str) -> RtdoaError:
    return RtdoaError(
        f"{path} is no {kind} network, or one that an older rtdoa made.",
        f"Rebuild it in a new folder with: rtdoa train {kind} --recipe YOUR_RECIPE",
    )
