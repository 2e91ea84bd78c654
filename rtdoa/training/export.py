"""Networks as ONNX files, which run without torch."""

import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from rtdoa.arrays.directions import CELLS
from rtdoa.estimators.covariance import LEVEL_CHANNELS, LOBE_BANDS, MAP_CHANNELS, SHAPE_CHANNELS
from rtdoa.estimators.models import stamp
from rtdoa.training.live import WIDTH, LiveNetwork
from rtdoa.training.narrowband import NarrowbandNetwork


def export_live(network: LiveNetwork, path: Path, facts: dict[str, object]) -> None:
    inputs = {
        "maps": torch.zeros(2, 1, CELLS, MAP_CHANNELS),
        "levels": torch.zeros(2, 1, LEVEL_CHANNELS),
        "shape": torch.zeros(1, CELLS, SHAPE_CHANNELS),
        "lobes": torch.zeros(1, LOBE_BANDS, CELLS, CELLS),
        "state": torch.zeros(2, CELLS, WIDTH),
    }
    _export(network, inputs, ["cells", "next_state"], ["maps", "levels", "cells"], path, stamp("live", facts))


def export_narrowband(network: NarrowbandNetwork, elements: int, path: Path) -> None:
    inputs = {"planes": torch.zeros(2, 3, elements, elements)}
    _export(network, inputs, ["logits"], ["planes", "logits"], path, stamp("narrowband", {"elements": elements}))


def _export(
    network: nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    any_length: list[str],
    path: Path,
    metadata: dict[str, str],
) -> None:

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but only it keeps a GRU's length free
        torch.onnx.export(
            network.cpu().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "length"} for name in any_length},
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
