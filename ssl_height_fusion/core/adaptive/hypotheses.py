"""Two copies of the filter, with weights: the range sees the ground, or it is blind.

A blind range is stuck, covered, saturated or hearing clutter. Whether the ground or the barometer
has moved needs no third copy: each copy has both as states, and a variance that covers both.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive import kalman
from ssl_height_fusion.core.adaptive.constants import (
    AGREEING_SIGMAS,
    RESOLUTION_M,
    SHARPNESS,
    STEP_M,
)
from ssl_height_fusion.core.adaptive.doubts import Doubts
from ssl_height_fusion.core.adaptive.history import History
from ssl_height_fusion.core.adaptive.kalman import (
    DELAY,
    GROUND,
    HEIGHT,
    SLOPE,
    SPEED,
    Gaussian,
    Reading,
    Transition,
    Update,
    chance,
    sigma,
)
from ssl_height_fusion.core.adaptive.schedule import BlindSources, Caution, Schedule, Sources
from ssl_height_fusion.core.adaptive.ticks import Tick
from ssl_height_fusion.core.arrays import Floats

_SPEED, _HOLD, _TERRAIN, _DRIFT, _TRAVEL, _ANCHOR, _OUTSIDE = map(
    Sources._fields.index,
    ("speed", "hold", "terrain", "drift", "travel", "anchor", "outside"),
)
_TINY = 1e-12  # keeps a quotient finite when all of its weights are zero


class Bank(NamedTuple):
    seeing: Gaussian
    blind: Gaussian
    seeing_weight: float
    blind_weight: float

    @property
    def likelier(self) -> Gaussian:
        return self.seeing if self.seeing_weight > self.blind_weight else self.blind


class Context(NamedTuple):
    """What both hypotheses need in a tick."""

    tick: Tick
    moving: Transition
    schedule: Schedule
    range_variance_m2: float  # of one reading, from the learned likelihood
    history: History
    scale_excess: float  # of a plain regression's scale over the filter's
    starting: float  # flag: this is the first tick


class Correction(NamedTuple):
    """One hypothesis's tick, as the smoother needs it. An Update is None without a reading."""

    inherited: float  # the share of it that came from the other hypothesis
    variances: Floats  # of the process noise, by source
    pressure: Update | None
    outside: Update | None
    range: Update | None
    echo_share: float  # how far the last was an echo, and not a bound


class Published(NamedTuple):
    height_m: float
    variance_m2: float
    altitude_m: float
    altitude_variance_m2: float
    speed_mps: float
    speed_variance_m2ps2: float
    height_rate_mps: float


def correct(bank: Bank, context: Context) -> tuple[Bank, Correction, Correction]:
    """Weigh the hypotheses, let them trade state, and fuse the tick into each."""
    switching = context.schedule.switching
    blind_weight = (bank.blind_weight + chance(switching.blind_odds)) / 2.0
    seeing_weight = (bank.seeing_weight + 1.0 / (1.0 + switching.blind_odds)) / 2.0
    restored = chance(switching.restoring_odds)
    seeing, of_seeing = _fuse(bank.seeing, bank.blind, restored, context, True)
    # The further off the blind copy is, the more firmly the range must refute it before it goes.
    gap_m = bank.blind.mean.item(HEIGHT) - bank.seeing.mean.item(HEIGHT)
    renewed = chance(switching.renewing_odds) / (1.0 + blind_weight * (gap_m / STEP_M) ** 2)
    blind, of_blind = _fuse(bank.blind, bank.seeing, renewed, context, False)
    return Bank(seeing, blind, seeing_weight, blind_weight), of_seeing, of_blind


