"""Learns the surfaces without labels, by raising the evidence lower bound.

Readings come in short segments, each over one unknown surface.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.surfaces import (
    FEATURES,
    KNOTS_M,
    PRIOR_WEIGHTS,
    WEIGHT_LIMIT,
    Readings,
    Surfaces,
    densities,
    features,
    log_likelihoods,
)

SEGMENT = 8
_SURFACE_COST_NATS = 20.0
_SPLIT_SIGMAS = 2.0
_MAX_STEP = 2.0


def _prior_precision() -> Floats:
    """Any common level, a smooth course from knot to knot, and some effect of tilt."""
    knots = np.arange(len(KNOTS_M))
    covariance = np.eye(FEATURES)
    covariance[:-1, :-1] = 2.0**2 + 2.5**2 * 0.8 ** np.abs(knots[:, None] - knots)
    return np.linalg.inv(covariance)


_PRECISION = _prior_precision()


def posterior(log_likelihood: Floats, shares: Floats) -> Floats:
    """The belief in each surface that makes the bound tight, as surfaces by segments."""
    joint = np.exp(log_likelihood - log_likelihood.max(axis=0)) * shares[:, None]
    belief: Floats = joint / joint.sum(axis=0)
    return belief


def lower_bound(belief: Floats, log_likelihood: Floats, shares: Floats) -> float:
    """E[log P(readings | surface, viewpoints)] - KL(belief || shares), over all segments.

    Where a segment ends in a viewpoint-predictive reading, this less the log evidence of the
    readings before it is the predictive bound; both rise and fall with the same sum.
    """
    surprise = np.log(np.maximum(belief, 1e-300) / shares[:, None])
    return float(np.sum(belief * (log_likelihood - surprise)))


class Fit(NamedTuple):
    """A model, what its weights are drawn towards, and how it fares on the readings."""

    surfaces: Surfaces
    centres: Floats
    belief: Floats
    objective: float  # the bound, plus the log prior of the weights and of their number
    slopes: Floats  # of the log likelihood, as surfaces by traits by readings
    curvatures: Floats


class Trainer:
    """Variational EM on whole segments of readings."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._viewpoints = features(readings.height_m, readings.tilt_rad)
        self._squares = np.einsum("ni,nj->nij", self._viewpoints, self._viewpoints)

    def assess(self, surfaces: Surfaces, centres: Floats) -> Fit:
        """The E step."""
        readings, behaviour = self._readings, surfaces.behaviour(self._viewpoints)
        true, short, long = densities(behaviour, readings)
        density = true + short + long
        by_segment = _per_segment(log_likelihoods(behaviour, readings, density))
        belief = posterior(by_segment, surfaces.shares)
        straying = surfaces.weights - centres
        penalty = 0.5 * np.sum(straying @ _PRECISION * straying) + _SURFACE_COST_NATS * len(belief)
        objective = lower_bound(belief, by_segment, surfaces.shares) - float(penalty)

        heard = 1.0 - readings.lost
        true, short, long = (part * (heard / density) for part in (true, short, long))
        noise_m2 = readings.noisy_ends * behaviour.variance_m2
        spread_m2 = readings.known_variance_m2 + noise_m2
        share, excess = noise_m2 / spread_m2, readings.residual_m**2 / spread_m2
        slopes = [0.5 * true * share * (excess - 1.0)]
        curvatures = [0.5 * true * share**2 * np.maximum(excess, 1.0)]
        for seen, tried, rate in (
            (short, heard, behaviour.short),
            (long, heard - short, behaviour.long),
            (readings.lost, 1.0, behaviour.lost),
        ):
            slopes.append(seen - tried * rate)
            curvatures.append(tried * rate * (1.0 - rate))
        by_trait = np.stack(slopes, axis=1), np.stack(curvatures, axis=1)
        return Fit(surfaces, centres, belief, objective, *by_trait)

    def _moved(self, fit: Fit, fraction: float = 1.0) -> Surfaces:
        """The M step: part of a Newton step on the weights."""
        belief = np.repeat(fit.belief, SEGMENT, axis=1)[:, None]
        weights = fit.surfaces.weights
        slope = (belief * fit.slopes) @ self._viewpoints - (weights - fit.centres) @ _PRECISION
        curvature = np.tensordot(belief * fit.curvatures, self._squares, 1) + _PRECISION
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        step *= fraction / np.maximum(np.abs(step).max(axis=2, keepdims=True) / _MAX_STEP, 1.0)
        counts = fit.belief.sum(axis=1) + 1.0
        return Surfaces(np.clip(weights + step, -WEIGHT_LIMIT, WEIGHT_LIMIT), counts / counts.sum())

    def improve(self, fit: Fit, rounds: int) -> Generator[None, None, Fit]:
        """Rounds of EM, with a pause before each. The objective never falls."""
        fraction = 1.0
        for _ in range(rounds):
            yield
            trial = self.assess(self._moved(fit, fraction), fit.centres)
            gain = trial.objective - fit.objective
            fit, fraction = (trial, 1.0) if gain >= 0.0 else (fit, fraction / 3.0)
            if 0.0 <= gain < 3.0:
                break
        return fit

    def split(self, fit: Fit) -> Generator[None, None, Fit]:
        """One more surface, if segments differ more than chance allows and the bound pays for it."""
        slopes, curvatures = _per_segment(fit.slopes), _per_segment(fit.curvatures)
        # Pairs of readings in a segment pull the same way only if they share a hidden cause.
        together = fit.belief[:, None] * (slopes**2 - _per_segment(fit.slopes**2))
        sigmas = together.sum(axis=2) / np.sqrt(np.sum(together**2, axis=2) + 1.0)
        parent, trait = np.unravel_index(sigmas.argmax(), sigmas.shape)
        if sigmas[parent, trait] < _SPLIT_SIGMAS:
            return fit
        worse = slopes[parent, trait] > np.sqrt(curvatures[parent, trait])
        belief = np.vstack([fit.belief, fit.belief[parent] * worse])
        belief[parent] *= ~worse
        twice = [*range(len(fit.belief)), parent]
        surfaces = Surfaces(fit.surfaces.weights[twice], fit.surfaces.shares[twice])
        centres = np.concatenate([fit.centres, PRIOR_WEIGHTS[None]])
        trial = Fit(surfaces, centres, belief, -np.inf, fit.slopes[twice], fit.curvatures[twice])
        trial = yield from self.improve(trial, 6)
        return trial if trial.objective > fit.objective else fit

    def merge(self, fit: Fit, dropped: int) -> Generator[None, None, Fit]:
        """One surface fewer, if the others can do its work."""
        yield
        weights, shares, centres = (
            np.delete(each, dropped, axis=0)
            for each in (fit.surfaces.weights, fit.surfaces.shares, fit.centres)
        )
        trial = self.assess(Surfaces(weights, shares / shares.sum()), centres)
        trial = yield from self.improve(trial, 2)
        return trial if trial.objective > fit.objective else fit


def _per_segment(values: Floats) -> Floats:
    sums: Floats = values.reshape(*values.shape[:-1], -1, SEGMENT) @ np.ones(SEGMENT)
    return sums
