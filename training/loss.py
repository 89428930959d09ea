"""What training minimises in each tick. It is traced along with the step."""

from math import log, sqrt
from typing import NamedTuple

from ssl_height_fusion.core.adaptive.hypotheses import opinion
from ssl_height_fusion.core.adaptive.kalman import (
    DELAY,
    HEIGHT,
    LAG,
    SCALE,
    WASH,
    Update,
    chance,
)
from ssl_height_fusion.core.adaptive.schedule import Causes
from ssl_height_fusion.core.adaptive.step import Outcome, State

AHEAD_S = 0.04  # an estimate serves until the next tick, so it is judged half way there
_FLOOR_M = 0.02  # no reference is better, and no user cares about less
_SIGMAS_PER_ERROR = 1.4  # as in a Laplace distribution
_BLUNDER_M, _BLUNDER_SIGMAS = 0.25, 3.0  # a little inside what counts as confidently wrong
_BLUNDER_NATS = 1.3  # with this, an explanation stays covered while it has a few per cent
_FOLLOWING_NATS, _FOLLOWING_M = 0.7, 0.2  # a wide variance is no excuse for leaving a true range
_UNPROVEN_M, _SCALE_EXCESS = 0.5, 0.02  # smaller changes are left to the filter
_SLOPE_M2PS3 = 5e-3  # lets the ground's rate reach a walking pace within seconds
_ALTITUDE, _SPEED, _EACH_HYPOTHESIS = 0.45, 0.15, 0.2  # the weights of the other terms
_CALIBRATION, _HONESTY, _NAMING = 0.08, 0.8, 0.4
_WASH, _WASH_M = 0.2, 0.3  # or the wash is used to hold the vehicle off the ground
# How much each name counts, or a brief fault would get none.
_RARITY = Causes(1.0, *[2.0] * (len(Causes._fields) - 1))._replace(pressure_step=8.0)


class Target(NamedTuple):
    """What is known of a tick. Real flights give only the first five, and the scale."""

    height_m: float
    weight: float  # of the height's error
    honest: float  # flag: the range shows the height
    judged: float  # flag: that is known
    blinded: float  # flag: the range has a lasting fault
    simulated: float  # flag
    altitude_m: float
    speed_mps: float
    cause: float  # its place in Causes
    resting: float  # flag
    scale: float  # these four are the filter's states of the same names
    wash_m: float
    lag_s: float
    delay_s: float


def _error(error: float, variance: float) -> float:
    """Minus the Laplace log likelihood, which rewards a small mean error and an honest variance."""
    typical = sqrt(variance) / _SIGMAS_PER_ERROR + _FLOOR_M
    ratio = (abs(error) + _FLOOR_M) / typical
    return min(ratio, 8.0) + 8.0 * log(max(ratio / 8.0, 1.0)) + log(typical / _FLOOR_M)


def _blunder(error: float, variance: float) -> float:
    excess = error**2 / (_BLUNDER_M**2 + _BLUNDER_SIGMAS**2 * variance)
    return _BLUNDER_NATS * log(1.0 + excess**2)


def _student(error: float, variance: float) -> float:
    return 3.0 * log(1.0 + error**2 / variance / 4.0) + log(variance) / 2.0


def _surprise(update: Update | None) -> float:
    assert update  # a trace makes every update
    return _student(update.reading.innovation_m, update.innovation_variance_m2)


def _label(probability: float, flag: float) -> float:
    return -log(1e-8 + flag * probability + (1.0 - flag) * max(1.0 - probability, 0.0))


def _choice(odds: float, change: float, off: float, telling: float) -> float:
    """Whether to make a change. A gate that is shut has no slope, so it is told the answer."""
    stake = log(max(abs(change) / telling, 1.0))
    return stake * _label(chance(odds), abs(change - off) < abs(off))


