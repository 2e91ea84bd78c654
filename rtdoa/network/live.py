"""The live network, written once: it is compiled for use, and training runs the same code on torch's layers.

It convolves along frequency to judge each band, lets the bands vote for the cells, and convolves over neighbouring
cells. It knows an array only by those votes, so one set of weights serves any array and any grid.
"""

from typing import NamedTuple

import numpy as np

from rtdoa.dsp.compiled import kernel
from rtdoa.features.extractor import SETTING_CHANNELS, SOUND_CHANNELS
from rtdoa.features.votes import SLOT_CHANNELS
from rtdoa.network.layers import (
    columns,
    dense,
    f4,
    highest,
    join,
    log,
    nearness,
    plus,
    product,
    relu,
    remember,
    sigmoid,
    taps,
    times,
    total,
)

KNOWN, BAND_WIDTH, WIDTH = 64, 32, 48  # channels: of a band from the array alone, of a band, and of a cell
BROAD, NARROW, CONTESTED = 8, 24, 16  # channels in each kind of vote
TALLIED, BALLOTS = BROAD + NARROW, BROAD + NARROW + CONTESTED
OUTPUTS = 4  # see `rtdoa.estimators.peaks`
MEMORIES = (2, 2)  # each of two has an output and a store
Acquaintance = tuple[np.ndarray, np.ndarray, np.ndarray]


class Weights(NamedTuple):
    """Each is (inputs + 1, outputs): the last row is the bias."""

    setting: np.ndarray
    band_biases: np.ndarray
    band_gates: np.ndarray
    bands: np.ndarray
    ballots: np.ndarray
    cell_biases: np.ndarray
    overall: np.ndarray
    cells: np.ndarray
    convolution_1: np.ndarray
    memory_1: np.ndarray
    claims: np.ndarray
    convolution_2: np.ndarray
    rivals_2: np.ndarray
    memory_2: np.ndarray
    convolution_3: np.ndarray
    rivals_3: np.ndarray
    head: np.ndarray


SIZES = {  # inputs and outputs
    "setting": (SETTING_CHANNELS, KNOWN),
    "band_biases": (KNOWN, BAND_WIDTH),
    "band_gates": (KNOWN, BALLOTS),
    "bands": (3 * SOUND_CHANNELS, BAND_WIDTH),
    "ballots": (3 * BAND_WIDTH, BALLOTS),
    "cell_biases": (KNOWN, WIDTH),
    "overall": (TALLIED, WIDTH),
    "cells": (TALLIED + SLOT_CHANNELS, WIDTH),
    "convolution_1": (2 * WIDTH, WIDTH),
    "memory_1": (2 * WIDTH + 1, 4 * WIDTH),
    "claims": (WIDTH, 1),
    "convolution_2": (2 * WIDTH + CONTESTED, WIDTH),
    "rivals_2": (WIDTH, WIDTH),
    "memory_2": (2 * WIDTH + 1, 4 * WIDTH),
    "convolution_3": (2 * WIDTH, WIDTH),
    "rivals_3": (WIDTH, WIDTH),
    "head": (WIDTH, OUTPUTS),
}


@kernel
def acquaint(w: Weights, setting: np.ndarray) -> Acquaintance:
    """What follows from the array alone: each band's biases, the gates of its ballots, and the cells' bias."""
    known, heard = relu(dense(setting, w.setting)), columns(setting, SETTING_CHANNELS - 1, SETTING_CHANNELS)
    gates = times(sigmoid(dense(known, w.band_gates)), heard)
    return dense(known, w.band_biases), gates, dense(total(times(known, heard)) / total(heard), w.cell_biases)


@kernel
def step(
    w: Weights,
    acquaintance: Acquaintance,
    sounds: np.ndarray,
    closeness: np.ndarray,
    slots: np.ndarray,
    places: np.ndarray,
    state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's features and outputs, from sounds (F, ·), closeness (K, F), and slots and places (K, ·).

    The state, (*MEMORIES, K, WIDTH), moves on.
    """
    band_biases, gates, cell_bias = acquaintance
    bands = relu(plus(dense(taps(sounds), w.bands), band_biases))
    ballots, squared = times(relu(dense(taps(bands), w.ballots)), gates), times(closeness, closeness)
    broad, votes = columns(ballots, 0, BROAD), times(squared, squared)
    liked = times(product(closeness, broad), f4(4) / (total(broad) + f4(0.3))) - f4(1.5)
    chosen = log(product(votes, columns(ballots, BROAD, TALLIED)), 1.0, 0.3)
    everywhere = plus(dense(log(columns(total(ballots), 0, TALLIED), 0.2, 0.3), w.overall), cell_bias)
    x = relu(plus(dense(join(join(liked, chosen), slots), w.cells), everywhere))

    # A cell's own features and its neighbours' mean: with no preferred axis, that needs no pole and no edge.
    neighbours, fresh = nearness(places), columns(slots, 0, 1)
    x = plus(x, relu(dense(join(x, product(neighbours, x)), w.convolution_1)))
    x = remember(x, fresh, w.memory_1, 0.5, state[0])

    # The cells that a band votes for share it out by their claims, so a source explains its own false lobes away.
    claimed = times(votes, sigmoid(dense(x, w.claims)))
    shares = times(claimed, f4(1) / (total(claimed) + f4(0.05)))
    winnings = log(product(shares, columns(ballots, TALLIED, BALLOTS)), 1.0, 0.1)
    around = dense(join(join(x, product(neighbours, x)), winnings), w.convolution_2)
    x = plus(x, relu(plus(around, dense(highest(x), w.rivals_2))))
    x = remember(x, fresh, w.memory_2, 0.25, state[1])
    around = dense(join(x, product(neighbours, x)), w.convolution_3)
    x = plus(x, relu(plus(around, dense(highest(x), w.rivals_3))))
    return x, dense(x, w.head)
