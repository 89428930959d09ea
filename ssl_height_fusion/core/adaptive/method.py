"""The adaptive method: routes readings to the filter, and the filter's pairs to the learner."""

import math

from ssl_height_fusion.core.adaptive import summary
from ssl_height_fusion.core.adaptive.dynamics import (
    GROUND_EFFECT_REACH_M,
    OFFSET,
    summing,
    windiness,
)
from ssl_height_fusion.core.adaptive.ground import Ground
from ssl_height_fusion.core.adaptive.imu_channel import ImuChannel
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.learner import Learner
from ssl_height_fusion.core.adaptive.outlook import Outlook
from ssl_height_fusion.core.adaptive.pairing import Pairing
from ssl_height_fusion.core.adaptive.parting import Parting
from ssl_height_fusion.core.adaptive.pressure_channel import PressureChannel
from ssl_height_fusion.core.adaptive.range_channel import RangeChannel
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import (
    Estimate,
    Explanation,
    Learning,
    Mapping,
    SensorRecord,
    Verdict,
)

# Faster readings are averaged: ranges to about 25 Hz, pressure and the IMU to 10 Hz.
_RANGE_STEP_S = 0.035
_SLOW_STEP_S = 0.095
_FAST_RANGE_S = 0.06
_MAX_COAST_S = 0.12
GROUNDED_M = 0.5
_SOUND_IMU_RATIO = 0.3
_FIRST_RANGE_WAIT_S = 1.0


