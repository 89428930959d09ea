"""From estimates to `height`, `height/odometry` and `height/range`."""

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
from ssl_height_fusion.ros import wire
from ssl_height_fusion.ros.session import Session
from ssl_height_fusion.ros.virtual_range import MAX_M, Slant, virtual_range

_DEPTH = 10  # shallow, so that a stalled subscriber misses messages and never blocks us
_LAST_STAMP_NS = 2**31 * SECOND_NS - 1  # that a message can hold
_POSE_Z = "pose.pose.position.z", "pose.covariance.14"
_TWIST_Z = "twist.twist.linear.z", "twist.covariance.14"


def create_output(node: Node, kind: type, topic: str, qos: Any = _DEPTH) -> Publisher:
    """Reliable, which matches every subscriber."""
    overrides = QoSOverridingOptions.with_default_policies()
    return node.create_publisher(kind, topic, qos, qos_overriding_options=overrides)


class Outputs:
    def __init__(self, node: Node, session: Session) -> None:
        settings = session.settings
        self._session, self._clock = session, node.get_clock()
        height, odometry = PoseWithCovarianceStamped(), Odometry()
        slant = Range(radiation_type=Range.INFRARED, max_range=MAX_M)
        height.header.frame_id = settings.surface_frame
        odometry.header.frame_id = settings.odom_frame
        odometry.child_frame_id = settings.level_frame
        slant.header.frame_id = settings.virtual_range_frame
        for part in (height.pose, odometry.pose, odometry.twist):
            part.covariance[::7] = UNUSED_VARIANCE
        self._write_height = wire.writer(height, _POSE_Z)
        self._write_odometry = wire.writer(odometry, _POSE_Z + _TWIST_Z)
        variance = ["variance"] * hasattr(slant, "variance")  # from Iron on
        self._write_range = wire.writer(slant, ["range", *variance])
        self._height = create_output(node, PoseWithCovarianceStamped, "height")
        self._odometry = create_output(node, Odometry, "height/odometry")
        self._range = create_output(node, Range, "height/range") if settings.virtual_range else None

    def publish(self, estimate: Estimate) -> None:
        session = self._session
        stamp_ns = session.timeline.output_stamp_ns(session.time_ns, self._clock_ns)
        stamp_ns = min(stamp_ns, _LAST_STAMP_NS)
        _, height_m, variance_m2, *altitude_and_speed = estimate
        self._height.publish(self._write_height(stamp_ns, height_m, variance_m2))
        if self._odometry.get_subscription_count():
            self._odometry.publish(self._write_odometry(stamp_ns, *altitude_and_speed))
        if self._range:
            slant = virtual_range(session, estimate, session.estimator.status(estimate.time_s))
            if isinstance(slant, Slant):
                self._range.publish(self._write_range(stamp_ns, *slant))

    def _clock_ns(self) -> int:
        return int(self._clock.now().nanoseconds)
