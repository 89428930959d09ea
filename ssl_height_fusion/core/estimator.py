"""The estimator that the node and every offline command share."""

import math

from ssl_height_fusion.core.adaptive.method import AdaptiveMethod
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.method import Method
from ssl_height_fusion.core.paper.method import PaperMethod
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import (
    FUSED,
    Estimate,
    Learning,
    Mapping,
    Mode,
    SensorRecord,
    Status,
    Verdict,
)

MAX_LATENESS_S = 1.0
MAX_RANGE_M = 1000.0
MAX_ACCELERATION_MPS2 = 160.0
TILT_LIFE_S = 1.0
USUAL_BLIND_M, _MAX_BLIND_M = 0.2, 20.0
_ROUNDING = 1.000001  # a limit and a reading may differ in float width
_RESTART_SAMPLES, _RESTART_S = 10, 0.5
_MAX_TIME_S = 1e12
_TOO_CLOSE, _LOST, _WITH_BOTH = Verdict.TOO_CLOSE, Mode.LOST, (Mode.LEARNING, Mode.FUSING)


class HeightEstimator:
    """Fuses stamped range, pressure and IMU samples into a height with its variance.

    Any float is a safe input. The same samples in the same order give the same estimates.
    """

    def __init__(self, parameters: Parameters | None = None) -> None:
        self.parameters = parameters or Parameters()
        self.pressure_unit = "Pa"
        self._resets = 0
        self._learning_enabled = True
        self._start()

    def _start(self) -> None:
        self.range, self.pressure, self.imu = SensorRecord(), SensorRecord(), SensorRecord()
        self.method = self._build_method()
        self.method.learning_enabled = self._learning_enabled
        self._time_s = self._tilt_time_s = -_MAX_TIME_S
        self._tilt_rad = self._up_x = self._up_y = self._origin_m = 0.0
        self._late_run, self._late_since_s = 0, 0.0
        self._last: Estimate | None = None

    def _build_method(self) -> Method:
        method = PaperMethod if self.parameters.method == "paper" else AdaptiveMethod
        return method(self.parameters, self.range, self.pressure)

    def add_range(
        self, time_s: float, range_m: float, min_m: float = 0.0, max_m: float = math.inf
    ) -> Estimate | None:
        """Take a slant range, with the limits that the sensor declares."""
        if not self._admit(time_s, self.range):
            return None
        parameters = self.parameters
        min_m, max_m = parameters.range_min_m or min_m, parameters.range_max_m or max_m
        if not 0.0 <= min_m < _MAX_BLIND_M:
            min_m = 0.0
        if not max_m > min_m:
            min_m, max_m = 0.0, math.inf
        tilt_rad = self._tilt_rad if time_s - self._tilt_time_s < TILT_LIFE_S else 0.0
        cosine = math.cos(tilt_rad)
        x_m, y_m, z_m = parameters.range_position_m
        mount_m = z_m * cosine + (x_m * self._up_x + y_m * self._up_y if tilt_rad else 0.0)
        taken_s = time_s - parameters.range_delay_s
        if range_m != range_m or -math.inf < range_m <= -1.0:  # a driver's error code
            verdict = Verdict.INVALID
        elif tilt_rad > parameters.max_tilt_rad:
            verdict = Verdict.TILTED
        elif min_m * _ROUNDING < range_m < max_m / _ROUNDING and range_m < MAX_RANGE_M:
            verdict = self.method.add_height(taken_s, range_m * cosine - mount_m, range_m, tilt_rad)
        else:
            near = range_m <= min_m * _ROUNDING
            far = not near or -1.0 < range_m <= 0.0  # sensors write a zero past either limit
            below_m = (min_m or USUAL_BLIND_M) * cosine - mount_m if near else None
            above_m = max_m * cosine - mount_m if far else None
            verdict = self.method.add_no_height(taken_s, below_m, above_m, tilt_rad)
        return self._conclude(self.range, verdict)

    def add_pressure(self, time_s: float, pressure_pa: float) -> Estimate | None:
        """Take a static pressure. Values in hPa, or 100 times too large, are recognised."""
        if not self._admit(time_s, self.pressure):
            return None
        if not (reading := pressure_altitude(pressure_pa)):
            return self._conclude(self.pressure, Verdict.INVALID)
        altitude_m, self.pressure_unit = reading
        return self._conclude(self.pressure, self.method.add_pressure_altitude(time_s, altitude_m))

    def add_imu(
        self,
        time_s: float,
        accel_z_mps2: float = math.nan,
        tilt_rad: float = math.nan,
        up_x: float = 0.0,
        up_y: float = 0.0,
    ) -> None:
        """Take vertical acceleration (world frame, up, no gravity) and tilt; NaN means absent."""
        if not self._admit(time_s, self.imu):
            return
        if tilted := abs(tilt_rad) <= math.pi:
            self._tilt_time_s, self._tilt_rad = time_s, abs(tilt_rad)
            self._up_x, self._up_y = (up_x, up_y) if math.hypot(up_x, up_y) < 1.01 else (0.0, 0.0)
        if accelerated := abs(accel_z_mps2) < MAX_ACCELERATION_MPS2:
            self.method.add_acceleration(time_s, accel_z_mps2)
        self.imu.note(self._time_s, FUSED if tilted or accelerated else Verdict.INVALID)

    def _admit(self, time_s: float, record: SensorRecord) -> bool:
        if self._time_s - MAX_LATENESS_S <= time_s < _MAX_TIME_S:
            self._late_run = 0
            if time_s > self._time_s:
                self._time_s = time_s
            return True
        record.verdict = Verdict.LATE
        record.rejections[Verdict.LATE] += 1
        self._late_since_s = self._late_since_s if self._late_run else time_s
        self._late_run += 1
        # A backlog is one sensor's, and over in a moment; a new timeline is not.
        both = self.range.verdict is self.pressure.verdict is Verdict.LATE
        brief = abs(time_s - self._late_since_s) < _RESTART_S
        if self._late_run >= _RESTART_SAMPLES and (both or not brief):
            self.reset()
        return False

    def _conclude(self, record: SensorRecord, verdict: Verdict) -> Estimate | None:
        time_s = self._time_s
        if not record.note(time_s, verdict) and self._mode(time_s) is Mode.LOST:
            return None
        estimate = self._last = self.method.estimate(time_s)
        if self._origin_m and estimate:
            return estimate._replace(altitude_m=estimate.altitude_m - self._origin_m)
        return estimate

    def _mode(self, now_s: float) -> Mode:
        pressured = now_s - self.pressure.accepted_s <= self.pressure.patience_s
        if (
            self.range.verdict is _TOO_CLOSE
            and now_s - self.range.received_s <= self.range.patience_s
        ):
            return Mode.TOO_CLOSE
        if now_s - self.range.accepted_s <= self.range.patience_s:
            return _WITH_BOTH[self.method.trained] if pressured else Mode.RANGE_ONLY
        return Mode.PRESSURE_ONLY if pressured else Mode.LOST

    def status(self, now_s: float) -> Status:
        """Whether the height can be flown on at this moment, and what it rests on."""
        last, method, max_sigma_m = self._last, self.method, self.parameters.max_sigma_m
        mode = self._mode(now_s) if last else Mode.WAITING
        valid = (
            last is not None and last.variance_m2 <= max_sigma_m * max_sigma_m and mode is not _LOST
        )
        age_s = now_s - self.range.accepted_s
        counts = method.terrain_steps, self._resets, method.sensors_disagree
        return Status._make((valid, mode, age_s if age_s > 0.0 else 0.0, *counts))

    def learning(self) -> Learning:
        """A summary of what has been learned."""
        return self.method.learning()

    def mapping(self) -> Mapping:
        """The buffered pairs and the curve learned from them."""
        return self.method.mapping()

    def learned(self) -> dict[str, Value]:
        """Parameter values that start another flight from what is known of this vehicle."""
        return self.method.learned()

    def reset(self) -> None:
        """Forget the state and everything learned."""
        self._resets += 1
        self._start()

    def zero_altitude(self) -> None:
        """Make the present altitude the origin."""
        self._resets += 1
        self._origin_m = self._last.altitude_m if self._last else 0.0

    def set_learning(self, enabled: bool) -> None:
        """Pause or resume learning; fusion goes on with the model in use."""
        self._learning_enabled = self.method.learning_enabled = enabled
