"""The states, the physics, and one hypothesis's Kalman step.

Training traces this file and those that use it with symbols for numbers. So a comparison is used
as 0 or 1, and an `if` may only skip work that would have no effect.
"""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.constants import SCALE_ERRORS, TAIL_FREEDOM, TICK_S, UNKNOWN_M2
from ssl_height_fusion.core.adaptive.schedule import Motion, Sources
from ssl_height_fusion.core.adaptive.ticks import Tick
from ssl_height_fusion.core.arrays import Floats

STATES = 17
(
    HEIGHT,  # m above the surface below
    SPEED,  # m/s
    TRAIL,  # m/s: the speed as a lagging barometer has it
    SWAY,  # m from the height that the controller holds
    GROUND,  # m above the first surface seen
    SLOPE,  # m/s at which the ground rises
    OFFSET,  # m from the height to the barometer's reading: its own drift, and the ground
    WARMING,  # m/s of steady drift
    GUST,  # m of barometer error that fades
    WASH,  # m of barometer error on the ground, from the propellers
    ACCEL_BIAS,  # m/s²
    ORIGIN,  # m from the altitude to the outside altitude's reading
    SCALE,  # how much further than the altitude the barometer moves, as a share
    TILT_GAIN,  # m of barometer error for each rad
    LAG,  # s that the barometer is behind
    DELAY,  # s that the range is behind
    MAPPING_GAIN,  # the share of the kNN's excess that new readings bear out
) = range(STATES)
OF_THE_VEHICLE = slice(SCALE, STATES)  # these hold from one flight to the next


def _directions(**moves: dict[int, float]) -> Floats:
    rows = [moves.get(source, {}) for source in Sources._fields]
    return np.array([[row.get(state, 0.0) for state in range(STATES)] for row in rows])


# What each source of noise moves: at once, and for each second of the tick.
_AT_ONCE = _directions(
    speed={SPEED: 1.0},
    terrain={HEIGHT: -1.0, GROUND: 1.0, OFFSET: 1.0},
    slope={SLOPE: 1.0},
    drift={OFFSET: 1.0},
    warming={WARMING: 1.0},
    wash={WASH: 1.0},
    travel={HEIGHT: 1.0, SWAY: 1.0},
    hold={SWAY: 1.0},
    anchor={HEIGHT: 1.0, OFFSET: -1.0},
    gust={GUST: 1.0},
    accel_bias={ACCEL_BIAS: 1.0},
    scale={SCALE: 1.0},
    tilt={TILT_GAIN: 1.0},
    lag={LAG: 1.0},
    delay={DELAY: 1.0},
    mapping={MAPPING_GAIN: 1.0},
    outside={ORIGIN: 1.0},
)
_OVER_THE_TICK = _directions(speed={HEIGHT: 0.5, SWAY: 0.5})
_IDENTITY = np.eye(STATES)
_DRIVERS = SPEED, SWAY, ACCEL_BIAS
_MOVED = {  # the columns that `transition` sets in each row, in its order
    HEIGHT: (*_DRIVERS, SLOPE),
    SWAY: _DRIVERS,
    SPEED: _DRIVERS,
    TRAIL: (*_DRIVERS, TRAIL),
    GROUND: (SLOPE,),
    OFFSET: (SLOPE, WARMING),
    **{state: (state,) for state in (SLOPE, WARMING, GUST)},
}
_MOVED_FLAT = np.array([row * STATES + column for row in _MOVED for column in _MOVED[row]])
_INDEX = np.arange(STATES * STATES).reshape(STATES, STATES)
UPPER = np.minimum(_INDEX, _INDEX.T)  # taking these cells makes a matrix symmetric


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats

    @staticmethod
    def unknown() -> "Gaussian":
        """Before any reading. The schedule adds the other variances in the first tick."""
        covariance = np.zeros((STATES, STATES))
        covariance[OFFSET, OFFSET] = covariance[ORIGIN, ORIGIN] = UNKNOWN_M2
        return Gaussian(np.zeros(STATES), covariance)


class Transition(NamedTuple):
    """The next state is `matrix` times this one plus `push`, plus noise along `directions`."""

    matrix: Floats
    push: Floats
    directions: Floats


class Reading(NamedTuple):
    """A measurement, linearised about a mean."""

    row: Floats
    innovation_m: float
    variance_m2: float


class Update(NamedTuple):
    """What became of a Reading."""

    before: Gaussian
    reading: Reading
    belief: float  # the chance that it was true
    innovation_variance_m2: float


def chance(odds: float) -> float:
    return odds / (1.0 + odds)


def transition(motion: Motion, tick: Tick, lag_s: float, kind: np.dtype) -> Transition:
    """A damped spring that the accelerometer may drive. The trapezoid rule keeps it stable."""
    step_s, half_s = tick.step_s, tick.step_s / 2.0
    spring = motion.stiffness_per_s2 * half_s * half_s
    inertia = 1.0 + motion.damping_per_s * step_s + spring
    kept, pulled = (1.0 - spring) / inertia, -motion.stiffness_per_s2 * step_s / inertia
    driven_s = chance(motion.imu_odds) * tick.accel.live * step_s / inertia
    by_speed, by_sway, by_bias = half_s * (1.0 + kept), half_s * pulled, -half_s * driven_s
    settled = 1.0 / (1.0 + motion.settling_per_s * step_s)
    caught = step_s / (step_s + max(lag_s, TICK_S / 10.0))
    matrix = _IDENTITY.astype(kind)
    matrix.flat[_MOVED_FLAT] = (
        *(by_speed, by_sway, by_bias, -step_s),
        *(by_speed * settled, (1.0 + by_sway) * settled, by_bias * settled),
        *(kept, pulled, -driven_s),
        *(caught * kept, caught * pulled, -caught * driven_s, 1.0 - caught),
        *(step_s, step_s, step_s),
        1.0 / (1.0 + motion.levelling_per_s * step_s),
        1.0 / (1.0 + motion.cooling_per_s * step_s),
        1.0 / (1.0 + motion.calming_per_s * step_s),
    )
    push = matrix[:, ACCEL_BIAS] * -tick.accel.mean
    push[ACCEL_BIAS] = 0.0
    return Transition(matrix, push, _AT_ONCE + _OVER_THE_TICK * step_s)


