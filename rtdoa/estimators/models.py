"""Opens trained networks. They are ONNX files, stamped with their kind and a format version."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from rtdoa.errors import RtdoaError

# As it loads, onnxruntime makes a device id and queues events for Microsoft. Only this stops it (its Privacy.md).
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

FORMAT_VERSIONS = {"live": 2, "narrowband": 1}  # a change to a network's input needs a new one
STAMP_MARK = b'{"kind": '


def shipped(name: str) -> Path:
    return Path(str(files("rtdoa.models") / name))


def stamp(kind: str, facts: dict[str, object]) -> dict[str, str]:
    return {"rtdoa": json.dumps({"kind": kind, "version": FORMAT_VERSIONS[kind], **facts})}


def open_model(path: Path, kind: str) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The network, on one thread, and the facts that it was stamped with."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not path.is_file():
        raise RtdoaError(f"The network {path} is missing.", "Put it back, or name another with --model.")
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise RtdoaError(f"{path} cannot be opened as a network: {error}") from None
    facts = json.loads(session.get_modelmeta().custom_metadata_map.get("rtdoa", "{}"))
    if facts.get("kind") != kind:
        raise RtdoaError(f"{path} is not a {kind} network.", f"Make one with: rtdoa train {kind}")
    if facts["version"] > FORMAT_VERSIONS[kind]:
        raise RtdoaError(f"{path} was made by a newer rtdoa.", "Upgrade to use it.")
    if facts["version"] < FORMAT_VERSIONS[kind]:
        raise RtdoaError(
            f"{path} was made by an older rtdoa, for another input.",
            f"Rebuild it in a new folder with: rtdoa train {kind} --recipe YOUR_RECIPE",
        )
    return session, facts
