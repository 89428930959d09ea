"""The Kalman filter's arithmetic."""

import math
from functools import cache

import numpy as np
from scipy.linalg.blas import ddot, dgemv, dger

from ssl_height_fusion.core.adaptive import dynamics
from ssl_height_fusion.core.adaptive.dynamics import (
    CRUISE,
    HEIGHT,
    IMU_ERROR,
    MAX_TICKS,
    OFFSET,
    ROUGHNESS,
    ROUGHNESS_S,
    SEES_PRESSURE,
    SEES_RANGE,
    SEES_SPEED,
    STATES,
    SWAY_SPEED,
    TICK_S,
    Floats,
    Noise,
    summing,
)

UNSEEN_ACCELERATION_MPS2 = 0.5
_AGITATION_GAIN, _AGITATION_S = 0.02, 2.5
_LEAN_MEMORY, _LEAN_SIGMAS, _ALARM_S = 0.75, 3.0, 0.7
_UNAIDED_LEAN_SIGMAS = 1.5  # with no range to correct it, a late start costs more
_LEAN_GAIN = math.sqrt(1.0 - _LEAN_MEMORY**2)
_ALARM_PER_M2PS2 = 30.0
_STEPS_PER_UPKEEP = 64


def padded(row: Floats) -> Floats:
    """A row over the states, in the form that `Filter.observe` takes."""
    return np.append(row, 0.0)


_READ = np.array([padded(SEES_RANGE), padded(SEES_SPEED), np.eye(STATES + 1)[STATES]])


@cache
def _matrices(ticks: int) -> tuple[Floats, Floats, Floats, float]:
    transition, covariances = dynamics.discretised(ticks)
    left = np.eye(STATES + 1)
    left[:STATES, :STATES] = transition
    added = np.pad(covariances, ((0, 0), (0, 1), (0, 1))).reshape(len(covariances), -1)
    return left, left.T.copy(), added.T, math.exp(-ticks * TICK_S / _ALARM_S)


@cache
def _rows(late_ms: int) -> tuple[Floats, Floats, float]:
    late_s = late_ms / 1000
    moved = SEES_SPEED * late_s
    unseen_m = UNSEEN_ACCELERATION_MPS2 * late_s**2
    return padded(SEES_RANGE - moved), padded(SEES_PRESSURE - moved), unseen_m**2


