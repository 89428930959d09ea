"""Fits a model to graphs, by Newton steps on a sum of their losses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh

from ssl_height_fusion.analysis.graph_model import Inference, Model
from ssl_height_fusion.analysis.graph_nodes import Nodes
from ssl_height_fusion.core.adaptive.dynamics import BY_RANGE, LOG_SPREAD, Floats
from ssl_height_fusion.core.adaptive.surfaces import KNOTS_M

# Graphs, each with the sign that its loss is counted with.
Objective = Sequence[tuple[float, Nodes]]

_MAX_STEP = 1.0
_SETTLED_NATS = 0.3


class Prior(NamedTuple):
    """A Gaussian over a model's vector."""

    centre: Floats
    precision: Floats

    @classmethod
    def around(cls, model: Model, scale_error: float = 0.3, spread: float = 1.0) -> "Prior":
        """Any level of range noise, a smooth course over height, and some effect of tilt."""
        knots = np.arange(len(KNOTS_M))
        by_height = 3.0**2 + 2.0**2 * 0.8 ** np.abs(knots[:, None] - knots)
        noise = LOG_SPREAD**2
        noise[BY_RANGE] = 1e-6  # the shape does this work, as the onboard filter takes no ratio
        covariance = spread**2 * block_diag(
            np.diag(noise), (scale_error / spread) ** 2, by_height, 1
        )
        return cls(model.vector(), np.linalg.inv(covariance))


class Point:
    """An objective at one model."""

    def __init__(self, objective: Objective, vector: Floats, prior: Prior) -> None:
        self.vector, self._prior = vector, prior
        self.model = Model.from_vector(vector)
        self._parts = [(sign, Inference(nodes, self.model)) for sign, nodes in objective]
        self._pull = prior.precision @ (vector - prior.centre)
        self.loss = sum(sign * part.loss for sign, part in self._parts)
        self.loss += 0.5 * float(self._pull @ (vector - prior.centre))

    def gradient(self) -> Floats:
        return sum((sign * part.gradient() for sign, part in self._parts), self._pull)

    def curvature(self) -> Floats:
        """A difference of losses may curve downwards, which counts as upwards here."""
        precision = self._prior.precision
        of_losses = sum(sign * part.curvature() for sign, part in self._parts)
        sizes, directions = eigh(of_losses, precision)
        directions = precision @ directions
        return np.asarray((directions * np.abs(sizes)) @ directions.T + precision)


def descend(
    objective: Objective,
    prior: Prior,
    start: Model,
    most_steps: int = 30,
    on_step: Callable[[Model], object] = lambda model: None,
) -> Model:
    """The model with the least loss. A step costs one solve of each of the objective's graphs."""
    best = Point(objective, start.vector(), prior)
    gradient, curvature, reach = best.gradient(), best.curvature(), _MAX_STEP
    for _ in range(most_steps):
        step = _bounded_step(gradient, curvature, prior.precision, reach)
        if -gradient @ step < _SETTLED_NATS:
            break
        trial = Point(objective, best.vector + step, prior)
        if trial.loss < best.loss:
            best, reach = trial, min(2.0 * reach, _MAX_STEP)
            gradient, curvature = best.gradient(), best.curvature()
        else:
            reach = min(reach, np.abs(step).max()) / 3.0
        on_step(best.model)
    return best.model


def _bounded_step(gradient: Floats, curvature: Floats, precision: Floats, reach: float) -> Floats:
    """Newton's step, with each entry that would go too far held back on its own."""
    damping = np.zeros(len(gradient))
    while True:
        step = -np.linalg.solve(curvature + np.diag(damping), gradient)
        far = np.abs(step) > reach
        if not far.any():
            return np.asarray(step)
        damping[far] = 1.5 * damping[far] + 0.1 * np.diag(precision)[far]
