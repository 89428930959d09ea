"""The range's likelihood over each surface, from each height and tilt, learned in flight.

A reading is lost, a short echo, a long echo, or the height plus Gaussian noise. Online EM raises
the evidence lower bound of Feldman and Indelman's viewpoint-dependent observation model.
"""

from collections.abc import Sequence
from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.constants import (
    ECHO_M,
    KNOT_RATIO,
    KNOTS,
    LASTING_TICKS,
    LOWEST_KNOT_M,
    NEIGHBOUR_SHARE,
    START_LOG_ODDS,
    START_NOISES_M,
    SURFACE_S,
    TILT_UNIT_RAD,
    WARM_TICKS,
)
from ssl_height_fusion.core.adaptive.ticks import Tick
from ssl_height_fusion.core.arrays import Floats

SURFACES, TRAITS, FEATURES = len(START_NOISES_M), 4, KNOTS + 1  # a feature for each knot, and tilt
LOG_VARIANCE, SHORT, LONG, LOST = range(TRAITS)  # the last three are log odds
KNOTS_M = LOWEST_KNOT_M * KNOT_RATIO ** np.arange(KNOTS)
_TINY = 1e-20


class Surfaces(NamedTuple):
    weights: Floats  # surfaces and traits, by features
    information: Floats  # behind each weight
    belief: list[float]  # which surface is below
    experience: list[float]  # ticks over each, plus one; 0 for one that is switched off

    @staticmethod
    def untaught(count: int = SURFACES) -> "Surfaces":
        weights = np.zeros((SURFACES, TRAITS, FEATURES))
        weights[:, :, :KNOTS] = START_LOG_ODDS
        weights[:, LOG_VARIANCE, :KNOTS] = np.log(np.outer(np.square(START_NOISES_M), 1 + KNOTS_M))
        rows, used = weights.reshape(-1, FEATURES), [float(i < count) for i in range(SURFACES)]
        return Surfaces(rows, np.ones_like(rows), [each / count for each in used], used)

    @staticmethod
    def from_values(values: Sequence[float], count: int = SURFACES) -> "Surfaces":
        """From `model_surfaces`. Without a whole surface in it, none is known."""
        surfaces = Surfaces.untaught(count)
        known = min(len(values) // (TRAITS * FEATURES), count)
        rows = known * TRAITS
        surfaces.weights[:rows] = np.reshape(values[: rows * FEATURES], (rows, FEATURES))
        surfaces.information[:rows] = WARM_TICKS / KNOTS / TRAITS
        experience = [WARM_TICKS] * known + surfaces.experience[known:]
        belief = [each / sum(experience) for each in experience]
        return surfaces._replace(belief=belief, experience=experience)

    def values(self) -> tuple[float, ...]:
        """As `model_surfaces`: those that a fair share of the flight was over, commonest first."""
        experience = np.array(self.experience)
        common = np.sum(experience >= experience.sum() / (2 * SURFACES))
        weights = self.weights.reshape(SURFACES, -1)[np.argsort(-experience)[:common]]
        return tuple(weights.round(3).ravel().tolist())

    def ceiling_m(self) -> float:
        """Where most echoes are lost, over the likeliest surface that has such a height; or 0."""
        fine_m = np.geomspace(KNOTS_M[0], KNOTS_M[-1], KNOTS**2)
        for lost in self.weights[LOST::TRAITS, :KNOTS][np.argsort(self.belief)[::-1]]:
            if (unheard := np.interp(np.log(fine_m), np.log(KNOTS_M), lost) > 0.0).any():
                return float(fine_m[unheard.argmax()])
        return 0.0


class View(NamedTuple):
    """The surfaces from one height and tilt."""

    features: Floats
    traits: list[list[float]]  # of each surface: the variance and the three odds
    variance_m2: float  # these four are over the surface below
    short_odds: float
    long_odds: float
    lost_odds: float


def view(surfaces: Surfaces, height_m: float, tilt_rad: float) -> View:
    """Linear between the knots in the height's logarithm, and quadratic in tilt."""
    knot = min(log(max(height_m / LOWEST_KNOT_M, 1.0)) / log(KNOT_RATIO), KNOTS - 1.0)
    hats = [max(1.0 - abs(knot - each), 0.0) for each in range(KNOTS)]
    features = np.array([*hats, (tilt_rad / TILT_UNIT_RAD) ** 2])
    traits = np.exp(surfaces.weights.dot(features)).reshape(SURFACES, TRAITS)
    return View(features, traits.tolist(), *np.dot(surfaces.belief, traits).tolist())


def learn(
    surfaces: Surfaces, seen: View, tick: Tick, residual_m: float, known_m2: float, trust: float
) -> Surfaces:
    """Take a tick's residual from a height with variance `known_m2`, as far as it is trusted."""
    ranges, total = tick.ranges, sum(surfaces.experience)
    echo, count = ranges.echoes > 0.0, max(ranges.echoes, 1.0)
    lost, short = (1.0 - echo) * ranges.maybe_far, residual_m < 0.0
    trust *= echo + lost
    far = exp(-abs(residual_m) / ECHO_M) / ECHO_M + _TINY
    switching = min(max(tick.step_s, ranges.interval_s) / SURFACE_S, 1.0)
    beliefs, slopes, curvatures = [], [], []
    for traits, belief, ticks in zip(seen.traits, *surfaces[2:], strict=True):
        variance_m2, short_odds, long_odds, lost_odds = traits
        spread_m2 = known_m2 + variance_m2 / count
        surprise, share = residual_m**2 / spread_m2, variance_m2 / count / spread_m2
        near = exp(-surprise / 2.0) / sqrt(2.0 * np.pi * spread_m2)
        density = near + far * (long_odds + short * (short_odds - long_odds))
        true, kinds, loss = near / density, 1.0 + short_odds + long_odds, 1.0 + lost_odds
        likelihood = (echo * density / kinds + lost * lost_odds + 1.0 - echo - lost) / loss
        beliefs.append((belief + switching * (ticks / total - belief)) * (likelihood + _TINY))
        slopes += [
            echo * true * share * (surprise - 1.0) / 2.0,
            echo * (short * (1.0 - true) - short_odds / kinds),
            echo * ((1.0 - short) * (1.0 - true) - long_odds / kinds),
            lost - (echo + lost) * lost_odds / loss,
        ]
        curvatures += [echo * true * share * share / 2.0, 0.0, 0.0, 0.0]
    evidence = sum(beliefs) + _TINY * _TINY
    beliefs = [
        old + trust * (new / evidence - old)
        for old, new in zip(surfaces.belief, beliefs, strict=True)
    ]
    taught = [trust * tick.learning * each for each in beliefs]
    # Newton's step. Counting the squared slope as curvature bounds what one reading can do.
    slope, shares = np.array(slopes), np.array(taught).repeat(TRAITS)
    reach = (seen.features + NEIGHBOUR_SHARE)[None]
    gained = (shares * (np.array(curvatures) + slope * slope / 2.0))[:, None].dot(reach)
    faded = (shares / LASTING_TICKS)[:, None].dot(reach) * (surfaces.information - 1.0)
    information = surfaces.information + gained - faded
    weights = surfaces.weights + (shares * slope)[:, None].dot(reach) / information
    experience = [old + new for old, new in zip(surfaces.experience, taught, strict=True)]
    return Surfaces(weights, information, beliefs, experience)