class Filter:
    """The mean and covariance of the states. After changing them, `settle` refreshes the floats.

    The mean borders the covariance in one symmetric array, so one call into BLAS updates both.
    """

    def __init__(self, noise: Noise) -> None:
        self.noise = noise
        self.time_s = math.nan
        self.accel_mps2 = self.lean_sigmas = self._alarm = 0.0
        self._agitation = 1.0
        self._steps = 0
        self._both = np.diag(padded(dynamics.prior_variances(noise)))
        self.settle()

    def settle(self) -> None:
        """Copy out what is needed between steps."""
        with_height, with_speed, mean = _READ.dot(self._both).tolist()
        self.mean: list[float] = mean
        self.height_m: float = with_height[STATES]
        self.speed_mps: float = with_speed[STATES]
        self.variance_m2: float = with_height[HEIGHT] + with_height[ROUGHNESS]
        self.speed_variance_m2ps2: float = with_speed[CRUISE] + with_speed[SWAY_SPEED]
        shared_m2ps = with_speed[HEIGHT] + with_speed[ROUGHNESS]
        roughness_m = self.noise.roughness_m
        self.growth_m2ps: float = (
            2.0 * abs(shared_m2ps) + 2.0 * roughness_m * roughness_m / ROUGHNESS_S
        )

    def predicted(self, time_s: float) -> tuple[float, float]:
        """The height and its variance at a time near the filter's."""
        ahead_s = time_s - self.time_s
        apart_s = abs(ahead_s)
        return (
            self.height_m + ahead_s * self.speed_mps,
            self.variance_m2 + apart_s * (self.growth_m2ps + apart_s * self.speed_variance_m2ps2),
        )

    def advance(self, time_s: float) -> None:
        """Predict up to the tick nearest this time."""
        gap_s = time_s - self.time_s
        if TICK_S / 2 < gap_s <= MAX_TICKS * TICK_S:
            ticks = int(gap_s / TICK_S + 0.5)
            self.time_s += ticks * TICK_S
        elif gap_s > MAX_TICKS * TICK_S:
            unseen_s = min(gap_s - MAX_TICKS * TICK_S, 1e4)
            self.shift(summing(HEIGHT), 0.0, min(unseen_s, 30.0) ** 2)
            self.shift(summing(OFFSET), 0.0, self.noise.drift_m_per_root_s**2 * unseen_s)
            ticks, self.time_s = MAX_TICKS, time_s
        else:
            self.time_s = time_s if gap_s != gap_s else self.time_s
            return
        left, right, covariances, calming = _matrices(ticks)
        variances = dynamics.driving_variances(
            self.noise,
            self.height_m,
            self.mean[CRUISE],
            self.accel_mps2,
            self._agitation,
            self._alarm,
        )
        both = self._both = left.dot(self._both).dot(right)
        dgemv(1.0, covariances, variances, 1.0, both.ravel(), 0, 1, 0, 1, 0, True)  # in place
        self._agitation += (1.0 - self._agitation) * ticks * TICK_S / _AGITATION_S
        self._alarm *= calming
        self._steps += 1
        if self._steps % _STEPS_PER_UPKEEP == 0:  # or rounding errors would pile up
            self._both = (both + both.T) / 2.0
            self._both[STATES, STATES] = 0.0

    def rows(self, time_s: float) -> tuple[Floats, Floats, float]:
        """What a range and a pressure taken at this time see, and the variance their age adds."""
        late_s = self.time_s - time_s
        return _rows(int(late_s * 1000.0) if abs(late_s) < 2.0 else 2000)

    def observe(
        self, row: Floats, value: float, variance: float, limit: float = math.inf
    ) -> tuple[float, float]:
        """Fuse a reading; return its innovation and variance. Past `limit` sigmas it pulls less."""
        shared = row.dot(self._both)
        variance += abs(ddot(shared, row))
        miss = value - shared.item(STATES)
        shared[STATES] = -miss
        doubted = miss * miss / (limit * limit)
        gain = -1.0 / (doubted if doubted > variance else variance)
        dger(gain, shared, shared, 1, 1, self._both.T, True, True, True)  # in place
        return miss, variance

    def agitate(self, miss: float, variance: float, unaided: bool = False) -> None:
        """Expect livelier motion after surprises, and calmer motion after none."""
        sigmas = miss / math.sqrt(variance)
        if abs(sigmas) > 4.0:
            sigmas = math.copysign(4.0, sigmas)
        agitation = self._agitation * (1.0 + _AGITATION_GAIN * (sigmas * sigmas - 1.0))
        if 0.5 < agitation < 300.0:
            self._agitation = agitation
        lean_sigmas = self.lean_sigmas = _LEAN_MEMORY * self.lean_sigmas + _LEAN_GAIN * sigmas
        excess = abs(lean_sigmas) - (_UNAIDED_LEAN_SIGMAS if unaided else _LEAN_SIGMAS)
        if excess > 0.0:
            self._alarm += excess

    def loosen(self, height_m: float, speed_mps: float) -> None:
        """Admit that the motion was misjudged by about this much, whatever the IMU said."""
        self.shift(summing(HEIGHT), 0.0, height_m**2)
        self.shift(summing(CRUISE) - summing(IMU_ERROR), 0.0, min(speed_mps**2, 25.0))
        self._alarm = min(self._alarm + _ALARM_PER_M2PS2 * speed_mps**2, 300.0)

    def shift(self, direction: Floats, amount: float, variance: float = 0.0) -> None:
        """Move the states along a direction, by an amount that may itself be uncertain."""
        self._both[:STATES, :STATES] += variance * direction[:, None] * direction
        self._both[STATES, :STATES] += amount * direction
        self._both[:STATES, STATES] = self._both[STATES, :STATES]