def height_loss(outcome: Outcome, target: Target) -> float:
    published = outcome.published
    error_m = published.height_m + AHEAD_S * published.height_rate_mps - target.height_m
    blunder = (target.weight > 0.0) * _blunder(error_m, published.variance_m2)
    astray = target.honest * _FOLLOWING_NATS * log(1.0 + abs(error_m) / _FOLLOWING_M)
    return target.weight * _error(error_m, published.variance_m2) + blunder + astray


def loss(state: State, outcome: Outcome, target: Target) -> float:
    published, bank = outcome.published, state.bank
    tick, schedule = outcome.context.tick, outcome.context.schedule
    total = 0.0

    # Each hypothesis answers for itself too, or the less likely one would learn nothing.
    echo = tick.ranges.echoes > 0.0
    lying = echo * target.judged * (1.0 - target.honest)
    known = target.weight > 0.0
    dues = (bank.seeing, target.weight * target.honest), (bank.blind, 4.0 * known * target.blinded)
    for gaussian, due in dues:
        own = opinion(gaussian, schedule.caution)
        error_m = own.height_m + AHEAD_S * own.height_rate_mps - target.height_m
        total += _EACH_HYPOTHESIS * due * _error(error_m, own.variance_m2)

    # The smoother and the range's likelihood take the filter's own variances at their word.
    error_m = bank.seeing.mean[HEIGHT] + AHEAD_S * published.height_rate_mps - target.height_m
    height_m2 = max(bank.seeing.covariance[HEIGHT, HEIGHT], 0.0) + (_FLOOR_M / 2.0) ** 2
    calibration = _student(error_m, height_m2) + echo * _surprise(outcome.seeing.range)
    calibration += (tick.pressure.readings > 0.0) * _surprise(outcome.seeing.pressure)
    total += _CALIBRATION * target.weight * (1.0 - lying) * calibration
    honesty = echo * target.judged * _label(outcome.seen.trust, target.honest)
    honesty += 2.0 * known * _label(chance(schedule.switching.blind_odds), target.blinded)
    unproven_m, off_m = state.doubts.unproven_m(bank.seeing), -error_m
    honesty += known * _choice(schedule.ground.undoing_odds, unproven_m, off_m, _UNPROVEN_M)

    altitude_m = published.altitude_m + AHEAD_S * published.speed_mps - target.altitude_m
    speed_mps = published.speed_mps - target.speed_mps
    others = 0.0
    for share, error, variance in (
        (_ALTITUDE, altitude_m, published.altitude_variance_m2),
        (_SPEED, speed_mps, published.speed_variance_m2ps2),
    ):
        others += share * (_error(error, variance) + 4.0 * _blunder(error, variance))
    named, rarity = (
        sum(each * (abs(target.cause - index) < 0.5) for index, each in enumerate(causes))
        for causes in (schedule.causes, _RARITY)
    )
    naming = rarity * log(sum(schedule.causes) / named)
    naming += _label(chance(schedule.ground.resting_odds), target.resting)
    mean = bank.seeing.mean
    others += _WASH * log(1.0 + abs(mean[WASH] - target.wash_m) / _WASH_M)
    timing = abs(mean[LAG] - target.lag_s)
    timing += 10.0 * (tick.accel.readings > 0.0) * abs(mean[DELAY] - target.delay_s)
    excess, off = outcome.context.scale_excess, target.scale - mean[SCALE]
    scaling = _choice(schedule.ground.rescaling_odds, excess, off, _SCALE_EXCESS)
    total += _NAMING * known * (scaling + log(1.0 + 10.0 * abs(off)))
    # On a slope the ground's rate must be free to move, which no gradient says while it is pinned.
    sloping = abs(target.cause - Causes._fields.index("slope")) < 0.5
    naming += sloping * max(log(_SLOPE_M2PS3 / schedule.noise.slope), 0.0)
    others += _NAMING * (naming + 2.0 * log(1.0 + timing))
    aside = total + 0.5 * (_HONESTY * honesty + target.simulated * others)
    return height_loss(outcome, target) + aside
