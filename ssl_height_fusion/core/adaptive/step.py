"""One tick of the adaptive method, the same in flight and in training."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ssl_height_fusion.core.adaptive import history as histories
from ssl_height_fusion.core.adaptive import hypotheses, kalman, surfaces
from ssl_height_fusion.core.adaptive.constants import AIRBORNE_M, LONG_AGO_S, WARM_TICKS
from ssl_height_fusion.core.adaptive.doubts import Doubts
from ssl_height_fusion.core.adaptive.history import History, Seen
from ssl_height_fusion.core.adaptive.hypotheses import Bank, Context, Correction, Published
from ssl_height_fusion.core.adaptive.kalman import (
    ACCEL_BIAS,
    GROUND,
    GUST,
    HEIGHT,
    LAG,
    OFFSET,
    SCALE,
    SPEED,
    WARMING,
    WASH,
    Gaussian,
    sigma,
)
from ssl_height_fusion.core.adaptive.schedule import Motion, Schedule
from ssl_height_fusion.core.adaptive.surfaces import SURFACES, Surfaces, View
from ssl_height_fusion.core.adaptive.ticks import Tick


class State(NamedTuple):
    bank: Bank
    motion: Motion
    wash_reach_m: float
    doubts: Doubts
    starting: float  # flag
    history: History
    surfaces: Surfaces

    @staticmethod
    def cold() -> "State":
        bank = Bank(Gaussian.unknown(), Gaussian.unknown(), 1.0, 0.0)
        still = Motion._make([0.0] * len(Motion._fields))
        return State(bank, still, AIRBORNE_M, Doubts(), 1.0, History.empty(), Surfaces.untaught())

    def memory(self) -> "Memory":
        likelier, history = self.bank.likelier, self.history
        habits = min(history.lasting_ticks, WARM_TICKS), *history.lasting.tolist()
        return Memory(likelier.mean[kalman.OF_THE_VEHICLE].tolist(), habits, self.surfaces.values())


class Memory(NamedTuple):
    """What holds for a vehicle's next flight, beside the kNN's pairs."""

    calibration: Sequence[float]  # the states of the vehicle
    habits: Sequence[float]  # how many ticks the probes' lasting means rest on, and those means
    surfaces: Sequence[float]

    def start(self, surface_count: int = SURFACES) -> State:
        state = State.cold()
        for gaussian in (state.bank.seeing, state.bank.blind):
            gaussian.mean[kalman.OF_THE_VEHICLE] = self.calibration
        ticks, *lasting = self.habits
        state.history.lasting[: len(lasting)] = lasting
        return state._replace(
            history=state.history._replace(lasting_ticks=min(max(ticks, 0.0), WARM_TICKS)),
            surfaces=Surfaces.from_values(self.surfaces, surface_count),
        )


class Outcome(NamedTuple):
    published: Published
    context: Context
    seeing: Correction
    blind: Correction
    seen: Seen


def step(
    state: State, tick: Tick, network: Callable[[list[float]], Schedule]
) -> tuple[State, Outcome]:
    """Predict, ask the network how far to trust what, correct, and learn."""
    old, history = state.bank, state.history
    moving = kalman.transition(state.motion, tick, old.seeing.mean.item(LAG), old.seeing.mean.dtype)
    state.doubts.revise(moving)
    bank = Bank(kalman.predict(old.seeing, moving), kalman.predict(old.blind, moving), *old[2:])
    view = surfaces.view(state.surfaces, bank.seeing.mean.item(HEIGHT), tick.tilt_rad)
    excess = history.regression.excess(1.0 + kalman.scale_error(bank.seeing.mean.tolist()))

    schedule = network(_inputs(state, bank, tick, view, excess))

    context = Context(tick, moving, schedule, view.variance_m2, history, excess, state.starting)
    bank, seeing, blind = hypotheses.correct(bank, context)
    doubts = state.doubts.extend(
        old.seeing, bank.seeing, schedule.ground, history, tick.step_s, excess
    )
    seen, learned = _seen(bank, tick, seeing, blind), state.surfaces
    if update := seeing.range:
        known_m2 = update.innovation_variance_m2 - update.reading.variance_m2
        learned = surfaces.learn(
            learned, view, tick, seen.range_innovation_m, known_m2, bank.seeing_weight
        )
    history = histories.extend(history, tick, seen)
    published = hypotheses.publish(bank, schedule, doubts)
    reach_m = schedule.trust.wash_reach_m
    state = State(bank, schedule.motion, reach_m, doubts, 0.0, history, learned)
    return state, Outcome(published, context, seeing, blind, seen)


def _seen(bank: Bank, tick: Tick, seeing: Correction, blind: Correction) -> Seen:
    mean, echo = bank.seeing.mean.tolist(), tick.ranges.echoes > 0.0
    range_m, pressure_m, outside_m = (
        each.reading.innovation_m if each else 0.0
        for each in (seeing.range, seeing.pressure, seeing.outside)
    )
    excess_m, blind_excess_m = (
        each.reading.innovation_m + each.before.mean.item(GUST) if each else 0.0
        for each in (seeing.pressure, blind.pressure)
    )
    belief = echo * seeing.range.belief if seeing.range else 0.0
    height_m = mean[HEIGHT] + belief * (tick.ranges.height_m - mean[HEIGHT])
    scale, trust = 1.0 + kalman.scale_error(mean), belief * bank.seeing_weight
    innovations_m = echo * range_m, pressure_m, outside_m, excess_m, blind_excess_m
    behind_m = mean[LAG] * mean[kalman.TRAIL]
    return Seen(height_m, mean[GROUND], scale, behind_m, *innovations_m, belief, trust)


def _inputs(state: State, bank: Bank, tick: Tick, view: View, excess: float) -> list[float]:
    """All that the network is shown. It scales each input itself, so units don't matter.

    The weights are trained for these inputs in this order: after any change, `make train`.
    """
    history, ranges, pressure, accel = state.history, tick.ranges, tick.pressure, tick.accel
    echo, felt, outside = ranges.echoes > 0.0, accel.live, tick.outside
    seeing, blind = bank.seeing.mean.tolist(), bank.blind.mean.tolist()
    least, most = history.regression.bounds()
    noise_m2 = view.variance_m2 / max(ranges.echoes, 1.0)
    inputs = [1.0, state.starting, tick.step_s, tick.tilt_rad, tick.landed, *tick.mapped]
    for mean, gaussian in ((seeing, bank.seeing), (blind, bank.blind)):
        variances = gaussian.covariance.diagonal().tolist()
        range_m = kalman.range_innovation_m(mean, tick)
        pressure_m = kalman.pressure_innovation_m(mean, tick, state.wash_reach_m)
        sigma_m, surprise = sigma(variances[HEIGHT]), range_m / sigma(variances[HEIGHT] + noise_m2)
        inputs += [range_m, surprise, abs(range_m), abs(surprise), pressure_m, abs(pressure_m)]
        inputs += [mean[HEIGHT], mean[SPEED], abs(mean[SPEED]), mean[GROUND], mean[GUST]]
        inputs += [sigma_m, sigma(variances[SPEED]), sigma(variances[GROUND]), mean[WARMING]]
        inputs += [(mean[HEIGHT] - history.top_m) / sigma_m, mean[HEIGHT] - history.trusted_m]
    variances = bank.seeing.covariance.diagonal().tolist()
    change_m = echo * (kalman.range_innovation_m(seeing, tick) - history.range_innovation_m)
    outside_m, gap_m = kalman.outside_innovation_m(seeing, tick), blind[HEIGHT] - seeing[HEIGHT]
    split_m, unproven_m = state.doubts.split_m, state.doubts.unproven_m(bank.seeing)
    inputs += [seeing[kalman.SWAY], seeing[kalman.SLOPE], seeing[WASH], seeing[ACCEL_BIAS]]
    inputs += [*seeing[kalman.OF_THE_VEHICLE], abs(seeing[kalman.SLOPE] + seeing[WARMING])]
    inputs += [sigma(variances[each]) for each in (SCALE, WASH, ACCEL_BIAS, OFFSET)]
    inputs += [bank.blind_weight, bank.seeing_weight, gap_m, abs(gap_m)]
    inputs += [bank.blind_weight * 1e4, bank.seeing_weight * 1e4]
    inputs += [echo * 1.0, *ranges[1:-2], ranges.interval_s, abs(change_m), ranges.height_m]
    inputs += [ranges.height_m / (ranges.reach_m + 1e-3) * (ranges.reach_m > 0.0)]
    inputs += [ranges.height_m - history.top_m, history.top_m - history.trusted_m]
    inputs += [*pressure[1:], felt * 1.0, felt * accel.mean, accel.readings, accel.unchanged_s]
    inputs += [felt * accel.jitter, outside.readings, outside.age_s, outside_m, abs(outside_m)]
    inputs += [sigma(view.variance_m2), view.short_odds, view.long_odds, view.lost_odds]
    inputs += [history.lasting_ticks, min(history.elapsed_s, LONG_AGO_S), history.top_m]
    inputs += [min(history.untrusted_s, LONG_AGO_S), split_m, abs(split_m)]
    inputs += [unproven_m, abs(unproven_m), seeing[GROUND] - state.doubts.ground_m]
    inputs += [(seeing[HEIGHT] + unproven_m) / (history.top_m + AIRBORNE_M), history.proof_per_s]
    inputs += [seeing[OFFSET], pressure.mean, ranges.height_m - seeing[HEIGHT]]
    inputs += [excess, abs(excess), *history.regression[3:], least - 1.0, most - 1.0]
    run_m, stillness = history.pressure_run_m, history.stillness
    unseen_m = history.bands[1].pressure_m - stillness.still_pressure_m
    inputs += [run_m, abs(run_m), abs(history.blind_pressure_run_m)]
    inputs += [unseen_m, abs(unseen_m), *stillness[-3:]]
    for band in history.bands:
        inputs += [band.height_swing_m, band.pressure_swing_m, band.ground_swing_m]
        inputs += [felt * (band.accel_mps2 - seeing[ACCEL_BIAS])]
    inputs += history.recent.tolist() + history.lasting.tolist()
    return [*inputs, state.doubts.borne_out_ms * unproven_m / (unproven_m**2 + AIRBORNE_M**2)]
