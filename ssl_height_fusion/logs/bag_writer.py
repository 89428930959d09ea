"""Flights and estimates as ROS 2 bags that Humble and later can play."""

import heapq
import shutil
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_messages import Messages, Topic
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.output import is_stream

_LAST_STAMP_S = 2**31 - 1


def write_bag(flight: Flight, path: Path, estimates: pd.DataFrame | None, mark: str) -> None:
    """Write `/range`, `/pressure` and whatever else there is, all or nothing.

    A path in .mcap or .db3 becomes that one file, and any other a folder with sqlite3 storage.
    """
    times_s = flight.rows["time_s"]
    if not 0.0 <= times_s.min() <= times_s.max() < _LAST_STAMP_S:
        raise HeightFusionError(
            f"a bag can't hold times from {times_s.min():g} to {times_s.max():g} s: "
            "start the log at 0 or later, or give its unit with --unit time=UNIT"
        )
    if is_stream(path):
        raise HeightFusionError(f"a bag can't be written to {path}: name a file or a folder")
    store = get_typestore(Stores.ROS2_JAZZY)
    messages = Messages(store)
    topics = messages.of_flight(flight.rows)
    topics += [] if estimates is None else messages.of_estimates(estimates)
    bare = path.suffix in (".mcap", ".db3")
    plugin = StoragePlugin.MCAP if path.suffix == ".mcap" else StoragePlugin.SQLITE3
    with TemporaryDirectory() as scratch:
        # Not written in place, as rosbags takes a # or ? in a path for the end of it.
        folder = Path(scratch, "flight")
        with Writer(folder, version=8, storage_plugin=plugin) as writer:
            writer.set_custom_data("origin", mark)
            writer.set_custom_data(
                "ssl_height_fusion", "simulated" if flight.simulated else "recorded"
            )
            feeds = [_feed(writer, store, topic) for topic in topics if len(topic.rows)]
            for stamp_ns, connection, data in heapq.merge(*feeds, key=itemgetter(0)):
                writer.write(connection, stamp_ns, data)
        shutil.move(folder / f"flight{path.suffix}" if bare else folder, path)


def _feed(writer: Writer, store: Any, topic: Topic) -> Iterator[tuple[int, Any, bytes]]:
    connection = writer.add_connection(topic.name, topic.kind, typestore=store)
    rows = topic.rows.sort_values("time_s", kind="stable")
    fractions, seconds = np.modf(rows["time_s"].to_numpy())
    stamps_ns = seconds.astype(np.int64) * 10**9 + np.rint(fractions * 1e9).astype(np.int64)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    for stamp_ns, row in zip(stamps_ns.tolist(), rows.itertuples(), strict=True):
        message = topic.build(header(time(*divmod(stamp_ns, 10**9)), topic.frame), row)
        yield stamp_ns, connection, store.serialize_cdr(message, topic.kind)