class AdaptiveMethod:
    """Described in docs/methods.md."""

    def __init__(
        self,
        parameters: Parameters,
        range_records: list[SensorRecord],
        pressure_record: SensorRecord,
    ) -> None:
        range_record = range_records[0]
        self.learning_enabled = True
        self.terrain_steps = 0
        self.on_ground, self.explanation = False, Explanation.NONE
        self.trained = self.sensors_disagree = False
        learner = self.learner = Learner(parameters)
        state = self._state = Filter(learner.noise)
        ground, parting = self._ground, self._parting = Ground(), Parting()
        self._range = RangeChannel(state, ground, learner.surface_learner, range_record)
        self._pressure = PressureChannel(state, pressure_record, learner.scale.value)
        self._range.ceiling.seen_m = parameters.model_ceiling_m or math.nan
        self._imu = ImuChannel(state)
        self._pairing = Pairing(range_record, pressure_record)
        self._outlook = Outlook(state, self._range, ground, parting)
        self._range_record = range_record
        self._now_s = self._paired_s = -math.inf
        self._silent_until_s = math.inf
        self._swap_model()

    def add_height(
        self,
        time_s: float,
        height_m: float,
        range_m: float,
        tilt_rad: float,
        sensor: int,
        reach_m: float,
    ) -> Verdict:
        """Take a range."""
        self._catch_up(time_s)
        return self._after_range(self._range.add(time_s, height_m, range_m, tilt_rad))

    def add_no_height(
        self,
        time_s: float,
        below_m: float | None,
        above_m: float | None,
        tilt_rad: float,
        sensor: int,
    ) -> Verdict:
        """Take the news that the height is past a limit."""
        self._catch_up(time_s)
        return self._after_range(self._range.add_past_limit(time_s, below_m, above_m, tilt_rad))

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure altitude."""
        self._catch_up(time_s)
        pressure, now_s = self._pressure, self._now_s
        verdict = pressure.add(time_s, altitude_m)
        if now_s - pressure.fused_s >= _SLOW_STEP_S and pressure.block.count:
            # While ranges come fast, the pressure rides along with their steps.
            fast = self._range_record.interval_s < _FAST_RANGE_S
            if not (fast and now_s - self._range.fused_s < _FAST_RANGE_S):
                self._step()
        return verdict

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        """Take a vertical acceleration."""
        self._imu.add(time_s, accel_z_mps2)

    def add_landed(self, time_s: float, landed: bool) -> None:
        """The method has no use for a land detector."""

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        """The method has no use for a third cue."""

    def explanations(self) -> dict[Explanation, float]:
        """The method weighs none."""
        return {Explanation.NONE: 1.0}

    def estimate(self, time_s: float) -> Estimate | None:
        """The estimate at the latest time seen, once there is one."""
        if time_s - self._state.time_s >= _MAX_COAST_S:
            self._catch_up(time_s)
        return self._outlook.at(time_s) if time_s >= self._silent_until_s else None

    def learning(self) -> Learning:
        """A summary for people."""
        return summary.learning(self.learner, self._range, self._state.height_m)

    def mapping(self) -> Mapping:
        """The pairs and the learned curve."""
        return summary.mapping(self.learner, self._range, self._state.height_m)

    def learned(self) -> dict[str, Value]:
        """What is known of this vehicle, without the day's pressure."""
        learned, ceiling_m = self.learner.learned(), self._range.ceiling.seen_m
        if learned and 0.0 < ceiling_m < 1000.0:
            learned["model_ceiling_m"] = round(ceiling_m, 3)
        return learned

    def _catch_up(self, time_s: float) -> None:
        if time_s > self._now_s:
            self._now_s = time_s
            if not time_s - self._state.time_s < _MAX_COAST_S:
                self._silent_until_s = min(self._silent_until_s, time_s + _FIRST_RANGE_WAIT_S)
                self._state.advance(time_s)
                self._state.settle()
                self._outlook.stale = True
        if self.learner.job and self.learner.step():
            self._swap_model()

    def _after_range(self, verdict: Verdict) -> Verdict:
        ranges = self._range
        ranges.gate.learning = self.learning_enabled
        self._silent_until_s, self._outlook.stale = -math.inf, True
        if ranges.gate.block.count and self._now_s - ranges.fused_s >= _RANGE_STEP_S:
            self._step()
        self.terrain_steps = self._ground.steps
        return verdict

    def _step(self) -> None:
        """Bring the filter up to now, with whatever has gathered."""
        state, ranges, pressure, imu = self._state, self._range, self._pressure, self._imu
        now_s, pairing = self._now_s, self._pairing
        state.advance(now_s)
        if ranged := ranges.gate.block.count:
            pairing.ranges.add(*ranges.fuse(now_s))
        if imu.time_s > imu.fused_s and now_s - imu.fused_s >= _SLOW_STEP_S:
            imu.fuse(now_s)
        if pressure.block.count and now_s - pressure.fused_s >= _SLOW_STEP_S:
            pairing.pressures.add(
                *pressure.fuse(now_s, now_s < ranges.gate.holds_until_s, ranges.sinking(now_s))
            )
        state.settle()
        if ranged:
            ranges.fused_m, ranges.fused_m2 = state.height_m, state.variance_m2
        self._outlook.stale = True
        if now_s - self._paired_s >= _SLOW_STEP_S and (
            pair := pairing.take(now_s, state.speed_mps)
        ):
            self._paired_s = now_s
            self._compare(*pair)

    def _compare(
        self, time_s: float, range_m: float, range_m2: float, pressure_m: float, share: float
    ) -> None:
        """Watch a pair for disagreement, and learn from it."""
        state, ranges, parting = self._state, self._range, self._parting
        scale = self._pressure.scale
        if range_m != range_m:
            ranges.gate.review(self._now_s)
        if ranges.gate.broken:
            ranges.gate.broken, range_m = False, math.nan
        height_m, gap_m = state.height_m, scale * pressure_m - range_m
        white_m2 = range_m2 + share * state.noise.pressure_m**2
        if parted_m := parting.add(time_s, gap_m, white_m2, height_m, state.noise):
            self._part(parted_m)
        self.sensors_disagree = time_s < parting.warned_until_s
        if not self.learning_enabled:
            return
        # Learning is gated more strictly than fusion.
        if not ranges.teaches(time_s):
            range_m = gap_m = math.nan
        if gap_m == gap_m:
            self.learner.add_mapped(
                time_s,
                height_m + state.speed_mps * (time_s - state.time_s),
                state.variance_m2,
                pressure_m,
                state.mean[OFFSET] / scale,
            )
        grounded = height_m < GROUNDED_M or ranges.floor_m > 0.0
        in_wash = grounded or height_m < GROUND_EFFECT_REACH_M
        imu_m, wind = self._imu.distance_m(time_s), windiness(height_m)
        self.learner.add(
            (time_s, range_m, pressure_m, imu_m, grounded, range_m2, share, wind, in_wash)
        )

    def _part(self, parted_m: float) -> None:
        """The vehicle has climbed this far, and the range didn't show it."""
        if self._range.stuck:
            self._range.disbelieve(parted_m)
        else:
            self._ground.slope(parted_m)
            self._state.shift(summing(OFFSET), 0.0, parted_m**2)
        self._ground.hide(self._now_s, parted_m)

    def _swap_model(self) -> None:
        learner = self.learner
        # Roughness well under the white noise is mostly that noise, misread.
        misread_m2 = 2.0 * self._range.belief.noise_variance_m2(self._state.height_m, 0.0)
        roughness_m = learner.noise.roughness_m
        roughness_m *= roughness_m / math.sqrt(roughness_m**2 + misread_m2)
        self._state.noise = learner.noise._replace(roughness_m=roughness_m)
        self.trained = learner.trained
        sound = learner.noise.imu_ratio < _SOUND_IMU_RATIO
        self._outlook.inertial = sound and self._now_s - self._imu.time_s < 1.0
        self._outlook.scale_error = learner.scale.error
        self._pressure.remap(learner.scale.value, learner.correction)
