"""Listens to every topic that could be an input of the node."""

import time
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Imu

from ssl_height_fusion.messages import readings
from ssl_height_fusion.messages.settings import NODE_NAME
from ssl_height_fusion.messages.transforms import Transforms
from ssl_height_fusion.ros.doctor import Graph, Heard, Sample
from ssl_height_fusion.ros.inputs import KINDS, Kind
from ssl_height_fusion.ros.runtime import Stop, executor_for, input_qos, subscribe_to_transforms

_SHORTEST_LISTEN_S = 2.0  # for a topic that was discovered late
_WIDEST_BEAM_RAD = 0.6  # a wider scan is a scanner's, not a range finder's


def survey(seconds: float, stop: Stop) -> Graph:
    node = Node("height_doctor", start_parameter_services=False)
    executor = executor_for(node)
    topics: dict[str, Heard] = {}
    scanners: set[str] = set()
    transforms = Transforms()

    def on_message(heard: Heard, convert: Any, message: Any) -> None:
        stamp_ns = 0
        if hasattr(message, "header"):
            stamp_ns, heard.frame = readings.stamp_ns(message), message.header.frame_id
        heard.samples.append(Sample(time.time_ns(), stamp_ns, convert(message)))
        if heard.kind == "scan" and abs(message.angle_max - message.angle_min) > _WIDEST_BEAM_RAD:
            scanners.add(heard.topic)

    subscribe_to_transforms(node, lambda stamped: transforms.add(*stamped))
    end_s = time.monotonic() + seconds
    last_end_s = end_s + _SHORTEST_LISTEN_S
    while not stop and time.monotonic() < end_s:
        for topic, types in node.get_topic_names_and_types():
            publishers = node.get_publishers_info_by_topic(topic) if topic not in topics else []
            kinds = KINDS | {"imu": Kind(Imu, readings.ImuReader())}  # a reader for each IMU
            known = [kind for kind, each in kinds.items() if _name(each.message_type) in types]
            # Of all the Bool topics, only the name tells a land detector's.
            if known and publishers and (known[0] != "landed" or topic.endswith("landed")):
                kind, (message_type, convert) = known[0], kinds[known[0]]
                reliable = publishers[0].qos_profile.reliability == ReliabilityPolicy.RELIABLE
                heard = topics[topic] = Heard(topic, kind, reliable)
                callback = partial(on_message, heard, convert)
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


def _name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
