"""The range sensor's likelihood over each surface, from each viewpoint.

A reading is lost, or a short echo, or a long echo, or the height plus Gaussian noise. The noise
and the three rates vary with height and tilt. Adapted from Feldman and Indelman's
viewpoint-dependent observation model.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats

KNOTS_M = 0.3 * 1.7 ** np.arange(10)
FEATURES = len(KNOTS_M) + 1  # one for each knot, and one for tilt
TRAITS = 4
LOG_VARIANCE, SHORT, LONG, LOST = range(TRAITS)  # the last three are log odds
MAX_SURFACES = 4
WEIGHT_LIMIT = 15.0
ECHO_M = 1.0  # the mean error of a false echo
MIN_NOISE_M = 0.003

PRIOR_WEIGHTS = np.zeros((TRAITS, FEATURES))
PRIOR_WEIGHTS[LOG_VARIANCE, :-1] = 2.0 * np.log(0.02 * np.sqrt(1.0 + KNOTS_M))
PRIOR_WEIGHTS[[SHORT, LONG, LOST], :-1] = -4.5


class Readings(NamedTuple):
    """Range readings as the surface model sees them: each field is an array, or a float for one.

    With `noisy_ends` 1 the residual is from the estimated height (the viewpoint-dependent model).
    With 2 it is from the last reading plus the motion since (the viewpoint-predictive model).
    """

    height_m: Floats
    tilt_rad: Floats
    residual_m: Floats
    known_variance_m2: Floats  # of the estimate, or of the motion
    noisy_ends: Floats
    lost: Floats


class Behaviour(NamedTuple):
    """What a surface does to readings, as arrays of surfaces by readings."""

    variance_m2: Floats
    short: Floats  # given an echo
    long: Floats  # given an echo that is not short
    lost: Floats


def features(height_m: Floats, tilt_rad: Floats) -> Floats:
    """Viewpoints as rows: linear between the knots in log height, and quadratic in tilt."""
    bounded_m = np.clip(height_m, KNOTS_M[0], KNOTS_M[-1])
    position = np.log(bounded_m / KNOTS_M[0]) / math.log(KNOTS_M[1] / KNOTS_M[0])
    hats = np.maximum(1.0 - np.abs(position[:, None] - np.arange(len(KNOTS_M))), 0.0)
    return np.column_stack([hats, (tilt_rad / 0.5) ** 2])


def densities(behaviour: Behaviour, readings: Readings) -> tuple[Floats, Floats, Floats]:
    """The joint density of each residual and its being a true, a short or a long echo."""
    residual_m = readings.residual_m
    spread_m2 = readings.known_variance_m2 + readings.noisy_ends * behaviour.variance_m2
    gaussian = np.exp(-0.5 * residual_m**2 / spread_m2) / np.sqrt(2.0 * np.pi * spread_m2)
    echo = np.exp(-np.minimum(np.abs(residual_m) / ECHO_M, 200.0)) / ECHO_M
    not_short = 1.0 - behaviour.short
    return (
        not_short * (1.0 - behaviour.long) * gaussian,
        behaviour.short * echo * (residual_m < 0.0),
        not_short * behaviour.long * echo * (residual_m >= 0.0),
    )


def log_likelihoods(behaviour: Behaviour, readings: Readings, density: Floats) -> Floats:
    """Of each reading over each surface, from the sum of its `densities`."""
    return np.log(np.where(readings.lost, behaviour.lost, (1.0 - behaviour.lost) * density))


@dataclass(frozen=True)
class Surfaces:
    """A frozen model: weights as surfaces by traits by features, and how common each surface is."""

    weights: Floats
    shares: Floats

    @classmethod
    def from_values(cls, values: tuple[float, ...] = ()) -> "Surfaces":
        """From the flat parameter; without a whole surface in it, the prior."""
        whole = len(values) >= PRIOR_WEIGHTS.size
        weights = np.reshape(values if whole else PRIOR_WEIGHTS, (-1, TRAITS, FEATURES))
        return cls(weights, np.full(len(weights), 1.0 / len(weights)))

    def cautious(self) -> "Surfaces":
        """With nowhere less noise than the prior's."""
        weights = self.weights.copy()
        at_knots = weights[:, LOG_VARIANCE, :-1]
        np.maximum(at_knots, PRIOR_WEIGHTS[LOG_VARIANCE, :-1], out=at_knots)
        return Surfaces(weights, self.shares)

    def values(self) -> tuple[float, ...]:
        """As a flat parameter, the commonest surface first."""
        return tuple(self.weights[np.argsort(-self.shares)].round(3).ravel().tolist())

    def behaviour(self, viewpoints: Floats) -> Behaviour:
        """For rows of `features`."""
        linear = np.clip(self.weights @ viewpoints.T, -WEIGHT_LIMIT, WEIGHT_LIMIT)
        odds = np.exp(linear).swapaxes(0, 1)
        return Behaviour(np.minimum(odds[0], 4.0) + MIN_NOISE_M**2, *odds[1:] / (1.0 + odds[1:]))

    def log_likelihoods(self, readings: Readings) -> Floats:
        """log P(reading | surface, viewpoint), as surfaces by readings."""
        behaviour = self.behaviour(features(readings.height_m, readings.tilt_rad))
        true, short, long = densities(behaviour, readings)
        return log_likelihoods(behaviour, readings, true + short + long)

    @cached_property
    def ceilings_m(self) -> list[float]:
        """For each surface, the height above which most level readings are lost, or NaN."""
        heights_m = np.geomspace(KNOTS_M[0], KNOTS_M[-1], 120)
        heard = self.behaviour(features(heights_m, 0.0 * heights_m)).lost < 0.5
        return [math.nan if row.all() else float(heights_m[row.argmin()]) for row in heard]
