"""Which topic of a bag holds which quantity, and where in its messages."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_decoding import decode, tabulate
from ssl_height_fusion.logs.bag_storage import Channel
from ssl_height_fusion.logs.options import NOTHING, ReadOptions
from ssl_height_fusion.logs.streams import tilt_stream, vertical_acceleration, vertical_in_body

_RANGE, _IMU, _TF = "sensor_msgs/msg/Range", "sensor_msgs/msg/Imu", "tf2_msgs/msg/TFMessage"
_NAVDATA, _SONAR = "ardrone_autonomy/msg/Navdata", "ardrone_autonomy/msg/navdata_altitude"
_POSES = {
    "geometry_msgs/msg/PoseStamped": ("pose.position.z", 1.0),
    "geometry_msgs/msg/PoseWithCovarianceStamped": ("pose.pose.position.z", 1.0),
    "geometry_msgs/msg/TransformStamped": ("transform.translation.z", 1.0),
    "geometry_msgs/msg/PointStamped": ("point.z", 1.0),
    "nav_msgs/msg/Odometry": ("pose.pose.position.z", 1.0),
    _TF: ("transform.translation.z", 1.0),
}
# For each quantity, the types that hold it: the field, and its scale to SI.
FIELDS = {
    "range": {_RANGE: ("range", 1.0), _SONAR: ("altitude_raw", 0.001)},
    "pressure": {
        "sensor_msgs/msg/FluidPressure": ("fluid_pressure", 1.0),
        _NAVDATA: ("pressure", 1.0),
    },
    "imu": {_IMU: ("", 1.0)},
    "truth": _POSES,
    "peer_height": {**_POSES, _RANGE: ("range", 1.0), _NAVDATA: ("altd", 0.001)},
}
KINDS = {kind for kinds in FIELDS.values() for kind in kinds}

_OUR_OUTPUT = r"(^|/)height(/odometry|/range)?$"
_AUTOPILOT = r"local_position/(pose|odom)$|peer_height$|navdata$"
# Topics of the right type and the wrong meaning, taken only when asked for.
_UNLIKELY = {
    "range": _OUR_OUTPUT,
    "pressure": "diff_pressure",
    "imu": "^$",
    "truth": f"{_OUR_OUTPUT}|{_AUTOPILOT}|mavros/(?!mocap)|filtered|setpoint|goal|target|initial",
    "peer_height": f"^(?!.*({_AUTOPILOT}))",
}
_MOTION_CAPTURE = r"truth|mocap|vicon|optitrack|vrpn|qualisys|natnet|(^|[/_])gt($|[/_])"
_ORIENTATION = [f"orientation.{axis}" for axis in "wxyz"]
_FORCE = [f"linear_acceleration.{axis}" for axis in "xyz"]
_FLAGS = ["orientation_covariance", "linear_acceleration_covariance"]


def choose(
    quantity: str, channels: Iterable[Channel], options: ReadOptions, warnings: list[str]
) -> Channel | None:
    """The topic asked for, or else the only likely one."""
    found = {
        each.topic: each for each in channels if each.kind in FIELDS[quantity] and each.messages
    }
    asked = options.use.get(quantity)
    if asked not in (None, NOTHING):
        for channel in [each for each in found.values() if each.kind == _TF]:
            del found[channel.topic]
            found |= _frames(channel)
        return found.get(options.pick(quantity, sorted(found)) or "")
    likely = [
        topic
        for topic, channel in sorted(found.items())
        if not re.search(_UNLIKELY[quantity], topic) and channel.kind != _TF
    ]
    if quantity == "imu":
        oriented = [topic for topic in likely if _has_orientation(found[topic])]
        if likely and not oriented and not asked:
            warnings.append(f"{', '.join(likely)} has no orientation, so no IMU is used")
        likely = oriented
    elif quantity == "truth":
        likely = [topic for topic in likely if re.search(_MOTION_CAPTURE, topic.lower())] or likely
    elif quantity == "peer_height":
        likely = likely[-1:]  # an autopilot's pose and odometry hold the same height
    try:
        return found.get(options.pick(quantity, likely) or "")
    except HeightFusionError as error:
        if quantity != "truth":
            raise
        warnings.append(f"no truth is used, as {error}")
        return None


def samples(quantity: str, channel: Channel, warnings: list[str]) -> pd.DataFrame | None:
    """`arrival_s`, `stamp_s` and the quantity under a Flight's column names."""
    topic, _, frame = channel.topic.partition(":")
    messages = decode(channel)
    if lost := len(channel.messages) - len(messages):
        warnings.append(f"{lost} of {len(channel.messages)} messages on {topic} can't be decoded")
    if frame:
        messages = [
            (arrival_ns, each)
            for arrival_ns, message in messages
            for each in message.transforms
            if each.child_frame_id == frame
        ]
    if not messages:
        return None
    if quantity == "imu":
        return _imu(tabulate(messages, [*_ORIENTATION, *_FORCE, *_FLAGS]))
    field, scale = FIELDS[quantity][channel.kind]
    limits = ["min_range", "max_range"] if (quantity, channel.kind) == ("range", _RANGE) else []
    with suppress(AttributeError):
        table = tabulate(messages, [field, *limits])
        if blank := table[field].isna().sum():
            warnings.append(
                f"{blank} of {len(table)} messages on {topic} hold NaN and are not used"
            )
        column = "pressure_pa" if quantity == "pressure" else f"{quantity}_m"
        names = {field: column, "min_range": "range_min_m", "max_range": "range_max_m"}
        return (
            table.assign(**{field: table[field] * scale}).dropna(subset=field).rename(columns=names)
        )
    raise HeightFusionError(
        f"{topic} has no field {field}: leave it out with --use {quantity}=none"
    )


def _imu(table: pd.DataFrame) -> pd.DataFrame:
    up = vertical_in_body(*table[_ORIENTATION].to_numpy().T)
    up[table["orientation_covariance"] == -1] = np.nan
    accel_z_mps2 = vertical_acceleration(up, table[_FORCE].to_numpy())
    absent = (table["linear_acceleration_covariance"] == -1) | ~table[_FORCE].any(axis=1)
    imu = tilt_stream(table["stamp_s"], up).rename(columns={"time_s": "stamp_s"})
    imu = imu.assign(
        arrival_s=table["arrival_s"], accel_z_mps2=np.where(absent, np.nan, accel_z_mps2)
    )
    return imu.dropna(subset="tilt_rad")


def _has_orientation(channel: Channel) -> bool:
    some = channel.messages[:: 1 + len(channel.messages) // 20]
    probe = Channel(channel.topic, channel.kind, channel.ros1_definition, some)
    table = samples("imu", probe, [])
    return table is not None and len(table) > 0


def _frames(channel: Channel) -> dict[str, Channel]:
    """A transform tree as one source per frame, named `/tf:frame`."""
    frames = {each.child_frame_id for _, message in decode(channel) for each in message.transforms}
    names = (f"{channel.topic}:{frame}" for frame in frames)
    return {
        name: Channel(name, channel.kind, channel.ros1_definition, channel.messages)
        for name in names
    }
