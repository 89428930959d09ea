"""The adaptive method: routes readings to the filter and the learner, and reads the estimate off."""

import math

import numpy as np

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.dynamics import CRUISE, OFFSET, summing, windiness
from ssl_height_fusion.core.adaptive.ground import Ground, Parting
from ssl_height_fusion.core.adaptive.imu_channel import ImuChannel
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.learner import RECENT_PAIRS, Learner
from ssl_height_fusion.core.adaptive.moments import Pair
from ssl_height_fusion.core.adaptive.pressure_channel import PressureChannel
from ssl_height_fusion.core.adaptive.range_channel import NEW_TERRAIN, RangeChannel
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Estimate, Learning, Mapping, SensorRecord, Verdict
from ssl_height_fusion.core.theory import fusion_pays

_RANGE_STEP_S = 0.035
_SLOW_STEP_S = 0.095
_MAX_COAST_S = 0.12
_PAIR_WAIT_S = 0.35
_GROUNDED_M = 0.5
_FIRST_RANGE_WAIT_S = 1.0
_UNSETTLED_M2 = 1.0
_UNKNOWN_M2 = 10.0**2
_CAUTION = 2.5
_RANGE_CAUTION = 1.5
_TRAINED_REFITS = 5


class AdaptiveMethod:
    """See docs/methods.md."""

    def __init__(
        self, parameters: Parameters, range_record: SensorRecord, pressure_record: SensorRecord
    ) -> None:
        self.learning_enabled = True
        self._records = range_record, pressure_record
        learner = self._learner = Learner(parameters)
        state = self._state = Filter(learner.noise)
        self._ground, self._parting = Ground(), Parting()
        self._range = RangeChannel(state, self._ground, learner.surface_learner, range_record)
        self._pressure = PressureChannel(state, pressure_record, learner.scale.value)
        self._imu = ImuChannel(state)
        self._pair_range, self._pair_pressure = Block(), Block()
        self._now_s = self._ranged_s = self._paired_s = -math.inf
        self._first_s = math.nan
        self._ranged_m = self._ranged_m2 = 0.0
        self._breaks = 0
        self._steps_m = 0.0

    @property
    def trained(self) -> bool:
        """Whether a model fitted to this vehicle is in use."""
        return self._learner.refits >= _TRAINED_REFITS

    @property
    def terrain_steps(self) -> int:
        """How often the surface below has stepped."""
        return self._ground.steps

    @property
    def sensors_disagree(self) -> bool:
        """Whether the barometer is drawing away from the range."""
        return self._now_s < self._parting.warned_until_s

    def add_height(
        self, time_s: float, height_m: float, range_m: float, tilt_rad: float
    ) -> Verdict:
        """Take a range."""
        self._catch_up(time_s)
        self._range.learning = self.learning_enabled
        verdict = self._range.add(time_s, height_m, range_m, tilt_rad)
        if self._range.block.count and self._now_s - self._ranged_s >= _RANGE_STEP_S:
            self._step()
        return verdict

    def add_no_height(self, time_s: float, why: Verdict, limit_m: float, tilt_rad: float) -> None:
        """Take the news that the ground is too close, or gave no echo."""
        self._catch_up(time_s)
        self._range.learning = self.learning_enabled
        if why is Verdict.NO_ECHO:
            self._range.add_no_echo(time_s, limit_m, tilt_rad)
            self._first_s = -math.inf
        else:
            self._range.add_too_close(time_s, limit_m)
        if self._range.block.count and self._now_s - self._ranged_s >= _RANGE_STEP_S:
            self._step()

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure altitude."""
        self._catch_up(time_s)
        pressure, now_s = self._pressure, self._now_s
        verdict = pressure.add(time_s, altitude_m)
        # While ranges come fast, the pressure rides along with their steps.
        waiting = (
            now_s - self._ranged_s < _RANGE_STEP_S * 1.6 and self._records[0].interval_s < 0.06
        )
        if pressure.block.count and now_s - pressure.fused_s >= _SLOW_STEP_S and not waiting:
            self._step()
        return verdict

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        """Take a vertical acceleration."""
        self._imu.add(time_s, accel_z_mps2)

    def _catch_up(self, time_s: float) -> None:
        if time_s > self._now_s:
            self._now_s = time_s
            if not time_s - self._state.time_s < _MAX_COAST_S:
                if self._first_s != self._first_s:
                    self._first_s = time_s
                self._state.advance(time_s)
                self._state.settle()
        if self._learner.job and self._learner.step():
            self._swap_model()

    def _step(self) -> None:
        """Bring the filter up to now, with whatever has gathered."""
        state, ranges, now_s = self._state, self._range, self._now_s
        state.advance(now_s)
        ranged = ranges.block.count > 0
        if ranged:
            self._fuse_range()
        if self._imu.time_s > self._imu.fused_s and now_s - self._imu.fused_s >= _SLOW_STEP_S:
            self._imu.fuse(now_s)
        if self._pressure.block.count and now_s - self._pressure.fused_s >= _SLOW_STEP_S:
            self._pair_pressure.add(*self._pressure.fuse(now_s, ranges.in_use(now_s), ranges.blind))
        state.settle()
        if ranged:
            self._ranged_s, self._ranged_m, self._ranged_m2 = (
                now_s,
                state.height_m,
                state.variance_m2,
            )
        if now_s - self._paired_s >= _SLOW_STEP_S:
            self._pair_up()

    def _fuse_range(self) -> None:
        state, ranges = self._state, self._range
        time_s, height_m, variance_m2 = ranges.block.take()
        row, lateness_m2 = state.row("range", time_s)
        if ranges.returned:
            state.settle()
        before_m = state.level_m
        sigmas, _ = state.observe(row, height_m, variance_m2 + lateness_m2)
        state.agitate(sigmas)
        if ranges.returned:
            state.settle()
            self._ground.hide(self._now_s, state.level_m - before_m)
            ranges.returned = False
        self._pair_range.add(time_s, height_m + self._ground.level_m - self._steps_m, variance_m2)

    def _pair_up(self) -> None:
        """Once both sensors have spoken, or one is overdue, teach what they said."""
        state, ranges, now_s = self._state, self._range, self._now_s
        range_block, pressure_block = self._pair_range, self._pair_pressure
        if not (range_block.count and pressure_block.count):
            record = self._records[bool(range_block.count)]
            heard_s = self._pressure.fused_s if range_block.count else self._ranged_s
            wait_s = max(_PAIR_WAIT_S, 1.6 * record.interval_s)
            if now_s - heard_s < wait_s or not (range_block.count or pressure_block.count):
                return
        self._paired_s = now_s
        absent = now_s, math.nan, 0.0
        range_s, range_m, range_m2 = range_block.take() if range_block.count else absent
        time_s, pressure_m, share = pressure_block.take() if pressure_block.count else absent
        range_m += state.speed_mps * (time_s - range_s)
        learner, gap_m = self._learner, self._pressure.scale * pressure_m - range_m
        if ranges.breaks != self._breaks:
            self._breaks, range_m = ranges.breaks, math.nan
        if range_m + pressure_m != range_m + pressure_m:
            self._parting.interrupt()
            learner.strides.interrupt()
        else:
            white_m2 = range_m2 + share * state.noise.pressure_m**2
            if parted_m := self._parting.add(time_s, gap_m, white_m2, state.height_m, state.noise):
                self._part(parted_m)
        if not self.learning_enabled:
            return
        if ranges.blind or not ranges.settled:
            range_m = math.nan
        grounded = state.height_m < _GROUNDED_M or ranges.hidden_below_m > 0.0
        if range_m + pressure_m == range_m + pressure_m:
            drift_m = state.offset_m / self._pressure.scale
            learner.recent.append((pressure_m - drift_m, state.height_m))
            if not ranges.stuck:
                sigma_m = math.sqrt(state.variance_m2)
                height_m = state.height_m + state.speed_mps * (time_s - state.time_s)
                learner.strides.add(time_s, height_m, pressure_m, drift_m, sigma_m)
        imu_m, wind = self._imu.distance_m(time_s), windiness(state.height_m)
        learner.add(Pair(time_s, range_m, pressure_m, imu_m, grounded, range_m2, share, wind))

    def _part(self, parted_m: float) -> None:
        """The vehicle has climbed this far, and the range didn't show it."""
        state, ranges = self._state, self._range
        if ranges.stuck:
            ranges.repeats.disbelieved = True
            state.shift(NEW_TERRAIN, parted_m, (0.3 * parted_m) ** 2)
            state.shift(summing(CRUISE), 0.0, 1.0)
            state.settle()
            ranges.breaks += 1
        else:
            self._ground.move(parted_m, (0.5 * parted_m) ** 2)
            self._steps_m += parted_m
            state.shift(summing(OFFSET), 0.0, parted_m**2)
        self._ground.hide(self._now_s, parted_m)

    def _swap_model(self) -> None:
        learner = self._learner
        self._state.noise = learner.noise
        self._pressure.remap(learner.scale.value, learner.correction)
        self._range.belief.use(learner.surface_learner.surfaces)
        if learner.surface_learner.refits >= 4:
            self._range.belief.max_surprise = 6.0

    def estimate(self, time_s: float) -> Estimate | None:
        """The estimate at the latest time seen, once there is one."""
        state, ranges, ground = self._state, self._range, self._ground
        if self._ranged_s == -math.inf and not time_s - self._first_s >= _FIRST_RANGE_WAIT_S:
            return None
        if time_s - state.time_s > _MAX_COAST_S:
            self._catch_up(time_s)
        height_m, filter_m2 = state.predicted(time_s)
        hidden_m = ground.hidden_m(time_s)
        altitude_m = height_m - state.height_m + state.level_m + ground.level_m - hidden_m
        # What has grown since the last range rests on the model alone, so it gets more margin.
        grown_m2 = max(filter_m2 - self._ranged_m2, 0.0)
        variance_m2 = _RANGE_CAUTION * filter_m2 + (_CAUTION - _RANGE_CAUTION) * grown_m2
        if not ranges.in_use(time_s):
            variance_m2 += (self._learner.scale.error * (height_m - self._ranged_m)) ** 2
        if not ranges.settled:
            variance_m2 += _UNKNOWN_M2 if self._ranged_s == -math.inf else _UNSETTLED_M2
        altitude_m2 = variance_m2 + ground.variance_m2 + hidden_m**2 + self._parting.total_m**2 / 4
        if ranges.ceiling.passed:
            height_m, share = ranges.ceiling.conditioned(height_m, filter_m2)
            variance_m2 *= share / filter_m2
        elif ranges.stuck and ranges.in_use(time_s):
            variance_m2 += (ranges.hidden_below_m / 2.0) ** 2 + (self._parting.total_m / 2.0) ** 2
            height_m = min(height_m, ranges.hidden_below_m or math.inf)
        return Estimate(
            time_s,
            max(height_m, 0.0),
            variance_m2 + ranges.doubt_m2,
            altitude_m,
            altitude_m2,
            state.speed_mps,
            _RANGE_CAUTION * state.speed_variance_m2ps2 + (hidden_m / 1.5) ** 2,
        )

    def learning(self) -> Learning:
        """A summary for people."""
        learner, belief = self._learner, self._range.belief
        ceiling_m = learner.surface_learner.surfaces.ceilings_m()[belief.surface]
        return Learning(
            refits=learner.refits,
            buffer_fill=len(learner.recent) / RECENT_PAIRS,
            range_noise_m=math.sqrt(belief.noise_variance_m2(self._state.height_m, 0.0)),
            pressure_noise_m=learner.noise.pressure_m,
            pressure_scale=learner.scale.value,
            fusion_pays=fusion_pays(*self._cue_variances_m2()) if self.trained else None,
            surface=belief.surface,
            ceiling_m=float(np.fmin(ceiling_m, self._range.ceiling.seen_m)),
        )

    def _cue_variances_m2(self) -> tuple[float, float, float]:
        noise, heights_m = self._learner.noise, [pair[1] for pair in self._learner.recent]
        return (
            float(np.var(heights_m or [0.0])),
            self._range.belief.noise_variance_m2(self._state.height_m, 0.0),
            noise.pressure_m**2 + noise.flutter_m**2 + noise.gust_m**2,
        )

    def mapping(self) -> Mapping:
        """The pairs, without the barometer's drift, and the learned curve."""
        learner = self._learner
        pairs = [*learner.recent, *((s.pressure_m, s.height_m) for s in learner.strides.all())]
        pressures_m, heights_m = ([pair[side] for pair in pairs] for side in (0, 1))
        curve_m = np.linspace(min(heights_m), max(heights_m), 100).tolist() if pairs else []
        read_m = [(each + learner.correction.at(each)[0]) / learner.scale.value for each in curve_m]
        return Mapping(pressures_m, heights_m, read_m, curve_m, *self._cue_variances_m2())

    def learned(self) -> dict[str, Value]:
        """What is known of this vehicle, without the day's pressure."""
        return self._learner.learned()
