"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each matrix's gradient covariances.

On a network this small it costs next to nothing, and needs far fewer steps than Adam.
"""

import numpy as np

from training.examples import Rows

_MOMENTUM, _MEMORY, _REFRESH_STEPS = 0.92, 0.99, 25


class Soap:
    """For one matrix."""

    def __init__(self, rows: int, columns: int) -> None:
        self._mean, self._square = np.zeros((2, rows, columns), np.float32)
        self._covariances = [np.zeros((size, size), np.float32) for size in (rows, columns)]
        self._bases = [np.eye(size, dtype=np.float32) for size in (rows, columns)]
        self._steps = 0

    def direction(self, slope: Rows) -> Rows:
        """Which way is up, in steps of about one for each entry."""
        for covariance, side in zip(self._covariances, (slope, slope.T), strict=True):
            covariance += (1.0 - _MEMORY) * (side.dot(side.T) - covariance)
        if self._steps % _REFRESH_STEPS == 0:
            self._refresh()
        self._steps += 1
        left, right = self._bases
        self._mean += (1.0 - _MOMENTUM) * (slope - self._mean)
        self._square += (1.0 - _MEMORY) * (left.T.dot(slope).dot(right) ** 2 - self._square)
        size = np.sqrt(self._square / (1.0 - _MEMORY**self._steps)) + 1e-7
        return np.asarray(left.dot(left.T.dot(self._mean).dot(right) / size).dot(right.T))

    def _refresh(self) -> None:
        bases = [np.linalg.eigh(each)[1] for each in self._covariances]
        left, right = (new.T.dot(old) ** 2 for new, old in zip(bases, self._bases, strict=True))
        self._square, self._bases = left.dot(self._square).dot(right.T), bases
