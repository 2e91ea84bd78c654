"""Networks as files, which run without torch."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from rtdoa.estimators.models import stamp
from rtdoa.training.narrowband import NarrowbandNetwork
from rtdoa.training.network import LiveNetwork


def export_live(network: LiveNetwork, path: Path, facts: dict[str, object]) -> None:
    weights = {name: values.numpy(force=True) for name, values in network.weights().items()}
    stored: dict[str, Any] = {"stamp": np.bytes_(stamp("live", facts)), **weights}
    np.savez(path, **stored)


def export_narrowband(network: NarrowbandNetwork, elements: int, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but the other needs a further package
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(2, 3, elements, elements),),
            path,
            input_names=["planes"],
            output_names=["logits"],
            dynamic_axes={name: {0: "length"} for name in ("planes", "logits")},
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"rtdoa": stamp("narrowband", {"elements": elements})})
    onnx.save(model, path)
