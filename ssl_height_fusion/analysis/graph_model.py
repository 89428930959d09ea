"""The onboard filter's states and sensor models as a graph, and how the graph depends on them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ssl_height_fusion.analysis.graph import Graph, Solution
from ssl_height_fusion.analysis.graph_nodes import IMU, PRESSURE, RANGE, Nodes
from ssl_height_fusion.core.adaptive import dynamics
from ssl_height_fusion.core.adaptive.dynamics import (
    BY_FLUTTER,
    BY_GUST,
    BY_PRESSURE,
    BY_RANGE,
    BY_WARM_UP,
    HEIGHT,
    IMU_ERROR,
    IMU_LEAD,
    NEW_TERRAIN,
    OFFSET,
    SEES_IMU,
    SEES_PRESSURE,
    SEES_RANGE,
    SEES_SPEED,
    SOURCES,
    STATES,
    TICK_S,
    Floats,
    Noise,
)
from ssl_height_fusion.core.adaptive.surfaces import FEATURES, features

_SEES = np.array([SEES_RANGE, SEES_PRESSURE, SEES_IMU, SEES_RANGE, SEES_RANGE])
_OF_BAROMETER = slice(BY_PRESSURE, BY_WARM_UP + 1)
# A graph needs every state disturbed a little, even the constant ones.
_LEAST_VARIANCE_PER_S = 1e-8 + 1e-6 * dynamics.summing(IMU_LEAD)
SCALE = SOURCES  # its place in a model's vector, between the noise and the range's shape


class Model(NamedTuple):
    """What is learned. `shape` adds to the surface model's weights for the log variance."""

    noise: Noise = Noise()
    scale: float = 1.0
    shape: Floats = np.zeros(FEATURES)

    def vector(self) -> Floats:
        """Logarithms, with the barometer's noise unscaled to make it independent of the scale."""
        logs = np.log([*self.noise, self.scale])
        logs[_OF_BAROMETER] -= logs[SCALE]
        return np.concatenate([logs, self.shape])

    @classmethod
    def from_vector(cls, vector: Floats) -> "Model":
        sigmas, scale = np.exp(vector[:SCALE]), float(np.exp(vector[SCALE]))
        sigmas[_OF_BAROMETER] *= scale
        return cls(Noise(*sigmas.tolist()), scale, vector[SCALE + 1 :])


