"""From a slant range to a height: the sensor's limits, its mounting and the vehicle's tilt."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import FUSED, Verdict

MAX_RANGE_M = 1000.0  # no range finder for small aircraft reaches this far
TILT_LIFE_S = 1.0  # an older tilt says less about the present than "level" does
USUAL_BLIND_M = 0.2  # the lower limit of a sensor that declares none
_MAX_BLIND_M = 20.0  # a higher lower limit is a driver's mistake
_ROUNDING = 1.000001  # a limit and a reading may differ in float width
_UP = (0.0, 0.0, 1.0)

Vector = tuple[float, float, float]


def rotated(vector: Sequence[float], rotation_rad: Sequence[float]) -> Vector:
    """A vector turned by roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    x, y, z = vector
    roll, pitch, yaw = rotation_rad
    y, z = y * math.cos(roll) - z * math.sin(roll), y * math.sin(roll) + z * math.cos(roll)
    z, x = z * math.cos(pitch) - x * math.sin(pitch), z * math.sin(pitch) + x * math.cos(pitch)
    return x * math.cos(yaw) - y * math.sin(yaw), x * math.sin(yaw) + y * math.cos(yaw), z


class Sighting(NamedTuple):
    """What one range says about the height of base_link."""

    verdict: Verdict  # FUSED if it is a height, NO_ECHO if past a limit, else INVALID or TILTED
    taken_s: float  # the stamp, less the sensor's known delay
    height_m: float  # whether usable or not
    reach_m: float  # the upper limit as a height, or inf
    below_m: float | None  # past a limit, the height is below this,
    above_m: float | None  # or above this; a reading of zero can mean either


class Geometry:
    """Give it tilts and ranges in the order in which they came."""

    def __init__(self, parameters: Parameters) -> None:
        self._tilt_time_s = -math.inf
        self._tilt = 0.0, 0.0, 0.0
        self.configure(parameters)

    def configure(self, parameters: Parameters) -> None:
        """Take the limits and mountings from these parameters."""
        self._least_cosine = math.cos(parameters.max_tilt_rad)
        self._imu_rotation_rad = any(parameters.imu_rotation_rad) and parameters.imu_rotation_rad
        self._sensors = parameters.range_sensors()
        self._axes = [rotated(_UP, sensor.rotation_rad) for sensor in self._sensors]

    def add_tilt(self, time_s: float, tilt_rad: float, up_x: float, up_y: float) -> bool:
        """Take the IMU's tilt, and x and y of the world's up in its frame. False if absent."""
        if usable := -math.pi <= tilt_rad <= math.pi:
            self._tilt_time_s, self._tilt = time_s, (tilt_rad, up_x, up_y)
        return usable

    def up(self, time_s: float) -> Vector:
        """The world's up in base_link. Its x and y are 0 if the tilt's direction is unknown."""
        if not time_s - self._tilt_time_s < TILT_LIFE_S:
            return _UP
        tilt_rad, x, y = self._tilt
        up = (x, y, math.cos(tilt_rad)) if x * x + y * y < 1.02 else (0.0, 0.0, math.cos(tilt_rad))
        return rotated(up, self._imu_rotation_rad) if self._imu_rotation_rad else up

    def tilt_rad(self, time_s: float) -> float:
        """Of base_link, from level."""
        return math.acos(min(max(self.up(time_s)[2], -1.0), 1.0))

    def sight(
        self, time_s: float, range_m: float, min_m: float, max_m: float, sensor: int = 0
    ) -> Sighting:
        """Judge a slant range, given with the limits that its message declares."""
        set_min_m, set_max_m, (x_m, y_m, z_m), _, delay_s = self._sensors[sensor]
        min_m, max_m = set_min_m or min_m, set_max_m or max_m
        if not 0.0 <= min_m < _MAX_BLIND_M:
            min_m = 0.0
        if not max_m > min_m:
            min_m, max_m = 0.0, math.inf
        (up_x, up_y, up_z), (axis_x, axis_y, axis_z) = self.up(time_s), self._axes[sensor]
        cosine = axis_x * up_x + axis_y * up_y + axis_z * up_z
        mount_m = x_m * up_x + y_m * up_y + z_m * up_z
        reach_m = max_m * cosine - mount_m if max_m < MAX_RANGE_M else math.inf
        below_m = above_m = None
        if range_m != range_m or -math.inf < range_m <= -1.0:  # a driver's error code
            verdict = Verdict.INVALID
        elif cosine < self._least_cosine:
            verdict = Verdict.TILTED
        elif min_m * _ROUNDING < range_m < max_m / _ROUNDING and range_m < MAX_RANGE_M:
            verdict = FUSED
        else:
            verdict = Verdict.NO_ECHO
            if range_m <= min_m * _ROUNDING:
                below_m = (min_m or USUAL_BLIND_M) * cosine - mount_m
            if below_m is None or -1.0 < range_m <= 0.0:  # sensors write a zero past either limit
                above_m = max_m * cosine - mount_m
        height_m = range_m * cosine - mount_m
        values = verdict, time_s - delay_s, height_m, reach_m, below_m, above_m
        return tuple.__new__(Sighting, values)  # a third of the constructor's cost
