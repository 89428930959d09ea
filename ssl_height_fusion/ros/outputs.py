"""From estimates to messages. Each message is built once and refilled, which is far cheaper."""

import math
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Range

from ssl_height_fusion.core.records import Estimate
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.messages.settings import UNUSED_VARIANCE
from ssl_height_fusion.ros.session import Session

_DEPTH = 10
_Z_CELL = 14
_LAST_STAMP_NS = 2**31 * SECOND_NS - 1
# MAVROS sends a range as whole centimetres in 16 bits, and autopilots read 0 as no echo.
_VIRTUAL_MIN_M, _VIRTUAL_FLOOR_M, _VIRTUAL_MAX_M = 0.0, 0.02, 600.0


def create_output(node: Node, kind: type, topic: str) -> Publisher:
    """Reliable, and shallow so that a stalled subscriber misses messages and never blocks us."""
    overrides = QoSOverridingOptions.with_default_policies()
    return node.create_publisher(kind, topic, _DEPTH, qos_overriding_options=overrides)


class Outputs:
    """`height`, `height/odometry` and `height/range`, for those that have a subscriber."""

    def __init__(self, node: Node, session: Session) -> None:
        settings = session.settings
        self._session = session
        self._clock = node.get_clock()
        self._height, self._odometry = PoseWithCovarianceStamped(), Odometry()
        self._range = Range(
            radiation_type=Range.INFRARED, min_range=_VIRTUAL_MIN_M, max_range=_VIRTUAL_MAX_M
        )
        self._height.header.frame_id = settings.surface_frame
        self._odometry.header.frame_id = settings.odom_frame
        self._odometry.child_frame_id = settings.level_frame
        self._range.header.frame_id = settings.virtual_range_frame
        self._stamp = self._height.header.stamp
        self._odometry.header.stamp = self._range.header.stamp = self._stamp
        for part in (self._height.pose, self._odometry.pose, self._odometry.twist):
            part.covariance[::7] = UNUSED_VARIANCE
        outputs = [
            ("height", self._height, self._fill_height),
            ("height/odometry", self._odometry, self._fill_odometry),
        ]
        if settings.virtual_range:
            outputs.append(("height/range", self._range, self._fill_range))
        self._outputs = [
            (create_output(node, type(message), topic), fill) for topic, message, fill in outputs
        ]

    def publish(self, estimate: Estimate) -> None:
        session = self._session
        stamp_ns = session.timeline.output_stamp_ns(session.time_ns, self._clock_ns)
        self._stamp.sec, self._stamp.nanosec = divmod(min(stamp_ns, _LAST_STAMP_NS), SECOND_NS)
        for publisher, fill in self._outputs:
            if publisher.get_subscription_count() and (message := fill(estimate)):
                publisher.publish(message)

    def _clock_ns(self) -> int:
        return int(self._clock.now().nanoseconds)

    def _fill_height(self, estimate: Estimate) -> Any:
        pose = self._height.pose
        pose.pose.position.z = float(estimate.height_m)
        pose.covariance[_Z_CELL] = estimate.variance_m2
        return self._height

    def _fill_odometry(self, estimate: Estimate) -> Any:
        pose, twist = self._odometry.pose, self._odometry.twist
        pose.pose.position.z = float(estimate.altitude_m)
        pose.covariance[_Z_CELL] = estimate.altitude_variance_m2
        twist.twist.linear.z = float(estimate.speed_mps)
        twist.covariance[_Z_CELL] = estimate.speed_variance_m2ps2
        return self._odometry

    def _fill_range(self, estimate: Estimate) -> Any:
        session, settings = self._session, self._session.settings
        tilt_rad = session.tilt_rad if session.time_ns - session.tilt_time_ns < SECOND_NS else 0.0
        sigma_m = min(settings.virtual_range_max_sigma_m, settings.max_sigma_m)
        if estimate.variance_m2 > sigma_m**2 or tilt_rad > settings.max_tilt_rad:
            return None
        cosine = math.cos(tilt_rad)  # autopilots correct a range for tilt themselves
        slant_m = max(float(estimate.height_m) / cosine, _VIRTUAL_FLOOR_M)
        if slant_m >= _VIRTUAL_MAX_M:
            return None
        self._range.range = slant_m
        if hasattr(self._range, "variance"):  # from Iron on
            self._range.variance = float(estimate.variance_m2) / cosine**2
        return self._range
