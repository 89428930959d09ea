"""Sodhi's LEO: learns a factor graph's noises without differentiating its solver.

Truth covers the height only, so the other states are integrated out on both sides. The loss is
log Z(free) - log Z(height clamped to the truth), and its slope the difference of two energies'.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from ssl_height_fusion.analysis.smoothing.chain import PRESSURE, RANGE, TRUTH, Link
from ssl_height_fusion.analysis.smoothing.solver import solve
from ssl_height_fusion.core.adaptive.constants import TUNING_LIMIT, TYPICAL_NOISE
from ssl_height_fusion.core.adaptive.schedule import Sources
from ssl_height_fusion.core.arrays import Floats

# Which entry of `model_noise` goes with each kind of reading, and with each source of noise.
_KINDS = {0: RANGE, 2: PRESSURE}
_SOURCES = {
    entry: Sources._fields.index(name)
    for entry, name in {4: "gust", 5: "drift", 7: "speed", 8: "hold", 10: "accel_bias"}.items()
}
ENTRIES = [*_KINDS, *_SOURCES]
_PRIOR_NATS = 30.0  # for a change of one in a log variance: clamps come in runs that share errors
_MOST_SOLVES = 8


def loss(chain: Sequence[Link], log_ratios: Floats, surrogate: bool) -> tuple[float, Floats]:
    """The loss and its slope, with each of the ENTRIES' variances scaled by exp(its log ratio).

    The surrogate is the other approach in Sodhi's paper: how unlikely the sensors are, given truth.
    """
    of_kind, of_source = np.ones(TRUTH + 1), np.ones(len(Sources._fields))
    kinds, sources = list(_KINDS.values()), list(_SOURCES.values())
    of_kind[kinds], of_source[sources] = np.split(np.exp(log_ratios), [len(kinds)])

    def scaled(link: Link, clamped: bool) -> Link:
        factors = [
            each._replace(variance_m2=each.variance_m2 * of_kind[each.kind])
            for each in link.factors
            if clamped or each.kind != TRUTH
        ]
        return link._replace(variances=link.variances * of_source, factors=factors)

    total, slope = 0.0, np.zeros(len(ENTRIES))
    for sign, clamped in [(-1.0, True)] + [(1.0, False)] * (not surrogate):
        solution = solve([scaled(link, clamped) for link in chain])
        total += sign * solution.log_z
        slope += sign * np.append(solution.by_kind[kinds], solution.by_source[sources])
    return total, slope


def model_noise(chain: Sequence[Link], surrogate: bool) -> tuple[float, ...]:
    """The parameter that makes this chain's truth likeliest."""

    def with_prior(log_ratios: Floats) -> tuple[float, Floats]:
        total, slope = loss(chain, log_ratios, surrogate)
        pull = _PRIOR_NATS * log_ratios
        return total + pull.dot(log_ratios) / 2.0, slope + pull

    limit, start = 2.0 * np.log(TUNING_LIMIT), np.zeros(len(ENTRIES))
    options = {"maxfun": _MOST_SOLVES, "ftol": 1e-4}
    best = minimize(
        with_prior, start, jac=True, bounds=[(-limit, limit)] * len(start), options=options
    )
    sigmas = np.zeros(len(TYPICAL_NOISE))
    sigmas[ENTRIES] = np.take(TYPICAL_NOISE, ENTRIES) * np.exp(best.x / 2.0)
    return tuple(float(f"{sigma:.3g}") for sigma in sigmas)
