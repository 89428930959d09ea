"""From a channel's serialised messages to their content."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.bag.salvage import Channel, zstd

_ZSTD_MAGIC, _LITTLE_ENDIAN_CDR = b"\x28\xb5\x2f\xfd", b"\0\1"
_HEADER = struct.Struct("<4xiII")  # the stamp, and the length of the frame's name that follows
# Bags from before Iron don't carry their types' definitions, and rosbags doesn't know these.
_MAVROS = {
    "mavros_msgs/msg/State": "std_msgs/Header header\nbool connected\nbool armed\nbool guided\n"
    "bool manual_input\nstring mode\nuint8 system_status",
    "mavros_msgs/msg/ExtendedState": "std_msgs/Header header\nuint8 vtol_state\nuint8 landed_state",
}


class Shortcut(NamedTuple):
    """Where the fields that we need lie after a ROS 2 message's header.

    Taking them straight from the bytes is four times as fast as building the message.
    """

    fields: str  # as a format for `struct`
    reader: Callable[[], Callable[..., Sequence[float]]]  # makes a function of stamp_ns and those
    values: int = 1  # how many that function gives
    alignment: int = 8
    skipped_bytes: int = 0  # before the alignment


def unpacked(channel: Channel, shortcut: Shortcut) -> Floats:
    """The arrival time, the stamp and the reader's values for each message that is whole."""
    header, fields, read = _HEADER.unpack_from, struct.Struct(shortcut.fields), shortcut.reader()
    ahead, mask = 11 + shortcut.skipped_bytes + shortcut.alignment, -shortcut.alignment
    cells: list[float] = []
    for arrival_ns, data in channel.messages:
        try:
            data = data if data[:2] == _LITTLE_ENDIAN_CDR else _plain(data)
            sec, nanosec, length = header(data)
            values = fields.unpack_from(data, 4 + (length + ahead & mask))
        except struct.error:
            continue
        cells += arrival_ns / SECOND_NS, sec + nanosec / 1e9
        cells += read(sec * SECOND_NS + nanosec, *values)
    return np.array(cells).reshape(-1, 2 + shortcut.values)


def decoded(channel: Channel) -> Iterator[tuple[int, Any]]:
    """The arrival time in ns and the content of each message that isn't damaged."""
    store = _typestore(channel.kind, channel.ros1_definition)
    decode = store.deserialize_ros1 if channel.ros1_definition else store.deserialize_cdr
    for arrival_ns, data in channel.messages:
        try:
            message = decode(_plain(data), channel.kind)
        except Exception:  # rosbags has no one error for a bad message
            continue
        yield arrival_ns, message


def transforms(channel: Channel, child: str = "") -> Iterator[tuple[int, Any]]:
    """As `decoded`, one transform at a time; with `child`, only that frame's."""
    for arrival_ns, message in decoded(channel):
        yield from (
            (arrival_ns, it) for it in message.transforms if child in ("", it.child_frame_id)
        )


def frame(channel: Channel) -> str:
    """The frame in the first message's header."""
    if channel.ros1_definition:
        return str(next(decoded(channel))[1].header.frame_id)
    name = _plain(channel.messages[0][1])[_HEADER.size :].partition(b"\0")[0]
    return name.decode(errors="replace")


def _plain(data: bytes) -> bytes:
    if data[:4] == _ZSTD_MAGIC:
        with suppress(zstd().ZstdError):
            return bytes(zstd().decompress(data))
    return data


@cache
def _typestore(kind: str, ros1_definition: str) -> Any:
    from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

    store = get_typestore(Stores.EMPTY if ros1_definition else Stores.ROS2_JAZZY)
    if definition := ros1_definition or _MAVROS.get(kind):
        with suppress(TypesysError):
            store.register(get_types_from_msg(definition, kind))
    return store
