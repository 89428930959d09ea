"""Listens to every topic that could be an input of the node."""

import time
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import FluidPressure, Imu, LaserScan, Range

from ssl_height_fusion.messages import readings
from ssl_height_fusion.ros.doctor import Graph, Heard, Sample
from ssl_height_fusion.ros.runtime import Stop, executor_for, input_qos

_KINDS: dict[str, tuple[str, type, Any]] = {
    "sensor_msgs/msg/Range": ("range", Range, readings.from_range),
    "sensor_msgs/msg/LaserScan": ("scan", LaserScan, readings.from_scan),
    "sensor_msgs/msg/FluidPressure": ("pressure", FluidPressure, lambda m: (m.fluid_pressure,)),
    "sensor_msgs/msg/Imu": ("imu", Imu, readings.ImuReader()),
}
_SHORTEST_LISTEN_S = 2.0  # for a topic that was discovered late
_WIDEST_BEAM_RAD = 0.6  # a wider scan is a scanner's, not a range finder's


def survey(seconds: float, stop: Stop) -> Graph:
    node = Node("height_doctor", start_parameter_services=False)
    executor = executor_for(node)
    topics: dict[str, Heard] = {}
    scanners: set[str] = set()

    def on_message(heard: Heard, convert: Any, message: Any) -> None:
        heard.samples.append(Sample(time.time_ns(), readings.stamp_ns(message), convert(message)))
        if heard.kind == "scan" and abs(message.angle_max - message.angle_min) > _WIDEST_BEAM_RAD:
            scanners.add(heard.topic)

    end_s = time.monotonic() + seconds
    last_end_s = end_s + _SHORTEST_LISTEN_S
    while not stop and time.monotonic() < end_s:
        for topic, types in node.get_topic_names_and_types():
            publishers = node.get_publishers_info_by_topic(topic) if topic not in topics else []
            known = [_KINDS[each] for each in types if each in _KINDS]
            if known and publishers:
                kind, message_type, convert = known[0]
                reliable = publishers[0].qos_profile.reliability == ReliabilityPolicy.RELIABLE
                heard = topics[topic] = Heard(topic, kind, reliable)
                callback = partial(on_message, heard, convert)
                node.create_subscription(message_type, topic, callback, input_qos())
                end_s = min(max(end_s, time.monotonic() + _SHORTEST_LISTEN_S), last_end_s)
        look_again_s = time.monotonic() + 0.25
        while time.monotonic() < look_again_s:
            executor.spin_once(timeout_sec=0.05)
    for topic, heard in topics.items():
        heard.publishers = node.count_publishers(topic)
    simulated = node.count_publishers("/clock") > 0
    executor.shutdown()
    node.destroy_node()
    return Graph([topics[name] for name in sorted(topics.keys() - scanners)], simulated)
