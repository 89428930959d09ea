"""A channel's messages as columns of numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from ssl_height_fusion.logs.bag_storage import Channel, zstd

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_UNDECODABLE = (SerdeError, zstd.ZstdError, AssertionError, IndexError, ValueError, TypeError)
_typestore = cache(get_typestore)


def decode(channel: Channel) -> Iterator[tuple[int, Any]]:
    """The arrival time and content of each message in arrival order; None if it is damaged."""
    layouts, kind = _layouts(channel), channel.kind
    for arrival_ns, data in sorted(channel.messages, key=lambda message: message[0]):
        message = None
        for layout in layouts:
            try:
                message = layout(zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data, kind)
                break
            except _UNDECODABLE:
                layouts = layouts[::-1]  # the next message probably has the other layout too
        yield arrival_ns, message


def tabulate(
    messages: Iterable[tuple[int, Any]],
    columns: Sequence[str],
    get: Callable[[Any], Sequence[float]],
) -> pd.DataFrame:
    """`arrival_s`, `stamp_s` and what `get` takes from each message, none of which is kept."""
    rows = (
        (arrival_ns / 10**9, (stamp := each.header.stamp).sec + stamp.nanosec / 1e9, *get(each))
        for arrival_ns, each in messages
        if each is not None
    )
    names = ["arrival_s", "stamp_s", *columns]
    cells = np.fromiter(chain.from_iterable(rows), float).reshape(-1, len(names))
    return pd.DataFrame(cells, columns=names)


def _layouts(channel: Channel) -> list[Callable[[bytes, str], Any]]:
    if channel.ros1_definition:
        store = get_typestore(Stores.EMPTY)
        with suppress(TypesysError):
            store.register(get_types_from_msg(channel.ros1_definition, channel.kind))
            return [store.deserialize_ros1]
        return []
    # Of our types only Range has changed: it gained a field after Humble.
    stores = map(_typestore, (Stores.ROS2_JAZZY, Stores.ROS2_HUMBLE))
    return [store.deserialize_cdr for store in stores if channel.kind in store.types]
