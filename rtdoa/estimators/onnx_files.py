"""Opens an ONNX file, on one thread."""

import os
from pathlib import Path
from typing import Any

from rtdoa.errors import RtdoaError
from rtdoa.estimators.models import check_present, read_stamp

# As it loads, onnxruntime makes a device id and queues events for Microsoft. Only this stops it (its Privacy.md).
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def open_onnx(path: Path, kind: str) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """The network, and the facts that it was stamped with."""
    check_present(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise RtdoaError(f"{path} cannot be opened as a network: {error}") from None
    return session, read_stamp(path, kind, session.get_modelmeta().custom_metadata_map.get("rtdoa", "{}"))
