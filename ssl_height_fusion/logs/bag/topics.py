"""Which topic of a bag holds each quantity, and how the quantity is taken from its messages."""

import math
import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.bag.decoding import Shortcut, decoded, transforms, unpacked
from ssl_height_fusion.logs.bag.salvage import Channel
from ssl_height_fusion.logs.options import COLUMNS, NOTHING, ReadOptions
from ssl_height_fusion.messages import readings
from ssl_height_fusion.messages.recording import EVENTS

Getter = Callable[[Any], Sequence[Any]]
_RANGE, _SCAN, _IMU = (f"sensor_msgs/msg/{name}" for name in ("Range", "LaserScan", "Imu"))
_PRESSURE, _POSE = "sensor_msgs/msg/FluidPressure", "geometry_msgs/msg/PoseStamped"
_ODOMETRY, _TF, _BOOL = "nav_msgs/msg/Odometry", "tf2_msgs/msg/TFMessage", "std_msgs/msg/Bool"
_NAVDATA, _STATE = "ardrone_autonomy/msg/Navdata", "mavros_msgs/msg/State"
_PROBES = 20  # messages that are looked at to tell an IMU with an orientation


class Quantity(NamedTuple):
    """The patterns are searched for in `TOPIC TYPE`, when the user names no topic."""

    getters: dict[str, Getter]
    likely: str = ""
    unlikely: str = "^$"  # the right type with the wrong meaning
    preferred: str = ""


def _field(path: str, scale: float = 1, *rest: float) -> Getter:
    get = attrgetter(path)
    return lambda message: (get(message) * scale, *rest)


