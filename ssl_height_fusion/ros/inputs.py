"""The node's subscriptions: from messages to a Session."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import FluidPressure, Imu, LaserScan, NavSatFix, Range
from std_msgs.msg import Bool

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.core.records import Estimate
from ssl_height_fusion.messages import readings
from ssl_height_fusion.ros import wire
from ssl_height_fusion.ros.runtime import input_qos, latched_qos, subscribe_to_transforms
from ssl_height_fusion.ros.session import Session

_OWN_OUTPUTS = dict.fromkeys(RANGE_NAMES, "height/range") | {"visual_odometry": "height/odometry"}


class Kind(NamedTuple):
    """A type of input message."""

    message_type: type
    convert: Callable[[Any], tuple[float, ...]]


# By the launch argument that takes each.
KINDS = {
    "landed": Kind(Bool, readings.from_bool),
    "gnss": Kind(NavSatFix, readings.from_fix),
    "visual_odometry": Kind(Odometry, readings.from_odometry),
    "pressure": Kind(FluidPressure, lambda message: (message.fluid_pressure,)),
    "range": Kind(Range, readings.from_range),
    "scan": Kind(LaserScan, readings.from_scan),
}
with suppress(ImportError):
    from mavros_msgs.msg import ExtendedState

    KINDS["extended_state"] = Kind(ExtendedState, readings.from_extended_state)


class Inputs:
    """`answer` is called after each range and pressure, with the estimate if there is one."""

    def __init__(
        self, node: Node, session: Session, answer: Callable[[Estimate | None], None]
    ) -> None:
        self._node, self._session, self._answer = node, session, answer
        self._imu = readings.ImuReader()
        self._latched = False
        topics = {name: node.resolve_topic_name(name) for name in _OWN_OUTPUTS}
        for name, own in _OWN_OUTPUTS.items():
            if topics[name] == node.resolve_topic_name(own):
                raise HeightFusionError(f"{name} is our own {own}: remap it to the real sensor")
            if list(topics.values()).count(topics[name]) > 1:
                raise HeightFusionError(f"{topics[name]} is given twice: give each sensor once")

        # In the order in which Humble's executor is to serve samples of one time.
        for topic, (kind, _) in KINDS.items():
            if topic in ("landed", "extended_state"):
                self._subscribe(kind, topic, partial(self._on_landed, topic))
            elif topic in ("gnss", "visual_odometry"):
                self._subscribe(kind, topic, partial(self._on_outside_altitude, topic))
        self._subscribe_raw(Imu, "imu", self._imu.FIELDS, self._on_imu)
        self._subscribe_raw(FluidPressure, "pressure", ("fluid_pressure",), self._on_pressure)
        for sensor, name in enumerate(RANGE_NAMES):
            fields = "min_range", "max_range", "range"
            self._subscribe_raw(Range, name, fields, partial(self._on_range, sensor))
            self._subscribe(LaserScan, f"{name}/scan", partial(self._on_scan, sensor))
        subscribe_to_transforms(node, session.add_transforms)

    def look_for_latched(self) -> None:
        """A land detector may have said its last word before we started. Only a latched
        subscription hears that, but it would hear no other publisher."""
        node = self._node
        if self._latched or self._session.landed is not None:
            return
        for each in node.get_publishers_info_by_topic(node.resolve_topic_name("landed")):
            self._latched |= each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        if self._latched:
            node.create_subscription(
                Bool, "landed", partial(self._on_landed, "landed"), latched_qos()
            )

    def _subscribe(self, kind: type, topic: str, callback: Any, raw: bool = False) -> None:
        overrides = QoSOverridingOptions.with_default_policies()
        self._node.create_subscription(
            kind, topic, callback, input_qos(), qos_overriding_options=overrides, raw=raw
        )

    def _subscribe_raw(self, kind: type, topic: str, fields: tuple[str, ...], take: Any) -> None:
        on_frame = partial(self._session.set_frame, topic)
        self._subscribe(kind, topic, wire.reader(kind, fields, take, on_frame), raw=True)

    def _on_range(
        self, sensor: int, stamp_ns: int, min_m: float, max_m: float, range_m: float
    ) -> None:
        min_m, max_m = readings.limits(min_m, max_m)
        self._answer(self._session.add_range(stamp_ns, range_m, min_m, max_m, sensor))

    def _on_scan(self, sensor: int, message: LaserScan) -> None:
        self._session.set_frame(RANGE_NAMES[sensor], message.header.frame_id)
        range_m, min_m, max_m = readings.from_scan(message)
        self._on_range(sensor, readings.stamp_ns(message), min_m, max_m, range_m)

    def _on_pressure(self, stamp_ns: int, pressure_pa: float) -> None:
        self._answer(self._session.add_pressure(stamp_ns, pressure_pa))

    def _on_imu(self, stamp_ns: int, *fields: float) -> None:
        self._session.add_imu(stamp_ns, *self._imu.read(stamp_ns, *fields))

    def _on_landed(self, topic: str, message: Any) -> None:
        if (landed := KINDS[topic].convert(message)[0]) in (0.0, 1.0):
            self._session.add_landed(bool(landed))

    def _on_outside_altitude(self, topic: str, message: Any) -> None:
        (altitude_m,) = KINDS[topic].convert(message)
        self._session.add_outside_altitude(topic, readings.stamp_ns(message), altitude_m)
