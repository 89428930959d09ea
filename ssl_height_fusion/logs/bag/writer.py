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
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, get_typestore

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.bag.messages import Messages, Topic
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.output import is_stream

_LAST_STAMP_S = 2**31 - 1
# Reliable and transient local, without which no listener would take /tf_static from a player.
_LATCHED = """- {history: 1, depth: 1, reliability: 1, durability: 1, liveliness: 1,
  deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0},
  liveliness_lease_duration: {sec: 0, nsec: 0}, avoid_ros_namespace_conventions: false}"""


def write_bag(flight: Flight, path: Path, estimates: pd.DataFrame | None, mark: str) -> None:
    """A path in .mcap or .db3 becomes that one file, and any other a folder with a .db3."""
    times_s = flight.rows["time_s"]
    if not 0.0 <= times_s.min() <= times_s.max() < _LAST_STAMP_S:
        raise HeightFusionError(
            f"a bag can't hold times from {times_s.min():g} to {times_s.max():g} s: "
            "start the log at 0 or later, or give its unit with --unit time=UNIT"
        )
    if is_stream(path):
        raise HeightFusionError(f"a bag can't be written to {path}: name a file or a folder")
    store = get_typestore(Stores.ROS2_JAZZY)
    messages = Messages(store.types)
    topics = messages.of_mounting(flight.mounting, flight.rows) + messages.of_flight(flight.rows)
    topics += [] if estimates is None else messages.of_estimates(estimates)
    plugin = StoragePlugin.MCAP if path.suffix == ".mcap" else StoragePlugin.SQLITE3
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        # Not written in place, as rosbags takes a # or ? in a path for the end of it.
        folder = Path(scratch, "flight")
        try:
            with Writer(folder, version=8, storage_plugin=plugin) as writer:
                writer.set_custom_data("origin", mark)
                label = "simulated" if flight.simulated else "recorded"
                writer.set_custom_data("ssl_height_fusion", label)
                feeds = [_feed(writer, store, topic) for topic in topics if len(topic.rows)]
                for stamp_ns, connection, data in heapq.merge(*feeds, key=itemgetter(0)):
                    writer.write(connection, stamp_ns, data)
        except Exception as error:
            if type(error).__module__ not in ("sqlite3", "apsw"):  # by rosbags' version
                raise
            place = Path(scratch).parent
            raise HeightFusionError(f"{error}: free some space in {place}, or set TMPDIR") from None
        bare = path.suffix in (".mcap", ".db3")
        shutil.move(folder / f"flight{path.suffix}" if bare else folder, path)


def _feed(writer: Writer, store: Any, topic: Topic) -> Iterator[tuple[int, Any, bytes]]:
    qos = parse_qos(_LATCHED) if topic.name in ("/tf_static", "/height/valid") else []
    connection = writer.add_connection(
        topic.name, topic.kind, typestore=store, offered_qos_profiles=qos
    )
    rows = topic.rows.sort_values("time_s", kind="stable")
    fractions, seconds = np.modf(rows["time_s"].to_numpy())
    stamps_ns = seconds.astype(np.int64) * SECOND_NS + np.rint(fractions * 1e9).astype(np.int64)
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    for stamp_ns, row in zip(stamps_ns.tolist(), rows.itertuples(), strict=True):
        message = topic.build(header(time(*divmod(stamp_ns, SECOND_NS)), topic.frame), row)
        yield stamp_ns, connection, store.serialize_cdr(message, topic.kind)