def predict(state: Gaussian, moving: Transition) -> Gaussian:
    matrix = moving.matrix
    covariance = matrix.dot(state.covariance).dot(matrix.T).take(UPPER)
    return Gaussian(matrix.dot(state.mean) + moving.push, covariance)


def process_noise(moving: Transition, variances: Floats) -> Floats:
    return np.asarray((moving.directions.T * variances).dot(moving.directions))


def scale_error(mean: list[float]) -> float:
    return min(max(mean[SCALE], SCALE_ERRORS[0]), SCALE_ERRORS[1])


def range_innovation_m(mean: list[float], tick: Tick) -> float:
    late_s = tick.ranges.age_s + mean[DELAY]
    expected_m = mean[HEIGHT] - late_s * (mean[SPEED] - mean[SLOPE])
    return (tick.ranges.echoes > 0.0) * (tick.ranges.height_m - expected_m)


def range_row(mean: list[float], tick: Tick, kind: np.dtype) -> Floats:
    """Without an echo this is the height itself, for a reading that only bounds it."""
    echo, row = tick.ranges.echoes > 0.0, np.zeros(STATES, kind)
    late_s = echo * (tick.ranges.age_s + mean[DELAY])
    row[HEIGHT], row[SPEED], row[SLOPE] = 1.0, -late_s, late_s
    row[DELAY] = echo * (mean[SLOPE] - mean[SPEED])
    return row


def _nearness(mean: list[float], wash_reach_m: float) -> float:
    return exp(-max(mean[HEIGHT], 0.0) / wash_reach_m)


def pressure_innovation_m(mean: list[float], tick: Tick, wash_reach_m: float) -> float:
    expected_m = (
        mean[HEIGHT]
        + mean[OFFSET]
        + mean[GUST]
        + scale_error(mean) * (mean[HEIGHT] + mean[GROUND])
        - tick.pressure.age_s * mean[SPEED]
        - mean[LAG] * mean[TRAIL]
        + mean[WASH] * _nearness(mean, wash_reach_m)
        + mean[TILT_GAIN] * tick.tilt_rad
        + mean[MAPPING_GAIN] * tick.mapped.excess_m
    )
    return (tick.pressure.readings > 0.0) * (tick.pressure.mean - expected_m)


def pressure_row(mean: list[float], tick: Tick, wash_reach_m: float, kind: np.dtype) -> Floats:
    row, scale = np.zeros(STATES, kind), scale_error(mean)
    row[OFFSET] = row[GUST] = 1.0
    row[HEIGHT], row[GROUND], row[SCALE] = 1.0 + scale, scale, mean[HEIGHT] + mean[GROUND]
    row[SPEED], row[TRAIL], row[LAG] = -tick.pressure.age_s, -mean[LAG], -mean[TRAIL]
    row[WASH], row[TILT_GAIN] = _nearness(mean, wash_reach_m), tick.tilt_rad
    row[MAPPING_GAIN] = tick.mapped.excess_m
    return row


def outside_innovation_m(mean: list[float], tick: Tick) -> float:
    expected_m = mean[HEIGHT] + mean[GROUND] + mean[ORIGIN] - tick.outside.age_s * mean[SPEED]
    return (tick.outside.readings > 0.0) * (tick.outside.mean - expected_m)


def outside_row(tick: Tick, kind: np.dtype) -> Floats:
    row = np.zeros(STATES, kind)
    row[HEIGHT] = row[GROUND] = row[ORIGIN] = 1.0
    row[SPEED] = -tick.outside.age_s
    return row


def update(state: Gaussian, reading: Reading, odds: float) -> tuple[Gaussian, Update]:
    """Fuse a reading that may be false: the mean and covariance of both cases together."""
    cross = state.covariance.dot(reading.row)
    spread_m2 = max(reading.row.dot(cross).item(), 0.0) + reading.variance_m2
    surprise = reading.innovation_m * reading.innovation_m / spread_m2
    tail = 1.0 + surprise / TAIL_FREEDOM
    belief = odds / (odds + tail * tail)
    mean = state.mean + cross * (belief * reading.innovation_m / spread_m2)
    shrink = belief * (1.0 - (1.0 - belief) * surprise) / spread_m2
    covariance = state.covariance - cross[:, None].dot(cross[None] * shrink)
    return Gaussian(mean, covariance), Update(state, reading, belief, spread_m2)


def blend(own: Gaussian, other: Gaussian, share: float) -> Gaussian:
    """The one Gaussian with the mean and covariance of `own` with a share of `other` in it."""
    gap = other.mean - own.mean
    moved = gap * share
    covariance = own.covariance + (other.covariance - own.covariance) * share
    return Gaussian(own.mean + moved, covariance + moved[:, None].dot((gap - moved)[None]))


def sigma(variance: float) -> float:
    """Rounding may leave a variance just under zero."""
    return sqrt(max(variance, 0.0) + 1e-9)
