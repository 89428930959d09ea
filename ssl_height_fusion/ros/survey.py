"""Listens to every topic that could be an input of the node."""

import time
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import FluidPressure, Imu, LaserScan, NavSatFix, Range
from std_msgs.msg import Bool

from ssl_height_fusion.messages import readings
from ssl_height_fusion.messages.settings import NODE_NAME
from ssl_height_fusion.messages.transforms import Transforms
from ssl_height_fusion.ros.doctor import Graph, Heard, Sample
from ssl_height_fusion.ros.runtime import Stop, executor_for, input_qos, subscribe_to_transforms


class _Kind(NamedTuple):
    argument: str  # the launch argument that would take such a topic
    message_type: type
    convert: Any


_KINDS = {
    "sensor_msgs/msg/Range": _Kind("range", Range, readings.from_range),
    "sensor_msgs/msg/LaserScan": _Kind("scan", LaserScan, readings.from_scan),
    "sensor_msgs/msg/FluidPressure": _Kind(
        "pressure", FluidPressure, lambda m: (m.fluid_pressure,)
    ),
    "sensor_msgs/msg/Imu": _Kind("imu", Imu, None),  # each topic gets a reader of its own
    "sensor_msgs/msg/NavSatFix": _Kind("gnss", NavSatFix, readings.from_fix),
    "nav_msgs/msg/Odometry": _Kind("visual_odometry", Odometry, readings.from_odometry),
    "std_msgs/msg/Bool": _Kind("landed", Bool, readings.from_bool),
}
with suppress(ImportError):
    from mavros_msgs.msg import ExtendedState

    _KINDS["mavros_msgs/msg/ExtendedState"] = _Kind(
        "extended_state", ExtendedState, readings.from_extended_state
    )
_SHORTEST_LISTEN_S = 2.0  # for a topic that was discovered late
_WIDEST_BEAM_RAD = 0.6  # a wider scan is a scanner's, not a range finder's


def survey(seconds: float, stop: Stop) -> Graph:
    node = Node("height_doctor", start_parameter_services=False)
    executor = executor_for(node)
    topics: dict[str, Heard] = {}
    scanners: set[str] = set()
    transforms = Transforms()

    def on_transforms(stamped: Any) -> None:
        for each in stamped:
            transforms.add(each)

    def on_message(heard: Heard, convert: Any, message: Any) -> None:
        stamp_ns = 0
        if hasattr(message, "header"):
            stamp_ns, heard.frame = readings.stamp_ns(message), message.header.frame_id
        heard.samples.append(Sample(time.time_ns(), stamp_ns, convert(message)))
        if heard.kind == "scan" and abs(message.angle_max - message.angle_min) > _WIDEST_BEAM_RAD:
            scanners.add(heard.topic)

    subscribe_to_transforms(node, on_transforms)
    end_s = time.monotonic() + seconds
    last_end_s = end_s + _SHORTEST_LISTEN_S
    while not stop and time.monotonic() < end_s:
        for topic, types in node.get_topic_names_and_types():
            publishers = node.get_publishers_info_by_topic(topic) if topic not in topics else []
            known = [_KINDS[each] for each in types if each in _KINDS]
            # Of all the Bool topics, only the name tells a land detector's.
            if known and publishers and (known[0].argument != "landed" or topic.endswith("landed")):
                kind, message_type, convert = known[0]
                reliable = publishers[0].qos_profile.reliability == ReliabilityPolicy.RELIABLE
                heard = topics[topic] = Heard(topic, kind, reliable)
                callback = partial(on_message, heard, convert or readings.ImuReader())
                node.create_subscription(message_type, topic, callback, input_qos())
                end_s = min(max(end_s, time.monotonic() + _SHORTEST_LISTEN_S), last_end_s)
        look_again_s = time.monotonic() + 0.25
        while time.monotonic() < look_again_s:
            executor.spin_once(timeout_sec=0.05)
    for topic, heard in topics.items():
        names = [each.node_name for each in node.get_publishers_info_by_topic(topic)]
        heard.publishers, heard.ours = len(names), NODE_NAME in names
        sensor = "imu" if heard.kind == "imu" else "range"
        heard.rotation_rad = transforms.mounting(sensor, heard.frame).get(f"{sensor}_rotation_rad")
    simulated = node.count_publishers("/clock") > 0
    executor.shutdown()
    node.destroy_node()
    return Graph([topics[name] for name in sorted(topics.keys() - scanners)], simulated)
