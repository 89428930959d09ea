"""Which message types hold which quantity, and how it is taken from them."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_decoding import decode, tabulate
from ssl_height_fusion.logs.bag_storage import Channel
from ssl_height_fusion.messages.readings import ImuReader, from_range, from_scan

Getter = Callable[[Any], Sequence[float]]
SCAN, TF = "sensor_msgs/msg/LaserScan", "tf2_msgs/msg/TFMessage"
NAVDATA = "ardrone_autonomy/msg/Navdata"
_RANGE = "sensor_msgs/msg/Range"


def _field(path: str, scale: float = 1.0, *rest: float) -> Getter:
    get = attrgetter(path)
    return lambda message: (get(message) * scale, *rest)


_POSES = {
    "geometry_msgs/msg/PoseStamped": _field("pose.position.z"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _field("pose.pose.position.z"),
    "geometry_msgs/msg/TransformStamped": _field("transform.translation.z"),
    "geometry_msgs/msg/PointStamped": _field("point.z"),
    "nav_msgs/msg/Odometry": _field("pose.pose.position.z"),
    TF: _field("transform.translation.z"),
}
_NO_LIMITS = (0.0, float("inf"))
GETTERS: dict[str, dict[str, Getter]] = {
    "range": {
        _RANGE: from_range,
        SCAN: from_scan,
        "ardrone_autonomy/msg/navdata_altitude": _field("altitude_raw", 0.001, *_NO_LIMITS),
        NAVDATA: _field("altd", 0.001, *_NO_LIMITS),
    },
    "pressure": {
        "sensor_msgs/msg/FluidPressure": _field("fluid_pressure"),
        NAVDATA: _field("pressure"),
    },
    "imu": {"sensor_msgs/msg/Imu": ImuReader()},
    "truth": _POSES,
    "peer_height": {**_POSES, _RANGE: _field("range"), NAVDATA: _field("altd", 0.001)},
}
KINDS = {kind for getters in GETTERS.values() for kind in getters}
_COLUMNS = {
    "range": ["range_m", "range_min_m", "range_max_m"],
    "pressure": ["pressure_pa"],
    "imu": ["accel_z_mps2", "tilt_rad", "up_x", "up_y"],
    "truth": ["truth_m"],
    "peer_height": ["peer_height_m"],
}


def samples(quantity: str, channel: Channel, warnings: list[str]) -> pd.DataFrame:
    """`arrival_s`, `stamp_s` and the quantity under a Flight's column names."""
    topic, _, frame = channel.topic.partition(":")
    columns, messages = _COLUMNS[quantity], transforms(channel, frame) if frame else decode(channel)
    try:
        get = ImuReader() if quantity == "imu" else GETTERS[quantity][channel.kind]
        table = tabulate(messages, columns, get)
    except AttributeError as error:
        raise HeightFusionError(
            f"{topic} has no field {error.name}: leave it out with --use {quantity}=none"
        ) from None
    usable = table.dropna(subset="tilt_rad" if quantity == "imu" else columns[0])
    total = len(table) if frame else len(channel.messages)
    for lost, why in (
        (total - len(table), "can't be decoded"),
        (len(table) - len(usable), "are NaN"),
    ):
        if lost:
            warnings.append(f"{lost} of {total} messages on {topic} {why} and are not used")
    return usable


def transforms(channel: Channel, frame: str = "") -> Iterator[tuple[int, Any]]:
    """A transform tree's messages, one transform at a time; with `frame`, only that frame's."""
    for arrival_ns, message in decode(channel):
        for each in message.transforms if message else ():
            if frame in ("", each.child_frame_id):
                yield arrival_ns, each
