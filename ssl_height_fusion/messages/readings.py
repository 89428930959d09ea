"""From input messages to the numbers that the estimator takes."""

import math
from typing import Any

from ssl_height_fusion.core.timeline import SECOND_NS

GRAVITY_MPS2 = 9.80665
# As the variance of an Imu's roll and pitch: the tilt's size is known, but not its direction.
ANY_DIRECTION_RAD2 = math.pi**2
_ABSENT = -1.0  # in the first cell of an Imu's covariance
_LEVELLING_S = 2.0  # longer than a manoeuvre, and too short for a gyro's bias to add up
_USUAL_IMU_STEP_S = 0.01  # for messages whose stamps don't tell
_MAX_FORCE_MPS2, _MAX_TURN_RADPS = 1000.0, 100.0  # past the scale of any flight IMU
_LANDED_BY_STATE = {1: True, 2: False, 3: False, 4: False}  # on ground, in air, take-off, landing


def stamp_ns(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * SECOND_NS + stamp.nanosec)


def limits(min_m: float, max_m: float) -> tuple[float, float]:
    """A range's declared limits, with 0 and inf for those that it doesn't declare."""
    return min_m if 0.0 < min_m < math.inf else 0.0, max_m if max_m > 0.0 else math.inf


def from_range(message: Any) -> tuple[float, float, float]:
    """The range and its limits."""
    return message.range, *limits(message.min_range, message.max_range)


def from_scan(message: Any) -> tuple[float, float, float]:
    """The nearest return of a LaserScan, and its limits.

    A beam outside the limits, as on a leg, counts only if none is inside.
    """
    min_m, max_m = limits(message.range_min, message.range_max)
    beams = [float(each) for each in message.ranges if each == each]
    inside = [each for each in beams if min_m < each < max_m]
    outside = [each for each in beams if each > 0.0 or each == -math.inf]  # not 0, nor an error
    return min(inside or outside or beams, default=math.nan), min_m, max_m


def from_fix(message: Any) -> tuple[float]:
    """A NavSatFix's altitude, or NaN without a fix."""
    return (message.altitude if message.status.status >= 0 else math.nan,)


def from_odometry(message: Any) -> tuple[float]:
    """An Odometry's altitude."""
    return (message.pose.pose.position.z,)


def from_bool(message: Any) -> tuple[float]:
    """1 if landed, else 0."""
    return (float(message.data),)


def from_extended_state(message: Any) -> tuple[float]:
    """From MAVROS's ExtendedState: 1 if landed, 0 if not, NaN if the autopilot doesn't say."""
    return (float(_LANDED_BY_STATE.get(message.landed_state, math.nan)),)


class ImuReader:
    """Turns one IMU's messages, in order, into what `HeightEstimator.add_imu` takes: vertical
    acceleration, tilt, and x and y of the world's up in the IMU's frame. NaN means absent."""

    # What `read` takes after the stamp.
    FIELDS = (
        *(f"orientation.{axis}" for axis in "xyzw"),
        "orientation_covariance.0",
        *(f"angular_velocity.{axis}" for axis in "xyz"),
        *(f"linear_acceleration.{axis}" for axis in "xyz"),
        "linear_acceleration_covariance.0",
    )

    def __init__(self) -> None:
        self._mean_force = 0.0, 0.0, 0.0
        self._stamp_ns = self._count = 0

    def __call__(self, message: Any) -> tuple[float, float, float, float]:
        attitude, turn = message.orientation, message.angular_velocity
        force = message.linear_acceleration
        return self.read(
            stamp_ns(message),
            *(attitude.x, attitude.y, attitude.z, attitude.w, message.orientation_covariance[0]),
            *(turn.x, turn.y, turn.z, force.x, force.y, force.z),
            message.linear_acceleration_covariance[0],
        )

    def read(self, stamp_ns: int, *fields: float) -> tuple[float, float, float, float]:
        x, y, z, w, orientation_mark, _, _, _, force_x, force_y, force_z, force_mark = fields
        if force_mark == _ABSENT:
            force_z = math.nan
        norm = w * w + x * x + y * y + z * z
        if not 0.25 < norm < 4.0 or orientation_mark == _ABSENT:
            accel_z_mps2 = self._along_gravity(stamp_ns, fields[5:8], (force_x, force_y, force_z))
            return accel_z_mps2, math.nan, 0.0, 0.0
        up_x, up_y = 2.0 * (x * z - w * y) / norm, 2.0 * (y * z + w * x) / norm
        up_z = (w * w - x * x - y * y + z * z) / norm
        accel_z_mps2 = up_x * force_x + up_y * force_y + up_z * force_z - GRAVITY_MPS2
        tilt_rad = math.atan2(math.hypot(up_x, up_y), up_z)
        if orientation_mark == ANY_DIRECTION_RAD2:
            return accel_z_mps2, tilt_rad, 0.0, 0.0
        return accel_z_mps2, tilt_rad, up_x, up_y

    def _along_gravity(
        self, stamp_ns: int, turn_radps: tuple[float, ...], force: tuple[float, ...]
    ) -> float:
        """Without an orientation, up is where the mean force points, carried along by the gyro.

        That is good enough for the acceleration, but not to correct a range for tilt.
        """
        if not math.hypot(*force) < _MAX_FORCE_MPS2:
            return math.nan
        step_s, self._stamp_ns = (stamp_ns - self._stamp_ns) / SECOND_NS, stamp_ns
        step_s = step_s if 0.0 < step_s < 0.5 else _USUAL_IMU_STEP_S
        x, y, z = self._mean_force
        if math.hypot(*turn_radps) < _MAX_TURN_RADPS:
            roll, pitch, yaw = (rate * step_s for rate in turn_radps)
            size = math.hypot(x, y, z)
            x, y, z = x - pitch * z + yaw * y, y - yaw * x + roll * z, z - roll * y + pitch * x
            shrink = size and size / math.hypot(x, y, z)
            x, y, z = x * shrink, y * shrink, z * shrink
        self._count += 1
        gain = max(step_s / _LEVELLING_S, 1.0 / self._count)
        x, y, z = x + gain * (force[0] - x), y + gain * (force[1] - y), z + gain * (force[2] - z)
        self._mean_force, size = (x, y, z), math.hypot(x, y, z)
        if size < GRAVITY_MPS2 / 2.0:  # in another unit, or with gravity taken out
            return math.nan
        return (x * force[0] + y * force[1] + z * force[2]) / size - GRAVITY_MPS2
