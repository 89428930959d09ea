"""The Kalman filter's arithmetic."""

import math
from functools import cache

import numpy as np

from ssl_height_fusion.core.adaptive import dynamics
from ssl_height_fusion.core.adaptive.dynamics import (
    CRUISE,
    HEIGHT,
    IMU_BIAS,
    IMU_LEAD,
    MAX_TICKS,
    OFFSET,
    SEES_PRESSURE,
    SEES_RANGE,
    SEES_SPEED,
    STATES,
    TICK_S,
    Floats,
    Noise,
    summing,
)

_AGITATION_GAIN = 0.02
_AGITATION_S = 2.5
_UNSEEN_ACCELERATION_MPS2 = 0.6
_MAX_SPEED_MPS = 50.0
_STEPS_PER_SYMMETRY = 64

_READ = np.array(
    [SEES_RANGE, SEES_SPEED, SEES_PRESSURE]
    + [summing(state) for state in (HEIGHT, CRUISE, OFFSET, IMU_BIAS, IMU_LEAD)]
)
_READ_RIGHT = np.zeros((STATES + 1, 3))
_READ_RIGHT[:STATES, :2], _READ_RIGHT[STATES, 2] = _READ[:2].T, 1.0


@cache
def _matrices(ticks: int) -> tuple[Floats, Floats, Floats]:
    transition, covariances = dynamics.discretised(ticks)
    right = np.eye(STATES + 1)
    right[:STATES, :STATES] = transition.T
    padded = np.pad(covariances, ((0, 0), (0, 0), (0, 1)))
    return transition, right, padded.reshape(len(padded), -1)


@cache
def _row(sensor: str, lateness_ms: int) -> Floats:
    """What a sensor saw a moment before the filter's time."""
    now = SEES_RANGE if sensor == "range" else SEES_PRESSURE
    return now - SEES_SPEED * (lateness_ms / 1000)


class Filter:
    """The mean and covariance of the states. After changing them, `settle` refreshes the floats.

    The mean is the last column of the covariance's array, which halves the calls into numpy.
    """

    def __init__(self, noise: Noise) -> None:
        self.noise = noise
        self.time_s = math.nan
        self.accel_mps2 = 0.0
        self._agitation = 1.0
        self._steps = 0
        self._both = np.zeros((STATES, STATES + 1))
        self._both[:, :STATES] = np.diag(dynamics.prior_variances(noise))
        self.settle()

    def settle(self) -> None:
        """Copy out what is needed between steps."""
        (
            (self.variance_m2, self._shared_m2ps, self.height_m),
            (_, self.speed_variance_m2ps2, self.speed_mps),
            (_, _, self.pressure_m),
            (_, _, self.level_m),
            (_, _, self._cruise_mps),
            (_, _, self.offset_m),
            (_, _, self.imu_bias_mps2),
            (_, _, self.imu_lead_s),
        ) = _READ.dot(self._both).dot(_READ_RIGHT).tolist()

    def predicted(self, time_s: float) -> tuple[float, float]:
        """The height and its variance at a time near the filter's."""
        ahead_s = time_s - self.time_s
        spread_m2ps = 2.0 * self._shared_m2ps + ahead_s * self.speed_variance_m2ps2
        rough_m2 = self.noise.roughness_m**2 * min(abs(ahead_s) * 6.0, 2.0)
        unseen_m = _UNSEEN_ACCELERATION_MPS2 * ahead_s * ahead_s
        return (
            self.height_m + ahead_s * self.speed_mps,
            self.variance_m2 + ahead_s * spread_m2ps + rough_m2 + unseen_m * unseen_m,
        )

    def advance(self, time_s: float) -> None:
        """Predict up to the tick nearest this time."""
        if self.time_s != self.time_s:
            self.time_s = time_s
        gap_s = time_s - self.time_s
        if gap_s > MAX_TICKS * TICK_S:
            unseen_s = min(gap_s - MAX_TICKS * TICK_S, 1e4)
            self.shift(summing(HEIGHT), 0.0, min(unseen_s, 30.0) ** 2)
            self.shift(summing(OFFSET), 0.0, self.noise.drift_m_per_root_s**2 * unseen_s)
            ticks, self.time_s = MAX_TICKS, time_s
        elif (ticks := round(gap_s / TICK_S)) > 0:
            self.time_s += ticks * TICK_S
        else:
            return
        transition, right, covariances = _matrices(ticks)
        cruise_mps = min(abs(self._cruise_mps), _MAX_SPEED_MPS)
        variances = dynamics.driving_variances(
            self.noise, self.height_m, cruise_mps, self.accel_mps2, self._agitation
        )
        both = self._both = transition.dot(self._both).dot(right)
        both += np.array(variances).dot(covariances).reshape(both.shape)
        self._agitation += (1.0 - self._agitation) * ticks * TICK_S / _AGITATION_S
        self._steps += 1
        if self._steps % _STEPS_PER_SYMMETRY == 0:
            both[:, :STATES] = (both[:, :STATES] + both[:, :STATES].T) / 2.0

    def row(self, sensor: str, time_s: float) -> tuple[Floats, float]:
        """The row for a range or pressure taken at this time, and the variance that its age adds."""
        late_s = min(self.time_s - time_s, 2.0)
        return _row(sensor, round(late_s * 1000)), (_UNSEEN_ACCELERATION_MPS2 * late_s**2) ** 2

    def observe(
        self, row: Floats, value: float, variance: float, limit: float = math.inf
    ) -> tuple[float, float]:
        """Fuse a reading; return its innovation, in sigmas and as is. Past `limit` it pulls less."""
        shared = row.dot(self._both)
        variance += float(shared[:STATES].dot(row))
        miss = shared[STATES] = shared.item(STATES) - value
        sigmas = -miss / math.sqrt(variance)
        if abs(sigmas) > limit:
            variance *= (sigmas / limit) ** 2
        self._both -= (shared[:STATES, None] / variance).dot(shared[None])
        return sigmas, -miss

    def agitate(self, sigmas: float) -> None:
        """Expect livelier motion after surprises, and calmer motion after none."""
        factor = 1.0 + _AGITATION_GAIN * (min(sigmas * sigmas, 25.0) - 1.0)
        self._agitation = min(max(self._agitation * factor, 0.5), 300.0)

    def shift(self, direction: Floats, amount: float, variance: float = 0.0) -> None:
        """Move the states along a direction, by an amount that may itself be uncertain."""
        self._both += np.outer(direction, np.append(variance * direction, amount))
