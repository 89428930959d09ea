"""A channel's messages as columns of numbers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from ssl_height_fusion.logs.bag_storage import Channel, zstd

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_STAMP = ("header.stamp.sec", "header.stamp.nanosec")
_UNDECODABLE = (SerdeError, zstd.ZstdError, AssertionError, IndexError, ValueError, TypeError)
_typestore = cache(get_typestore)


def decode(channel: Channel) -> list[tuple[int, Any]]:
    """The arrival time and the content of every message that can be decoded, in that order."""
    decoded = []
    layouts = _layouts(channel)
    for arrival_ns, data in sorted(channel.messages, key=lambda message: message[0]):
        for layout in layouts:
            try:
                plain = zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data
                decoded.append((arrival_ns, layout(plain, channel.kind)))
            except _UNDECODABLE:
                continue
            if layout is not layouts[0]:
                layouts = layouts[::-1]
            break
    return decoded


def tabulate(messages: Sequence[tuple[int, Any]], fields: Sequence[str]) -> pd.DataFrame:
    """`arrival_s`, `stamp_s` and these dotted fields; an array stands for its first cell."""
    get = attrgetter(*_STAMP, *fields)
    columns = zip(*(get(message) for _, message in messages), strict=True)
    seconds, nanoseconds, *values = (np.array(column, dtype=float) for column in columns)
    table = {
        "arrival_s": [arrival_ns / 10**9 for arrival_ns, _ in messages],
        "stamp_s": seconds + nanoseconds / 1e9,
    }
    firsts = (each[:, 0] if each.ndim > 1 else each for each in values)
    return pd.DataFrame(table | dict(zip(fields, firsts, strict=True)))


def _layouts(channel: Channel) -> list[Callable[[bytes, str], Any]]:
    if channel.ros1_definition:
        store = get_typestore(Stores.EMPTY)
        with suppress(TypesysError):
            store.register(get_types_from_msg(channel.ros1_definition, channel.kind))
            return [store.deserialize_ros1]
        return []
    # Of our types only Range has changed: it gained a field after Humble.
    stores = [Stores.ROS2_JAZZY, *([Stores.ROS2_HUMBLE] if channel.kind.endswith("/Range") else [])]
    return [
        _typestore(each).deserialize_cdr
        for each in stores
        if channel.kind in _typestore(each).types
    ]