def _fuse(
    own: Gaussian, other: Gaussian, inherited: float, context: Context, seeing: bool
) -> tuple[Gaussian, Correction]:
    tick, trust, kind = context.tick, context.schedule.trust, own.mean.dtype
    state = kalman.blend(own, other, inherited)
    mean = state.mean.tolist()
    pressure_m = kalman.pressure_innovation_m(mean, tick, trust.wash_reach_m)
    variances = _process_variances(mean, pressure_m, context, seeing)
    state = Gaussian(state.mean, state.covariance + kalman.process_noise(context.moving, variances))
    by_pressure = by_outside = by_range = None
    if heard := tick.pressure.readings > 0.0:
        variance_m2 = trust.pressure_m2 + trust.pressure_ratio * tick.mapped.sigma_m**2
        row = kalman.pressure_row(mean, tick, trust.wash_reach_m, kind)
        reading = Reading(row, pressure_m, variance_m2)
        state, by_pressure = kalman.update(state, reading, heard * trust.pressure_odds)
    if heard := tick.outside.readings > 0.0:
        outside_m = kalman.outside_innovation_m(state.mean.tolist(), tick)
        reading = Reading(kalman.outside_row(tick, kind), outside_m, trust.outside_m2)
        state, by_outside = kalman.update(state, reading, heard * trust.outside_odds)
    ranges, echo_share = tick.ranges, 0.0
    if ranges.echoes + ranges.maybe_near + ranges.maybe_far + (tick.landed > 0.0):
        reading, odds, echo_share = _range_reading(state, context, seeing)
        state, by_range = kalman.update(state, reading, odds)
    return state, Correction(inherited, variances, by_pressure, by_outside, by_range, echo_share)


def _process_variances(
    mean: list[float], pressure_m: float, context: Context, seeing: bool
) -> Floats:
    tick, schedule = context.tick, context.schedule
    trust, step_s, noise = schedule.trust, tick.step_s, schedule.noise
    per_s = noise if seeing else schedule.blind_noise + noise[len(BlindSources._fields) :]
    variances = [each * step_s for each in per_s]
    if context.starting:
        pairs = zip(variances, schedule.start, strict=True)
        variances = [each + context.starting * start for each, start in pairs]
    variances[_DRIFT] += (trust.drift_jump if seeing else trust.blind_drift_jump) * pressure_m**2
    # Without an IMU, only a run of the barometer's readings shows that a manoeuvre has begun.
    run_m = context.history.pressure_run_m if seeing else context.history.blind_pressure_run_m
    unfelt = 1.0 / (1.0 + schedule.motion.imu_odds * tick.accel.live)
    manoeuvre = trust.manoeuvre_per_s3 * unfelt * run_m**2 * step_s
    variances[_SPEED] += manoeuvre
    variances[_HOLD] += manoeuvre
    if tick.outside.readings:
        variances[_OUTSIDE] += trust.outside_jump * kalman.outside_innovation_m(mean, tick) ** 2
    if seeing:
        unheard_m = tick.ranges.maybe_far * max(context.history.top_m - mean[HEIGHT], 0.0)
        jump_m2 = kalman.range_innovation_m(mean, tick) ** 2
        jump_m2 += (tick.ranges.echoes < 1.0) * unheard_m**2
        variances[_TERRAIN] += trust.terrain_jump * jump_m2
        variances[_ANCHOR] += trust.anchor_jump * jump_m2
        variances[_TRAVEL] += trust.travel_jump * jump_m2
        variances[_SPEED] += trust.speed_jump * jump_m2
    return np.array(variances)


