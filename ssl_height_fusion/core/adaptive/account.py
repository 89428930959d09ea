"""What the operator is told: the estimate between ticks, and why it is what it is."""

import math

from ssl_height_fusion.core.adaptive.constants import (
    EASING_S,
    SCALES_S,
    STALE_S,
    STEP_M,
    STILL_MPS2,
    TICK_S,
    UNKNOWN_M2,
)
from ssl_height_fusion.core.adaptive.hypotheses import Published
from ssl_height_fusion.core.adaptive.schedule import Causes
from ssl_height_fusion.core.adaptive.step import Outcome
from ssl_height_fusion.core.adaptive.ticks import Tick
from ssl_height_fusion.core.records import Estimate, Explanation

_WORDS = {
    "none": Explanation.NONE,
    "step": Explanation.TERRAIN,
    "slope": Explanation.TERRAIN,
    "blocked": Explanation.RANGE_BLOCKED,
    "saturated": Explanation.RANGE_SATURATED,
    "unit": Explanation.RANGE_UNIT,
    "late": Explanation.RANGE_LATE,
    "pressure_step": Explanation.PRESSURE_STEP,
    "pressure_lag": Explanation.PRESSURE_LAG,
    "pressure_frozen": Explanation.NONE,  # the barometer's own diagnostics say so
    "imu_fault": Explanation.IMU_FAULT,
}
_NO_CAUSE = Causes(1.0, *[0.0] * (len(Causes._fields) - 1))


class Account:
    def __init__(self) -> None:
        self.published: Published | None = None
        self.time_s = -math.inf
        self.cause = "none"  # the likeliest of the Causes
        self.explanation = Explanation.NONE
        self.on_ground = False
        self.terrain_steps = 0
        self._causes = _NO_CAUSE
        self._unknown_m2 = UNKNOWN_M2  # until something has shown where the ground is
        self._withheld_m = 0.0  # of the altitude's corrections
        self._accel_mps2 = self._still_s = self._sloping_s = 0.0
        self._ground_m, self._stepping = 0.0, False

    def take(self, time_s: float, published: Published, outcome: Outcome) -> None:
        tick, schedule = outcome.context.tick, outcome.context.schedule
        causes = self._causes = schedule.causes
        self.cause = Causes._fields[causes.index(max(causes))]
        self.explanation = _WORDS[self.cause]
        self._sloping_s = (self.cause == "slope") * (self._sloping_s + tick.step_s)
        self._judge_ground(tick, schedule.ground.resting_odds)
        if self.published and not self._unknown_m2:
            self._ease(time_s, self.published, published)
            if outcome.seen.trusted:
                self._count_steps(published.altitude_m - published.height_m, tick.step_s)
        elif self.on_ground or tick.ranges.echoes or tick.ranges.maybe_near > tick.ranges.maybe_far:
            self._unknown_m2 = 0.0
        self.time_s, self.published = time_s, published

    @property
    def parting(self) -> bool:
        """Range and barometer have been moving apart for longer than a gust or a door lasts."""
        return self._sloping_s > 2.0 * STALE_S

    def _judge_ground(self, tick: Tick, resting_odds: float) -> None:
        """A land detector decides. A range alone can't tell standing from a steady hover."""
        accel, felt = tick.accel, tick.accel.age_s < STALE_S
        still = felt and max(accel.jitter, abs(accel.mean - self._accel_mps2)) < STILL_MPS2
        self._accel_mps2, self._still_s = accel.mean, still * (self._still_s + tick.step_s)
        if tick.landed:
            self.on_ground = tick.landed > 0.0
        elif self._unknown_m2:  # a frozen accelerometer is not a still one
            self.on_ground = self._still_s > 2.0 * STALE_S > accel.unchanged_s
        else:
            self.on_ground = felt and resting_odds > 1.0

    def _ease(self, time_s: float, old: Published, new: Published) -> None:
        step_s = time_s - self.time_s
        jump_m = new.altitude_m - old.altitude_m - old.speed_mps * step_s
        most_m = STEP_M / 3.0 * max(step_s / TICK_S, 1.0)
        self._withheld_m *= math.exp(-step_s / EASING_S)
        self._withheld_m += jump_m - min(max(jump_m, -most_m), most_m)

    def _count_steps(self, ground_m: float, step_s: float) -> None:
        swing_m = ground_m - self._ground_m
        self._ground_m += swing_m * step_s / (SCALES_S[0] + step_s)
        stepping = abs(swing_m) > (STEP_M / 3.0 if self._stepping else STEP_M)
        self.terrain_steps += stepping and not self._stepping
        self._stepping = stepping

    def at(self, time_s: float) -> Estimate | None:
        """The last tick's estimate, carried on at its speed."""
        if not self.published:
            return None
        height_m, height_m2, altitude_m, altitude_m2, speed_mps, speed_m2ps2, rate_mps = (
            self.published
        )
        age_s = time_s - self.time_s
        height_m += age_s * rate_mps
        withheld_m = self._withheld_m * EASING_S / (EASING_S + age_s)
        unseen_m2 = self._unknown_m2 + (age_s > TICK_S) * (age_s - TICK_S) ** 2 * speed_m2ps2
        values = (
            time_s,
            height_m if height_m > 0.0 else 0.0,
            height_m2 + unseen_m2,
            altitude_m + age_s * speed_mps - withheld_m,
            altitude_m2 + unseen_m2 + withheld_m * withheld_m,
            speed_mps,
            speed_m2ps2,
        )
        return tuple.__new__(Estimate, values)  # a third of the constructor's cost

    def explanations(self) -> dict[Explanation, float]:
        weights, total = dict.fromkeys(Explanation, 0.0), sum(self._causes)
        for name, weight in self._causes._asdict().items():
            weights[_WORDS[name]] += weight / total
        return weights
