"""From a logit to a probability."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """SciPy's expit, without its import."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
