"""Networks as ONNX files, which run without torch."""

import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from rtdoa.estimators.models import stamp
from rtdoa.features.extractor import SETTING_CHANNELS, SOUND_CHANNELS
from rtdoa.features.votes import SLOT_CHANNELS
from rtdoa.training.narrowband import NarrowbandNetwork
from rtdoa.training.network import WIDTH, LiveNetwork


def export_live(network: LiveNetwork, path: Path, facts: dict[str, object]) -> None:
    steps, slots, bands = 2, 5, 9
    inputs = {
        "closeness": torch.zeros(steps, 1, slots, bands),
        "sounds": torch.zeros(steps, 1, bands, SOUND_CHANNELS),
        "slots": torch.zeros(steps, 1, slots, SLOT_CHANNELS),
        "places": torch.zeros(steps, 1, slots, 3),
        "setting": torch.ones(1, bands, SETTING_CHANNELS),
        "state": torch.zeros(4, slots, WIDTH),
    }
    by_slot = {0: "steps", 2: "slots"}
    free = {"closeness": by_slot | {3: "bands"}, "sounds": {0: "steps", 2: "bands"}, "setting": {1: "bands"}}
    free |= {"slots": by_slot, "places": by_slot, "cells": by_slot, "state": {1: "slots"}, "next_state": {1: "slots"}}
    _export(network, inputs, ["cells", "next_state"], free, path, stamp("live", facts))


def export_narrowband(network: NarrowbandNetwork, elements: int, path: Path) -> None:
    inputs = {"planes": torch.zeros(2, 3, elements, elements)}
    free = {name: {0: "length"} for name in ("planes", "logits")}
    _export(network, inputs, ["logits"], free, path, stamp("narrowband", {"elements": elements}))


def _export(
    network: nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    free_axes: dict[str, dict[int, str]],
    path: Path,
    metadata: dict[str, str],
) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but only it keeps an LSTM's length free
        torch.onnx.export(
            network.cpu().eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free_axes,
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
