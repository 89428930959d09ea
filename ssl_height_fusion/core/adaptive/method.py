"""The adaptive method onboard: gathers readings, steps on each tick, and refits the kNN."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ssl_height_fusion.core.adaptive import mapping, schedule, vehicle
from ssl_height_fusion.core.adaptive.account import Account
from ssl_height_fusion.core.adaptive.constants import (
    ECHO_GATE,
    JITTER_READINGS,
    STALE_S,
    STEP_M,
    TICK_S,
)
from ssl_height_fusion.core.adaptive.step import Outcome, State
from ssl_height_fusion.core.adaptive.ticks import Clock, LevelWindow, Tick
from ssl_height_fusion.core.adaptive.vehicle import Knowledge
from ssl_height_fusion.core.adaptive.voting import Voter, vote
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.geometry import Geometry
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import (
    FUSED,
    REPEATED,
    Estimate,
    Explanation,
    Learning,
    Mapping,
    SensorRecord,
    Verdict,
)

# Is shown each tick: its time, the leading filter's state and outcome, and the other believed ones.
Witness = Callable[[float, State, Outcome, Sequence[Outcome]], None]


class AdaptiveMethod:
    """Described in docs/methods.md."""

    def __init__(
        self,
        parameters: Parameters,
        range_records: Sequence[SensorRecord],
        pressure_record: SensorRecord,
        geometry: Geometry,
        witness: Witness | None = None,
    ) -> None:
        self.learning_enabled = True
        self.terrain_steps = 0
        self.trained = self.sensors_disagree = self.on_ground = False
        self.explanation = Explanation.NONE
        self._range_records, self._pressure_record = range_records, pressure_record
        self._geometry, self._witness = geometry, witness
        self._network = vehicle.tuned(schedule.shipped(), parameters)
        self._leader = Voter(vehicle.first_state(parameters))
        self._voters = {0: self._leader}
        self._pairs, self._refits, self._refit_due = vehicle.first_pairs(parameters), 0, False
        self._ceiling_m = parameters.model_ceiling_m or math.nan
        self._taught: tuple[State, Outcome | None] = self._leader.state, None
        self._clock, self._account = Clock(), Account()
        self._pressure, self._accel, self._outside = LevelWindow(), LevelWindow(), LevelWindow()
        self._landed = 0.0
        self._now_s, self._silent_until_s = -math.inf, math.inf

    def add_height(
        self, time_s: float, height_m: float, range_m: float, sensor: int, reach_m: float
    ) -> Verdict:
        voter, record = self._voters.get(sensor) or self._enrol(sensor), self._range_records[sensor]
        height_m -= voter.offset_m
        repeated = voter.window.add_echo(time_s, height_m, range_m, reach_m)
        record.innovation_m, record.innovation_variance_m2 = self._innovation(time_s, height_m)
        self._after_range(time_s)
        if not voter.believed:
            return Verdict.FROZEN if repeated else Verdict.OUTLIER
        # The tick may have taken this reading for a step, or left it out as a stray.
        off_m, variance_m2 = self._innovation(time_s, height_m)
        if abs(off_m) > STEP_M and off_m * off_m > ECHO_GATE**2 / 4.0 * variance_m2:
            return Verdict.OUTLIER
        return REPEATED if repeated else FUSED

    def add_no_height(
        self, time_s: float, below_m: float | None, above_m: float | None, sensor: int
    ) -> Verdict:
        voter, record = self._voters.get(sensor) or self._enrol(sensor), self._range_records[sensor]
        voter.window.add_no_echo(time_s, below_m is not None, above_m is not None, below_m or 0.0)
        record.innovation_m = record.innovation_variance_m2 = math.nan
        self._after_range(time_s)
        if below_m is None:
            return Verdict.NO_ECHO
        published = self._account.published
        if published and published.height_m < 2.0 * below_m + STEP_M:
            return Verdict.TOO_CLOSE
        return Verdict.OUTLIER if above_m is None else Verdict.NO_ECHO

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        window = self._pressure
        if not window.add_altitude(time_s, altitude_m):
            return Verdict.OUTLIER
        if time_s > self._now_s:
            self._now_s = time_s
        if self._clock.ends_on_pressure(self._now_s):
            self._silent_until_s = min(self._silent_until_s, time_s + 2.0 * STALE_S)
            self._tick()
        elif self._refit_due:  # apart from a tick, so that neither waits for the other
            self._refit()
        if window.changed_s == time_s:
            return FUSED
        return Verdict.FROZEN if self._account.cause == "pressure_frozen" else REPEATED

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        self._accel.add(time_s, accel_z_mps2)

    def add_landed(self, time_s: float, landed: bool) -> None:
        self._landed = 1.0 if landed else -1.0

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        self._outside.add_altitude(time_s, altitude_m)

    def estimate(self, time_s: float) -> Estimate | None:
        """The first waits a moment for a range, as pressure alone gives no height."""
        return self._account.at(time_s) if time_s >= self._silent_until_s else None

    def explanations(self) -> dict[Explanation, float]:
        return self._account.explanations()

    def learning(self) -> Learning:
        """Its noises are those of single readings, where the filter's are those of ticks."""
        learning = self._knowledge().learning()
        range_jitter_m = self._voters[0].window.usual_jitter_m
        # The jitter shows the noise best, unless the vehicle has time to move between readings.
        if self._range_records[0].interval_s < 2.0 * TICK_S:
            learning = learning._replace(range_noise_m=range_jitter_m * math.sqrt(math.pi / 12.0))
        pressure_noise_m = self._pressure.usual_jitter * math.sqrt(math.pi) / 2.0
        return learning._replace(pressure_noise_m=pressure_noise_m or math.nan)

    def mapping(self) -> Mapping:
        return self._knowledge().mapping()

    def learned(self) -> dict[str, Value]:
        return self._knowledge().parameters()

    def _knowledge(self) -> Knowledge:
        pairs = self._pairs
        return Knowledge(*self._taught, pairs.values, pairs.table, self._refits, self._ceiling_m)

    def _enrol(self, sensor: int) -> Voter:
        """A further range sensor starts from the same height, and learns its own likelihood."""
        cold, known = State.cold(), self._leader.state
        voter = self._voters[sensor] = Voter(cold)
        voter.state = known._replace(history=cold.history, surfaces=cold.surfaces)
        return voter

    def _innovation(self, time_s: float, height_m: float) -> tuple[float, float]:
        if not (published := self._account.published):
            return math.nan, math.nan
        expected_m = (
            published.height_m + (time_s - self._account.time_s) * published.height_rate_mps
        )
        noise_m2 = self._leader.outcome.context.range_variance_m2
        return height_m - expected_m, published.variance_m2 + noise_m2

    def _after_range(self, time_s: float) -> None:
        if time_s > self._now_s:
            self._now_s = time_s
        if self._clock.ends_on_range(self._now_s):
            self._silent_until_s = -math.inf
            self._tick()

    def _tick(self) -> None:
        if self._refit_due:
            self._refit()
        now_s, voters = self._now_s, list(self._voters.values())
        step_s, tilt_rad = self._clock.take(now_s), self._geometry.tilt_rad(now_s)
        pressure = self._pressure.take(now_s)
        rest = (
            *(pressure, self._accel.take(now_s), self._outside.take(now_s)),
            *(tilt_rad, self._landed, self._pairs.look_up(pressure.mean, tilt_rad)),
            float(self.learning_enabled),
        )
        with np.errstate(all="ignore"):  # a voter notices if its filter diverges
            voters = [
                each
                for each in voters
                if each.advance(Tick(step_s, each.window.take(now_s), *rest), self._network)
            ]
        if not voters:
            self._account = Account()
            return
        leader, published = voters[0], voters[0].outcome.published
        if len(voters) > 1:
            leader, published = vote(voters, self._leader)
        self._leader, outcome, account = leader, leader.outcome, self._account
        account.take(now_s, published, outcome)
        self.terrain_steps, self.on_ground = account.terrain_steps, account.on_ground
        self.explanation, self.sensors_disagree = account.explanation, account.parting
        if update := outcome.seeing.pressure:
            self._pressure_record.innovation_m = update.reading.innovation_m
            self._pressure_record.innovation_variance_m2 = update.innovation_variance_m2
        if self.learning_enabled:
            self.trained = leader.state.history.lasting_ticks > JITTER_READINGS
            self._taught = voters[0].state, voters[0].outcome
            if outcome.seen.trusted and pressure.age_s < STALE_S:
                height_m = outcome.context.tick.ranges.height_m
                self._refit_due = self._pairs.add(now_s, height_m, pressure.mean, tilt_rad)
        if self._witness:
            others = [each.outcome for each in voters if each.ranging and each is not leader]
            self._witness(now_s, leader.state, outcome, others)

    def _refit(self) -> None:
        pairs = self._pairs
        pairs.table, pairs.unfitted = mapping.refit(np.array(pairs.values)).tolist(), 0
        self._refits += 1
        self._refit_due = False