def _range_reading(state: Gaussian, context: Context, seeing: bool) -> tuple[Reading, float, float]:
    """An echo, "too close" and "no echo" as one reading, with its odds and the echo's share."""
    tick, trust, mean = context.tick, context.schedule.trust, state.mean.tolist()
    ranges, echo = tick.ranges, tick.ranges.echoes > 0.0
    under_m, lift_m2 = (
        context.history.top_m - mean[HEIGHT],
        max(state.covariance.item(HEIGHT, HEIGHT), 0.0),
    )
    ceiling_m = (under_m + sqrt(under_m**2 + trust.ceiling_lift * lift_m2 + _TINY)) / 2.0
    floor_m = ranges.blind_m * chance(trust.floor_depth_odds) - mean[HEIGHT]
    landed = tick.landed > 0.0
    if seeing:
        echo_odds, silent = echo * trust.range_odds, 1.0 - echo
        floor_odds = silent * max(ranges.maybe_near, landed) * trust.floor_odds
        ceiling_odds = silent * ranges.maybe_far * trust.ceiling_odds
    else:
        # Until an echo has been trusted, even this copy has nothing else to go by.
        echo_odds = echo * (context.history.top_m < RESOLUTION_M) * trust.range_odds
        floor_odds = landed * trust.floor_odds
        ceiling_odds = max(echo, ranges.maybe_near + ranges.maybe_far) * trust.blind_ceiling_odds
    odds = echo_odds + floor_odds + ceiling_odds
    echo_m2 = trust.range_ratio * context.range_variance_m2 / max(ranges.echoes, 1.0)
    innovation_m = (
        echo_odds * kalman.range_innovation_m(mean, tick)
        + floor_odds * floor_m
        + ceiling_odds * ceiling_m
    )
    variance_m2 = (
        echo_odds * (echo_m2 + trust.range_m2)
        + floor_odds * trust.floor_m2
        + ceiling_odds * trust.ceiling_m2
    )
    total = odds + _TINY
    row = kalman.range_row(mean, tick, state.mean.dtype)
    reading = Reading(row, innovation_m / total, variance_m2 / total + (RESOLUTION_M / 4.0) ** 2)
    return reading, odds, echo_odds / total


def opinion(state: Gaussian, caution: Caution) -> Published:
    """What one hypothesis would publish."""
    mean, covariance = state.mean.tolist(), state.covariance
    height_m2, speed_m2ps2 = covariance.item(HEIGHT, HEIGHT), covariance.item(SPEED, SPEED)
    ground_m2 = 2.0 * covariance.item(HEIGHT, GROUND) + covariance.item(GROUND, GROUND)
    rate_mps = mean[SPEED] - mean[SLOPE]
    shift_m = (4.0 * chance(caution.shift_odds) - 2.0) * sigma(height_m2)
    late_m = mean[DELAY] * rate_mps / (1.0 + caution.delay_odds)
    height_m = mean[HEIGHT] + shift_m - late_m
    unmodelled_m2 = caution.proportional * height_m**2 + caution.timing_s2 * rate_mps**2
    unmodelled_m2 += (late_m / AGREEING_SIGMAS) ** 2
    return Published(
        height_m,
        caution.height_ratio * max(height_m2, 0.0) + caution.height_m2 + unmodelled_m2,
        height_m + mean[GROUND],
        caution.altitude_ratio * max(height_m2 + ground_m2, 0.0)
        + caution.altitude_m2
        + unmodelled_m2,
        mean[SPEED],
        caution.speed_ratio * max(speed_m2ps2, 0.0) + caution.speed_m2ps2,
        rate_mps,
    )


def publish(bank: Bank, schedule: Schedule, doubts: Doubts) -> Published:
    """The likelier hypothesis, with variances that cover the other."""
    caution = schedule.caution
    seeing, blind = opinion(bank.seeing, caution), opinion(bank.blind, caution)
    share = bank.blind_weight**SHARPNESS
    share /= share + bank.seeing_weight**SHARPNESS
    gaps = Published._make([b - a for a, b in zip(seeing, blind, strict=True)])
    both = Published._make([a + share * gap for a, gap in zip(seeing, gaps, strict=True)])
    doubt = bank.seeing_weight * bank.blind_weight
    unproven_m = doubts.unproven_m(bank.seeing) * (1.0 - share)
    unproven_m += doubts.unproven_m(bank.blind) * share
    return Published(
        both.height_m,
        both.variance_m2
        + (1.0 + caution.covering) * doubt * gaps.height_m**2
        + caution.unproven * chance(schedule.ground.undoing_odds) * unproven_m**2,
        both.altitude_m,
        both.altitude_variance_m2
        + (1.0 + caution.altitude_covering) * doubt * gaps.altitude_m**2
        + doubts.split_m**2,
        both.speed_mps,
        both.speed_variance_m2ps2 + doubt * gaps.speed_mps**2,
        both.height_rate_mps,
    )
