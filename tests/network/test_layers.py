"""The layers work sixteen columns at a time and check no index, so every edge gets a try."""

from types import FunctionType

import numba
import numpy as np
import pytest
import torch

from rtdoa.network import layers
from rtdoa.training import layers as twins


@numba.njit
def compiled(x, w, row, column):
    both = layers.join(x, layers.dense(x, w))
    rest = layers.product(x, w[:-1]), layers.taps(x), layers.total(x), layers.columns(both, 1, both.shape[1])
    return rest + (layers.plus(x, row), layers.plus(x, x), layers.times(x, row), layers.times(x, column))  # noqa: RUF005


in_torch = FunctionType(compiled.py_func.__code__, {"layers": twins})


@pytest.mark.parametrize("seed", range(3))
def test_the_layers_equal_their_twins_at_any_size(seed):
    rng = np.random.default_rng(seed)
    for rows, inputs, outputs in rng.choice([1, 2, 5, 6, 7, 15, 16, 17, 31, 32, 49], (100, 3)):
        shapes = (rows, inputs), (inputs + 1, outputs), (1, inputs), (rows, 1)
        values = [rng.standard_normal(shape, np.float32) for shape in shapes]
        expected = in_torch(*map(torch.from_numpy, values))
        for ours, theirs in zip(compiled(*values), expected, strict=True):
            np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-4, strict=True)