class Inference:
    """One solve: the graph of some nodes under a model."""

    def __init__(self, nodes: Nodes, model: Model) -> None:
        self.nodes, self.model = nodes, model
        self._size = size = STATES if nodes.precisions[:, IMU].any() else IMU_ERROR
        ticks = np.round(nodes.step_s / TICK_S).astype(int)
        self._steps = [(int(each), np.flatnonzero(ticks == each)) for each in np.unique(ticks)]
        self._wind = np.array([dynamics.windiness(each) for each in nodes.height_m.tolist()])
        self._views = features(nodes.height_m, nodes.tilt_rad)
        self._driving = self._driving_variances(model.noise)

        rows = _SEES + nodes.leads_s[..., None] * SEES_SPEED
        rows[:, IMU, IMU_LEAD] = nodes.accel_mps2
        values, precisions = nodes.values.copy(), nodes.precisions.copy()
        values[:, PRESSURE] *= model.scale
        precisions[:, PRESSURE] /= model.noise.pressure_m**2 * nodes.factors[:, BY_PRESSURE]
        precisions[:, RANGE] /= model.noise.range_ratio**2 * nodes.factors[:, BY_RANGE]
        precisions[:, RANGE] /= np.exp(self._views @ model.shape)
        self.solution = Solution(Graph(*self._motion(), rows[..., :size], values, precisions))

    def _driving_variances(self, noise: Noise) -> Floats:
        speed_mps: Any = self.nodes.speed_mps  # the formulas take arrays as they do floats
        accel_mps2: Any = self.nodes.accel_mps2
        by_source = dynamics.driving_variances(noise, 0.0, speed_mps, accel_mps2)
        variances: Floats = np.column_stack(np.broadcast_arrays(*by_source)) * self.nodes.factors
        variances[:, [BY_FLUTTER, BY_GUST]] *= self._wind[:, None]
        variances[self.nodes.step_s == 0.0] = 0.0
        return variances

    def _discretised(self, ticks: int) -> tuple[Floats, Floats]:
        transition, covariances = dynamics.discretised(max(ticks, 1))
        size = self._size
        return transition[:size, :size] * (ticks > 0), covariances[:, :size, :size]

    def _motion(self) -> tuple[Floats, Floats]:
        nodes, size = self.nodes, self._size
        transitions, disturbances = np.empty((2, len(nodes.step_s), size, size))
        for ticks, these in self._steps:
            transitions[these], covariances = self._discretised(ticks)
            disturbances[these] = np.tensordot(self._driving[these], covariances, 1)
        extra = np.outer(nodes.step_s, _LEAST_VARIANCE_PER_S)
        extra[nodes.step_s == 0.0] = dynamics.prior_variances(Noise())
        extra[:, OFFSET] += nodes.offset_m2
        extra[:, IMU_ERROR] += nodes.imu_m2ps2
        disturbances[:, range(size), range(size)] += extra[:, :size]
        stepped, direction = nodes.terrain_m2 > 0.0, NEW_TERRAIN[:size]
        disturbances[stepped] += nodes.terrain_m2[stepped, None, None] * np.outer(*[direction] * 2)
        return transitions, disturbances

    def mean(self, row: Floats) -> Floats:
        """Of a sum of states, at each node."""
        return self.solution.states @ row[: self._size]

    def variance(self, row: Floats) -> Floats:
        """Of a sum of states, at each node."""
        return self.solution.variances(row[: self._size])

    @property
    def terrain_steps_m(self) -> Floats:
        """How much of each node's change in height is put down to the ground."""
        return self.nodes.terrain_m2 * (self.solution.forces @ NEW_TERRAIN[: self._size])

    @cached_property
    def _unit_misfits(self) -> tuple[Floats, Floats]:
        solution = self.solution
        forces, graph = solution.forces, solution.graph
        seen, expected = np.empty((2, len(forces), SOURCES))
        scatter = solution.force_covariances()
        for ticks, these in self._steps:
            covariances = self._discretised(ticks)[1].reshape(SOURCES, -1).T
            squares = forces[these, :, None] * forces[these, None]
            seen[these] = squares.reshape(len(these), -1) @ covariances
            expected[these] = scatter[these].reshape(len(these), -1) @ covariances
        white, sensors = [BY_RANGE, BY_PRESSURE], [RANGE, PRESSURE]
        precisions = graph.precisions[:, sensors]
        seen[:, white] = precisions * solution.misses[:, sensors] ** 2
        left = 1.0 - precisions * solution.variances(graph.rows[:, sensors])
        expected[:, white] = left * (precisions > 0.0)
        return seen, expected

    def misfits(self) -> tuple[Floats, Floats]:
        """By node and source: the squared misfit put down to it, and what the model expects."""
        variances = self._driving.copy()
        variances[:, [BY_RANGE, BY_PRESSURE]] = 1.0
        seen, expected = self._unit_misfits
        return seen * variances, np.maximum(expected * variances, 0.0)

    @property
    def loss(self) -> float:
        """Minus log Z, as a density of the unscaled readings."""
        pressures = np.count_nonzero(self.nodes.precisions[:, PRESSURE])
        return float(-self.solution.log_z - pressures * np.log(self.model.scale))

    @cached_property
    def _shares(self) -> Floats:
        """By node, source and sigma: the part of the source's variance that is due to the sigma."""
        quiet = self._driving_variances(Noise(*[0.0] * SOURCES))
        alone = [self._driving_variances(Noise(*each)) for each in np.diag(self.model.noise)]
        return np.stack(alone, axis=2) - quiet[..., None]

    def gradient(self) -> Floats:
        """Of the loss: the energy's gradient, averaged over the Gaussian around the solution."""
        seen, expected = self._unit_misfits
        slack, graph = expected - seen, self.solution.graph
        by_sigma = np.tensordot(slack, self._shares, 2)
        by_sigma[[BY_RANGE, BY_PRESSURE]] = slack[:, [BY_RANGE, BY_PRESSURE]].sum(axis=0)
        pulls = (graph.precisions * self.solution.misses * graph.values)[:, PRESSURE]
        by_scale = pulls.sum() - np.count_nonzero(graph.precisions[:, PRESSURE])
        by_scale += by_sigma[_OF_BAROMETER].sum()
        return np.concatenate([by_sigma, [by_scale], 0.5 * slack[:, BY_RANGE] @ self._views])

    def curvature(self) -> Floats:
        """Of the loss, roughly: the mean of the observed and the expected information."""
        solution, count = self.solution, SCALE + 1 + FEATURES
        moves = np.zeros((*solution.moves.shape, count))
        for ticks, these in self._steps:
            by_source = np.tensordot(solution.forces[these], self._discretised(ticks)[1].T, 1)
            moves[these, :, :SCALE] = by_source @ self._shares[these]
        values = np.zeros((*solution.misses.shape, count))
        values[:, RANGE, BY_RANGE] = solution.misses[:, RANGE]
        values[:, PRESSURE, BY_PRESSURE] = solution.misses[:, PRESSURE]
        values[:, RANGE, SCALE + 1 :] = 0.5 * solution.misses[:, RANGE, None] * self._views
        # The scale moves the readings' mean, where the rest move variances and count double.
        values[:, PRESSURE, SCALE] = solution.states[:, HEIGHT]
        products, means = solution.unexplained(moves, values), np.arange(count) == SCALE
        return np.asarray(products * (2.0 * np.outer(~means, ~means) + np.outer(means, means)))
