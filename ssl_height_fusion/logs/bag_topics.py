"""Which topic of a bag to take for each quantity."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_samples import GETTERS, NAVDATA, SCAN, TF, samples, transforms
from ssl_height_fusion.logs.bag_storage import Channel
from ssl_height_fusion.logs.options import NOTHING, ReadOptions

_OUR_OUTPUT = r"(^|/)height/(odometry|range)$"
_AUTOPILOT = r"local_position/(pose|odom)$|peer_height$|navdata$"
_NOT_MEASURED = r"(^|/)height$|mavros/(?!mocap)|filtered|setpoint|goal|target|initial|clicked"
# Topics of the right type and the wrong meaning, taken only when asked for.
_UNLIKELY = {
    "range": _OUR_OUTPUT,
    "pressure": "diff_pressure",
    "truth": f"{_OUR_OUTPUT}|{_AUTOPILOT}|{_NOT_MEASURED}",
}
_MOTION_CAPTURE = r"truth|mocap|vicon|optitrack|vrpn|qualisys|natnet|(^|[/_])gt($|[/_])"
_PROBES = 20


def choose(
    quantity: str, channels: Iterable[Channel], options: ReadOptions, warnings: list[str]
) -> Channel | None:
    """The topic asked for, or else the only likely one."""
    found = {it.topic: it for it in channels if it.kind in GETTERS[quantity] and it.messages}
    if options.use.get(quantity) == NOTHING:
        return None
    if quantity in options.use:
        for tree in [each for each in found.values() if each.kind == TF]:
            del found[tree.topic]
            names = {f"{tree.topic}:{each.child_frame_id}" for _, each in transforms(tree)}
            found |= {name: replace(tree, topic=name) for name in names}
        return found.get(options.pick(quantity, sorted(found)) or "")
    try:
        return found.get(options.pick(quantity, _likely(quantity, found, warnings)) or "")
    except HeightFusionError as error:
        if quantity != "truth":
            raise
        warnings.append(f"no truth is used, as {error}")
        return None


def _likely(quantity: str, found: dict[str, Channel], warnings: list[str]) -> list[str]:
    topics = [
        topic
        for topic, channel in sorted(found.items())
        if channel.kind not in (TF, SCAN) and not re.search(_UNLIKELY.get(quantity, "^$"), topic)
    ]
    if quantity == "truth":
        return [topic for topic in topics if re.search(_MOTION_CAPTURE, topic.lower())] or topics
    if quantity == "peer_height":
        # An autopilot's pose and odometry hold the same height.
        return [topic for topic in topics if re.search(_AUTOPILOT, topic)][-1:]
    if quantity == "imu":
        oriented = [topic for topic in topics if _has_orientation(found[topic])]
        if topics and not oriented:
            warnings.append(f"{', '.join(topics)} has no orientation, so no IMU is used")
        return oriented
    sensors = [topic for topic in topics if found[topic].kind != NAVDATA]
    if quantity == "range" and topics and not sensors:
        warnings.append(
            "the range is Navdata.altd, which the drone has already fused: record navdata_altitude"
        )
    return sensors or topics


def _has_orientation(channel: Channel) -> bool:
    some = channel.messages[:: 1 + len(channel.messages) // _PROBES]
    return len(samples("imu", replace(channel, messages=some), [])) > 0
