"""A linear Gaussian factor graph shaped like a chain, solved in time linear in its length."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from ssl_height_fusion.core.adaptive.dynamics import Floats


class Graph(NamedTuple):
    """Arrays by node: a motion factor, and a factor for each sensor.

    state = transition @ previous state + disturbance    (a zero transition makes it a prior)
    value = row @ state + noise                          (a zero precision means no reading)
    """

    transitions: Floats
    disturbances: Floats  # covariances
    rows: Floats
    values: Floats
    precisions: Floats


class Solution:
    """The most likely states. What costs more than they do is worked out when first asked for."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        roots: Floats = np.asarray(np.linalg.cholesky(graph.disturbances))
        self._log_spread = np.log(np.einsum("kii->ki", roots)).sum()
        whiteners = _inverse_of_lower(roots)
        self.stiffness = _turned(whiteners) @ whiteners
        self._factor = cholesky_banded(
            self._information(), lower=True, overwrite_ab=True, check_finite=False
        )
        pull = np.einsum("ks,ksi->ki", graph.precisions * graph.values, graph.rows)
        states = cho_solve_banded((self._factor, True), pull.ravel(), check_finite=False)
        self.states: Floats = states.reshape(pull.shape)
        self.misses = graph.values - np.einsum("ksi,ki->ks", graph.rows, self.states)
        self.moves = self.states - _times(graph.transitions, np.roll(self.states, 1, axis=0))
        self.forces = _times(self.stiffness, self.moves)

    def _information(self) -> Floats:
        """The normal equations in LAPACK's band storage."""
        transitions, _, rows, _, precisions = self.graph
        count, size, _ = transitions.shape
        diagonal = self.stiffness + (_turned(rows) * precisions[:, None]) @ rows
        above = np.roll(-_turned(transitions) @ self.stiffness, -1, axis=0)
        diagonal[:-1] -= above[:-1] @ transitions[1:]
        band = np.zeros((count, size, 2 * size))
        for row in range(size):
            band[:, row, : size - row] = diagonal[:, row, row:]
            band[:, row, size - row : 2 * size - row] = above[:, row]
        return band.reshape(-1, 2 * size).T

    @property
    def log_z(self) -> float:
        """The log of the product of all factors, integrated over the states."""
        precisions = self.graph.precisions
        energy = 0.5 * (np.sum(precisions * self.misses**2) + np.sum(self.forces * self.moves))
        peaks = 0.5 * np.log(precisions[precisions > 0.0] / (2.0 * np.pi)).sum()
        return float(peaks - self._log_spread - np.log(self._factor[0]).sum() - energy)

    @cached_property
    def _marginals(self) -> tuple[Floats, Floats]:
        """The inverse's diagonal blocks and those above them, by Takahashi's recursion."""
        count, size = self.states.shape
        band = self._factor.T.reshape(count, size, 2 * size)
        diagonal, gains = np.zeros((2, count, size, size))
        for row in range(size):
            diagonal[:, row:, row] = band[:, row, : size - row]
            gains[:, row] = band[:, row, size - row : 2 * size - row]
        inverse = _inverse_of_lower(diagonal)
        gains = -_turned(inverse) @ gains
        covariances = _turned(inverse) @ inverse
        later, shared = covariances[-1], np.zeros_like(gains)
        for own, gain, link in zip(covariances[-2::-1], gains[-2::-1], shared[:0:-1], strict=True):
            own += gain.dot(later, link).dot(gain.T)
            later = own
        return covariances, shared

    @property
    def covariances(self) -> Floats:
        """Each node's marginal covariance."""
        return self._marginals[0]

    def variances(self, rows: Floats) -> Floats:
        """The marginal variances of sums of states, given as rows for each node or for all."""
        return np.asarray(np.sum(rows @ self.covariances * rows, axis=-1))

    def force_covariances(self) -> Floats:
        """How much each motion factor's force would scatter if the graph's model were right."""
        (covariances, shared), transitions = self._marginals, self.graph.transitions
        carried = transitions @ shared
        moves = covariances - carried - _turned(carried)
        moves[1:] += transitions[1:] @ covariances[:-1] @ _turned(transitions[1:])
        return np.asarray(self.stiffness - self.stiffness @ moves @ self.stiffness)

    def unexplained(self, moves: Floats, values: Floats) -> Floats:
        """For changes to the factors, on the last axis: the products of the misfits they leave."""
        transitions, _, rows, _, precisions = self.graph
        forces, pulls = self.stiffness @ moves, precisions[..., None] * values
        total = _turned(rows) @ pulls - forces
        total[:-1] += _turned(transitions[1:]) @ forces[1:]
        absorbed, _ = dtbtrs(self._factor, total.reshape(-1, total.shape[-1]), uplo="L")
        pairs = (moves, forces), (values, pulls)
        whole = sum(np.tensordot(change, pull, ((0, 1), (0, 1))) for change, pull in pairs)
        return np.asarray(whole - absorbed.T @ absorbed)


def _turned(matrices: Floats) -> Floats:
    return matrices.swapaxes(1, 2)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("kij,kj->ki", matrices, vectors))


def _inverse_of_lower(triangles: Floats) -> Floats:
    """Forward substitution on all nodes at once, three times faster than a general inverse."""
    inverse = np.zeros_like(triangles)
    for row in range(triangles.shape[1]):
        inverse[:, row] = -(triangles[:, row, None, :row] @ inverse[:, :row])[:, 0]
        inverse[:, row, row] = 1.0
        inverse[:, row] /= triangles[:, row, row, None]
    return inverse
