"""From input messages to the numbers that the estimator takes."""

import math
from typing import Any

from ssl_height_fusion.core.timeline import SECOND_NS

GRAVITY_MPS2 = 9.80665
_ABSENT = -1.0  # in the first cell of an Imu's covariance


def stamp_ns(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * SECOND_NS + stamp.nanosec)


def from_range(message: Any) -> tuple[float, float, float]:
    """The range and its limits."""
    return message.range, *_limits(message.min_range, message.max_range)


def from_scan(message: Any) -> tuple[float, float, float]:
    """The nearest return of a LaserScan, and its limits."""
    returns = (each for each in message.ranges if each == each and each != 0.0)
    return min(returns, default=math.inf), *_limits(message.range_min, message.range_max)


def _limits(min_m: float, max_m: float) -> tuple[float, float]:
    return min_m if 0.0 < min_m < math.inf else 0.0, max_m if max_m > 0.0 else math.inf


def from_imu(message: Any) -> tuple[float, float, float, float]:
    """Vertical acceleration, tilt, and x and y of the world's up vector in the body frame."""
    orientation = message.orientation
    w, x, y, z = orientation.w, orientation.x, orientation.y, orientation.z
    norm = w * w + x * x + y * y + z * z
    if not 0.25 < norm < 4.0 or message.orientation_covariance[0] == _ABSENT:
        return math.nan, math.nan, 0.0, 0.0  # without an orientation there is no vertical
    up_x, up_y = 2.0 * (x * z - w * y) / norm, 2.0 * (y * z + w * x) / norm
    up_z = (w * w - x * x - y * y + z * z) / norm
    accel_z_mps2 = math.nan
    if message.linear_acceleration_covariance[0] != _ABSENT:
        force = message.linear_acceleration
        accel_z_mps2 = up_x * force.x + up_y * force.y + up_z * force.z - GRAVITY_MPS2
    return accel_z_mps2, math.atan2(math.hypot(up_x, up_y), up_z), up_x, up_y
