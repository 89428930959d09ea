"""Learns the surfaces without labels, by raising the evidence lower bound.

Readings come in short segments, each over one unknown surface.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.surface_chain import infer
from ssl_height_fusion.core.adaptive.surfaces import (
    FEATURES,
    KNOTS_M,
    LOG_VARIANCE,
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
_SPLIT_SIGMAS = 2.5
_MAX_STEP = 2.0
_CONVERGED_NATS = 2.0
_BROAD_NOISE_M = 0.25


def _prior_precision() -> Floats:
    """Any common level, a smooth course from knot to knot, and some effect of tilt."""
    knots = np.arange(len(KNOTS_M))
    covariance = np.eye(FEATURES)
    covariance[:-1, :-1] = 2.0**2 + 2.5**2 * 0.8 ** np.abs(knots[:, None] - knots)
    return np.linalg.inv(covariance).astype(float)


_PRECISION = _prior_precision()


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

    def __init__(self, readings: Readings, times_s: Floats) -> None:
        self._readings = readings
        self._gaps_s = np.maximum(np.diff(times_s, prepend=-np.inf), 0.01)
        self._viewpoints = features(readings.height_m, readings.tilt_rad)
        self.counts = self._viewpoints[:, :-1].sum(axis=0)  # of readings, at each knot
        self._squares = np.einsum("ni,nj->nij", self._viewpoints, self._viewpoints)

    def assess(self, surfaces: Surfaces, centres: Floats) -> Fit:
        """The E step."""
        readings, behaviour = self._readings, surfaces.behaviour(self._viewpoints)
        true, short, long = densities(behaviour, readings)
        density = true + short + long
        by_segment = _per_segment(log_likelihoods(behaviour, readings, density))
        belief = infer(by_segment, surfaces.shares, self._gaps_s)
        straying = surfaces.weights - centres
        penalty = 0.5 * np.sum(straying @ _PRECISION * straying) + _SURFACE_COST_NATS * len(centres)
        objective = belief.lower_bound(by_segment) - float(penalty)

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
        return Fit(surfaces, centres, belief.chances, objective, *by_trait)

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
            if 0.0 <= gain < _CONVERGED_NATS:
                break
        return fit

    def split(self, fit: Fit) -> Generator[None, None, Fit]:
        """One more surface, if segments differ by more than chance and the bound pays for it."""
        slopes, curvatures = _per_segment(fit.slopes), _per_segment(fit.curvatures)
        # Neighbouring segments pull the same way only if they share a hidden cause.
        pulls = np.tanh(fit.belief[:, None] * slopes / np.sqrt(curvatures + 0.5))
        together = pulls[..., 1:] * pulls[..., :-1]
        sigmas = together.sum(axis=2) / np.sqrt(np.sum(together**2, axis=2) + 0.1)
        parent, trait = np.unravel_index(sigmas.argmax(), sigmas.shape)
        if sigmas[parent, trait] < _SPLIT_SIGMAS:
            return fit
        worse = np.convolve(pulls[parent, trait], np.ones(5), "same") > 0.5
        belief = np.vstack([fit.belief, fit.belief[parent] * worse])
        belief[parent] *= ~worse
        twice = [*range(len(fit.belief)), parent]
        surfaces = Surfaces(fit.surfaces.weights[twice], fit.surfaces.shares[twice])
        centres = np.concatenate([fit.centres, PRIOR_WEIGHTS[None]])
        trial = Fit(surfaces, centres, belief, -np.inf, fit.slopes[twice], fit.curvatures[twice])
        trial = yield from self.improve(trial, 6)
        return trial if trial.objective > fit.objective else fit

    def broaden(self, fit: Fit) -> Generator[None, None, Fit]:
        """The other reading of scattered residuals, if it is better: noise, and not echoes."""
        yield
        weights = fit.centres.copy()
        weights[:, LOG_VARIANCE, :-1] = np.log(_BROAD_NOISE_M**2)
        trial = self.assess(Surfaces(weights, fit.surfaces.shares), fit.centres)
        trial = yield from self.improve(trial, 4)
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
