"""The estimator that the node and every offline command share."""

import math

from ssl_height_fusion.core.adaptive.method import AdaptiveMethod, Witness
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.geometry import Geometry
from ssl_height_fusion.core.method import UNSEEN_SPEED_MPS, Method
from ssl_height_fusion.core.paper.method import PaperMethod
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.core.records import (
    FUSED,
    REPEATED,
    Estimate,
    Explanation,
    Learning,
    Mapping,
    Mode,
    SensorRecord,
    Status,
    Verdict,
)

MAX_LATENESS_S = 1.0  # a sample this far behind the newest is dropped
MAX_ACCELERATION_MPS2 = 160.0  # 16 g, where flight IMUs saturate
_MAX_ALTITUDE_M = 1e5  # past this an outside altitude is an error code
_STALL_S = 0.4  # a busy computer or link may hold up every sensor this much longer than usual
_RESTART_SAMPLES, _RESTART_S = 10, 0.5  # this many late samples, for this long, are a new timeline
_MAX_TIME_S = 1e12  # past this a float no longer holds milliseconds
_NO_ECHO, _TOO_CLOSE = Verdict.NO_ECHO, Verdict.TOO_CLOSE
_LOST, _WITH_BOTH = Mode.LOST, (Mode.LEARNING, Mode.FUSING)


class HeightEstimator:
    """Fuses stamped range, pressure and IMU samples into a height with its variance.

    Any float is a safe input. The same samples in the same order give the same estimates.
    """

    def __init__(
        self, parameters: Parameters | None = None, witness: Witness | None = None
    ) -> None:
        self._witness = witness  # of the adaptive method's ticks, for the smoother
        self._parameters = parameters or Parameters()
        self.pressure_unit = "Pa"
        self._resets = 0
        self._learning_enabled = True
        self._start()

    def _start(self) -> None:
        self.ranges = [SensorRecord() for _ in RANGE_NAMES]
        self.range, self.pressure, self.imu = self.ranges[0], SensorRecord(), SensorRecord()
        self.landed, self.outside_altitude = SensorRecord(), SensorRecord()
        self.geometry = Geometry(self._parameters)
        given = self._parameters, self.ranges, self.pressure
        self.method: Method = (
            PaperMethod(*given)
            if self._parameters.method == "paper"
            else AdaptiveMethod(*given, self.geometry, self._witness)
        )
        self.method.learning_enabled = self._learning_enabled
        self._time_s = -_MAX_TIME_S
        self._origin_m = 0.0
        self._late_run, self._late_since_s = 0, 0.0
        self._last: Estimate | None = None
        self._ranged_by = self._too_close_to = self.range  # the sensors that last said each

    @property
    def parameters(self) -> Parameters:
        """May be replaced in flight, to change limits and mountings."""
        return self._parameters

    @parameters.setter
    def parameters(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.geometry.configure(parameters)

    def add_range(
        self,
        time_s: float,
        range_m: float,
        min_m: float = 0.0,
        max_m: float = math.inf,
        sensor: int = 0,
    ) -> Estimate | None:
        """Take a slant range from sensor 0 to 3, with the limits that it declares."""
        record = self.ranges[sensor]
        if not self._admit(time_s, record):
            return None
        verdict, taken_s, height_m, reach_m, below_m, above_m = self.geometry.sight(
            time_s, range_m, min_m, max_m, sensor
        )
        if verdict is FUSED:
            verdict = self.method.add_height(taken_s, height_m, range_m, sensor, reach_m)
        elif verdict is _NO_ECHO:
            verdict = self.method.add_no_height(taken_s, below_m, above_m, sensor)
        if verdict is FUSED or verdict is REPEATED:
            self._ranged_by = record
        elif verdict is _TOO_CLOSE:
            self._too_close_to = record
        return self._conclude(record, verdict)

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
        tilted = self.geometry.add_tilt(time_s, tilt_rad, up_x, up_y)
        if accelerated := abs(accel_z_mps2) < MAX_ACCELERATION_MPS2:
            self.method.add_acceleration(time_s, accel_z_mps2)
        self.imu.note(self._time_s, FUSED if tilted or accelerated else Verdict.INVALID)

    def add_landed(self, time_s: float, landed: bool) -> None:
        """Take the word of the autopilot's land detector."""
        if self._admit(time_s, self.landed):
            self.method.add_landed(time_s, bool(landed))
            self.landed.note(self._time_s, FUSED)

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        """Take an altitude from GNSS or visual odometry: up, from any origin."""
        if self._admit(time_s, self.outside_altitude):
            if usable := abs(altitude_m) < _MAX_ALTITUDE_M:
                self.method.add_outside_altitude(time_s, altitude_m)
            self.outside_altitude.note(self._time_s, FUSED if usable else Verdict.INVALID)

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
        if not record.note(time_s, verdict) and self._mode(time_s - _STALL_S) is _LOST:
            return None
        estimate = self._last = self.method.estimate(time_s)
        if self._origin_m and estimate:
            return estimate._replace(altitude_m=estimate.altitude_m - self._origin_m)
        return estimate

    def _mode(self, now_s: float) -> Mode:
        pressure, ranged_by, near = self.pressure, self._ranged_by, self._too_close_to
        pressured = now_s - pressure.accepted_s <= pressure.patience_s
        ranged = now_s - ranged_by.accepted_s <= ranged_by.patience_s
        if (
            near.verdict is _TOO_CLOSE
            and now_s - near.received_s <= near.patience_s
            and (near is ranged_by or not ranged)
        ):
            mode = Mode.TOO_CLOSE
        elif ranged:
            mode = _WITH_BOTH[self.method.trained] if pressured else Mode.RANGE_ONLY
        elif pressured:
            mode = Mode.PRESSURE_ONLY
        else:
            return _LOST
        return Mode.ON_GROUND if self.method.on_ground else mode

    def status(self, now_s: float) -> Status:
        """Whether the height can be flown on at this moment, and what it rests on."""
        last, method, max_sigma_m = self._last, self.method, self._parameters.max_sigma_m
        mode, variance_m2 = (self._mode(now_s), last.variance_m2) if last else (Mode.WAITING, 0.0)
        if last and mode is _LOST:
            mode = self._mode(now_s - _STALL_S)
            variance_m2 += (UNSEEN_SPEED_MPS * min(now_s - last.time_s, _MAX_TIME_S)) ** 2
        valid = last is not None and variance_m2 <= max_sigma_m * max_sigma_m and mode is not _LOST
        age_s = now_s - self._ranged_by.accepted_s
        counts = method.terrain_steps, self._resets, method.sensors_disagree, method.explanation
        return tuple.__new__(Status, (valid, mode, age_s if age_s > 0.0 else 0.0, *counts))

    def explanations(self) -> dict[Explanation, float]:
        """How likely each explanation of the readings is. The weights sum to 1."""
        return self.method.explanations()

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
