"""Exact inference on a chain: the Kalman filter forwards, and Bryson and Frazier's pass back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.analysis.smoothing.chain import TRUTH, Link
from ssl_height_fusion.core.adaptive import kalman
from ssl_height_fusion.core.adaptive.kalman import STATES, Gaussian
from ssl_height_fusion.core.arrays import Floats


class Solution(NamedTuple):
    means: Floats  # ticks by states
    covariances: Floats
    log_z: float  # the log likelihood of all readings
    by_source: Floats  # its slope, for the logarithm of each source's variance
    by_kind: Floats  # and for that of each kind of reading


class _Fused(NamedTuple):
    kind: int
    row: Floats
    gain: Floats
    innovation_m: float
    spread_m2: float
    variance_m2: float


def solve(chain: Sequence[Link]) -> Solution:
    means, covariances = np.empty((len(chain), STATES)), np.empty((len(chain), STATES, STATES))
    state, fused, log_z = Gaussian.unknown(), [list[_Fused]() for _ in chain], 0.0
    for at, link in enumerate(chain):
        mean, covariance = kalman.predict(state, link.moving)
        covariance += kalman.process_noise(link.moving, link.variances)
        if link.starting:
            covariance += Gaussian.unknown().covariance
        means[at], covariances[at] = mean, covariance
        for kind, row, value_m, variance_m2 in link.factors:
            cross = covariance.dot(row)
            spread_m2 = max(cross.dot(row).item(), 0.0) + variance_m2
            gain, innovation_m = cross / spread_m2, value_m - row.dot(mean).item()
            mean, covariance = (
                mean + gain * innovation_m,
                covariance - gain[:, None].dot(cross[None]),
            )
            log_z -= (innovation_m**2 / spread_m2 + math.log(math.tau * spread_m2)) / 2.0
            fused[at].append(_Fused(kind, row, gain, innovation_m, spread_m2, variance_m2))
        state = Gaussian(mean, covariance)

    # What all later readings say of the state: their log likelihood's slope and curvature.
    slope, curvature = np.zeros(STATES), np.zeros((STATES, STATES))
    by_source, by_kind = np.zeros(len(chain[0].variances)), np.zeros(TRUTH + 1)
    for at in reversed(range(len(chain))):
        for kind, row, gain, innovation_m, spread_m2, variance_m2 in reversed(fused[at]):
            bent = curvature.dot(gain)
            pull = innovation_m / spread_m2 - gain.dot(slope).item()
            stiffness = 1.0 / spread_m2 + gain.dot(bent).item()
            by_kind[kind] += variance_m2 * (pull * pull - stiffness) / 2.0
            change = row[:, None].dot((row * (stiffness / 2.0) - bent)[None])
            slope, curvature = slope + row * pull, curvature + change + change.T
        (matrix, _, directions), covariance = chain[at].moving, covariances[at]
        energies = directions.dot(slope) ** 2 - (directions.dot(curvature) * directions).sum(axis=1)
        by_source += chain[at].variances * energies
        means[at] += covariance.dot(slope)
        covariance -= covariance.dot(curvature).dot(covariance)
        slope, curvature = slope.dot(matrix), matrix.T.dot(curvature).dot(matrix)
    return Solution(means, covariances, log_z, by_source / 2.0, by_kind)