_POSES = {
    _POSE: _field("pose.position.z"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": readings.from_odometry,
    "geometry_msgs/msg/PointStamped": _field("point.z"),
    _ODOMETRY: readings.from_odometry,
    **dict.fromkeys(("geometry_msgs/msg/TransformStamped", _TF), _field("transform.translation.z")),
}
_RANGES = {
    _RANGE: readings.from_range,
    _SCAN: readings.from_scan,
    "ardrone_autonomy/msg/navdata_altitude": _field("altitude_raw", 0.001, 0.0, math.inf),
    _NAVDATA: _field("altd", 0.001, 0.0, math.inf),
}
_OUR_OUTPUT, _AUTOPILOT = (
    r"(^|/)height(/\w+)? ",
    r"(local_position/(pose|odom)|peer_height|navdata) ",
)
_NOT_MEASURED = (
    r"mavros/(?!mocap)|filtered|setpoint|goal|target|initial|clicked|visual_odometry|peer_"
)
QUANTITIES = {
    "range": Quantity(_RANGES, "", r"(^|/)(height/range|range[234]) ", "^(?!.*Navdata$)"),
    **{name: Quantity(_RANGES, f"(^|/){name} ") for name in RANGE_NAMES[1:]},
    "pressure": Quantity(
        {_PRESSURE: _field("fluid_pressure"), _NAVDATA: _field("pressure")},
        unlikely="diff_pressure",
        preferred=_PRESSURE,
    ),
    "imu": Quantity({_IMU: readings.ImuReader()}),
    "landed": Quantity(
        {_BOOL: readings.from_bool, "mavros_msgs/msg/ExtendedState": readings.from_extended_state},
        likely="(^|/)landed |ExtendedState$",
    ),
    "outside_altitude": Quantity(
        {"sensor_msgs/msg/NavSatFix": readings.from_fix, _ODOMETRY: readings.from_odometry},
        likely="NavSatFix$|(^|/)visual_odometry ",
        unlikely="global_position/global |filtered",  # fused, perhaps from the range itself
    ),
    "truth": Quantity(
        _POSES,
        unlikely=f"{_OUR_OUTPUT}|{_AUTOPILOT}|{_NOT_MEASURED}",
        preferred=r"truth|mocap|vicon|optitrack|vrpn|qualisys|natnet|(^|[/_])gt[ /_]",
    ),
    "peer_height": Quantity(
        {**_POSES, _RANGE: _field("range"), _NAVDATA: _field("altd", 0.001)},
        likely=_AUTOPILOT,
        preferred="/pose ",  # an autopilot's pose and odometry hold the same height
    ),
    "peer_altitude": Quantity(_POSES, "peer_altitude "),
    "armed": Quantity({_BOOL: readings.from_bool, _STATE: _field("armed")}, "/armed |State$"),
    "flight_mode": Quantity(
        {"std_msgs/msg/String": _field("data"), _STATE: _field("mode")}, "/flight_mode |State$"
    ),
}
_SHORTCUTS = {
    # Jazzy's Range is Humble's with one more field at the end.
    _RANGE: Shortcut("<4x3f", lambda: lambda _, *it: (it[2], *readings.limits(*it[:2])), 3, 4, 1),
    _PRESSURE: Shortcut("<d", lambda: lambda _, pressure_pa: (pressure_pa,)),
    _IMU: Shortcut("<5d64x3d72x4d", lambda: readings.ImuReader().read, 4),
    _POSE: Shortcut("<16xd", lambda: lambda _, z_m: (z_m,)),
}


def is_wanted(topic: str, kind: str, options: ReadOptions) -> bool:
    """Whether to keep a topic's messages. Scans and moving frames can fill a bag."""
    return topic.endswith("tf_static") or any(
        kind in quantity.getters and (name in options.use or _is_likely(quantity, topic, kind))
        for name, quantity in QUANTITIES.items()
        if not options.leaves_out(name)
    )


def _is_likely(quantity: Quantity, topic: str, kind: str) -> bool:
    label = f"{topic} {kind}"
    likely = re.search(quantity.likely, label) and not re.search(quantity.unlikely, label)
    return bool(likely) and kind not in (_TF, _SCAN)


def choose(
    name: str, channels: list[Channel], options: ReadOptions, warnings: list[str]
) -> Channel | None:
    """The topic asked for, or else the only likely one."""
    quantity = QUANTITIES[name]
    found = {it.topic: it for it in channels if it.kind in quantity.getters and it.messages}
    if name in options.use:
        for tree in [each for each in found.values() if each.kind == _TF]:
            del found[tree.topic]
            frames = {f"{tree.topic}:{each.child_frame_id}" for _, each in transforms(tree)}
            found |= {frame: tree._replace(topic=frame) for frame in frames}
        return found[options.pick(name, sorted(found)) or NOTHING]
    taken = {each.lstrip("/") for each in options.use.values()}
    likely = [
        channel
        for topic, channel in sorted(found.items())
        if _is_likely(quantity, topic, channel.kind)
        and (channel.kind == _NAVDATA or topic.lstrip("/") not in taken)
    ]
    likely = [each for each in likely if _is_preferred(quantity, each)] or likely
    if len(likely) > 1:
        doubt = (
            f"{name} could be any of {', '.join(each.topic for each in likely)}: "
            f"pick one, as in --use {name}={likely[0].topic}"
        ) + f", and any second with --use range2={likely[1].topic}" * (name == "range")
        if name in ("range", "pressure", "imu"):
            raise HeightFusionError(doubt)
        warnings.append(f"no {name} is used, as {doubt}")
    elif likely and (name, likely[0].kind) == ("range", _NAVDATA):
        warnings.append(
            "the range is Navdata.altd, which the drone has already fused: record navdata_altitude"
        )
    return likely[0] if len(likely) == 1 else None


def _is_preferred(quantity: Quantity, channel: Channel) -> bool:
    if channel.kind == _IMU:
        some = channel.messages[:: 1 + len(channel.messages) // _PROBES]
        return bool(samples("imu", channel._replace(messages=some), [])["tilt_rad"].count())
    return bool(re.search(quantity.preferred, f"{channel.topic} {channel.kind}", re.IGNORECASE))


def samples(name: str, channel: Channel, warnings: list[str]) -> pd.DataFrame:
    """`arrival_s`, `stamp_s` (NaN without a header) and the quantity under a Flight's names."""
    topic, _, child = channel.topic.partition(":")
    columns = list(EVENTS.get(name) or [COLUMNS[name]])
    rows: Any
    if channel.kind in _SHORTCUTS and not channel.ros1_definition:
        rows = unpacked(channel, _SHORTCUTS[channel.kind])[:, : 2 + len(columns)]
    else:
        get = readings.ImuReader() if name == "imu" else QUANTITIES[name].getters[channel.kind]
        try:
            rows = [
                (arrival_ns / SECOND_NS, _stamp_s(message), *get(message))
                for arrival_ns, message in (
                    transforms(channel, child) if child else decoded(channel)
                )
            ]
        except AttributeError as error:
            raise HeightFusionError(
                f"{topic} has no field {error.name}: leave it out with --use {name}=none"
            ) from None
    table = pd.DataFrame(rows, columns=["arrival_s", "stamp_s", *columns])
    usable = table.dropna(subset=columns[: 2 if name == "imu" else 1], how="all")
    total = len(table) if child else len(channel.messages)
    losses = {"can't be decoded": total - len(table), "are NaN": len(table) - len(usable)}
    for why, lost in losses.items():
        if lost:
            warnings.append(f"{lost} of {total} messages on {topic} {why} and are not used")
    return usable


def _stamp_s(message: Any) -> float:
    stamp = message.header.stamp if hasattr(message, "header") else None
    return stamp.sec + stamp.nanosec / 1e9 if stamp else math.nan
