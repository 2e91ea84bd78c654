"""Support vector regression with a Gaussian kernel, kept as plain numbers."""

from dataclasses import dataclass

import numpy as np

from rtdoa.storage import check_shapes


@dataclass(frozen=True, eq=False)
class Svr:
    gamma: float
    vectors: np.ndarray  # (vectors, features)
    weights: np.ndarray  # (vectors, targets)
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        check_shapes((self.vectors, (None, None)), (self.intercepts, (None,)))
        check_shapes((self.weights, (len(self.vectors), len(self.intercepts))))
        if not 0 < self.gamma < 1e6:
            raise ValueError("Expected a positive gamma")

    @classmethod
    def fit(cls, features: np.ndarray, targets: np.ndarray, gamma: float, penalty: float, epsilon: float) -> Svr:
        """One scikit-learn SVR for each column of `targets`."""
        from sklearn.svm import SVR  # a second to import, and only training needs it

        scale = 0.01 / epsilon  # libsvm's stopping tolerance is absolute
        weights, intercepts = np.zeros(targets.shape), np.zeros(targets.shape[1])
        for column, target in enumerate(targets.T):
            model = SVR(gamma=gamma, C=penalty * scale, epsilon=epsilon * scale, tol=0.003).fit(
                features, target * scale
            )
            weights[model.support_, column], intercepts[column] = model.dual_coef_[0], model.intercept_[0]
        used = weights.any(axis=1)
        return cls(gamma, features[used], weights[used] / scale, intercepts / scale)

    def predict(self, features: np.ndarray) -> np.ndarray:
        squares = np.square(features).sum(axis=1)[:, None] + np.square(self.vectors).sum(axis=1)
        return np.exp(-self.gamma * (squares - 2 * features @ self.vectors.T)) @ self.weights + self.intercepts
