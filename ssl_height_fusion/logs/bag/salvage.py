"""What can be read of an MCAP, ROS 1 or sqlite3 bag file that is cut off.

rosbags needs a file's index, and a power loss leaves none. So the file is walked from its start.
"""

import io
import sqlite3
import struct
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ssl_height_fusion.core.errors import HeightFusionError

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": lambda: zstd().ZstdDecompressor(),
    "lz4": lambda: import_module("lz4.frame").LZ4FrameDecompressor(),
    "bz2": lambda: import_module("bz2").BZ2Decompressor(),
}
_MCAP_MAGIC, _ROS1_MAGIC, _SQLITE_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3"
_MCAP_FOOTER, _MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 2, 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_HEADER, _ROS1_CHUNK, _ROS1_CONNECTION = 2, 3, 5, 7


class Channel(NamedTuple):
    """A topic's serialised messages. Only a ROS 1 channel carries its type's definition."""

    topic: str
    kind: str
    ros1_definition: str
    messages: list[tuple[int, bytes]]  # arrival in ns, and bytes


def zstd() -> Any:
    """The module, which only compressed bags need."""
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


class Salvage:
    """A file's `channels`, with the wanted ones' messages, and whether it was `whole` after all."""

    def __init__(self, path: Path, wanted: Callable[[str, str], bool]) -> None:
        self.channels: list[Channel] = []
        self.whole, self._wanted = False, wanted
        self._by_id: dict[int, Channel] = {}
        self._schemas: dict[int, str] = {}
        with path.open("rb") as file:
            magic = file.read(16)
            if magic.startswith(_SQLITE_MAGIC):
                self._sqlite(path)
            for known, walk in ((_MCAP_MAGIC, self._mcap), (_ROS1_MAGIC, self._ros1)):
                try:
                    if magic.startswith(known):
                        file.seek(len(known))
                        walk(file, path.stat().st_size)
                except (EOFError, KeyError, ValueError, struct.error):
                    self.whole = False
                    # The last message may be partly the zeros that a power loss leaves.
                    filled = [each.messages for each in self.channels if each.messages]
                    del max(filled, key=lambda messages: messages[-1][0], default=[])[-1:]

    def _declare(self, number: int, topic: str, kind: str, definition: str = "") -> None:
        self.channels.append(Channel(topic, kind, definition, []))
        if self._wanted(topic, kind):
            self._by_id[number] = self.channels[-1]

    def _mcap(self, file: BinaryIO, size: int) -> None:
        while file.tell() < size and not self.whole:
            op, length = struct.unpack("<BQ", file.read(9))
            end = file.tell() + length
            if op == _MCAP_CHUNK:
                (unpacked_size,) = struct.unpack("<16xQ4x", file.read(28))
                compression = _sized(file, size).decode()
                file.seek(8, io.SEEK_CUR)
                if not compression:
                    continue  # its records follow, like any others
                data = _unpack(file.read(min(end, size) - file.tell()), compression, unpacked_size)
                self._mcap(io.BytesIO(data), len(data))
            if not op or end > size:
                raise EOFError
            if op == _MCAP_MESSAGE:
                number, arrival_ns = struct.unpack("<H4xQ8x", file.read(22))
                if channel := self._by_id.get(number):
                    channel.messages.append((arrival_ns, file.read(length - 22)))
            elif op == _MCAP_SCHEMA:
                (number,) = struct.unpack("<H", file.read(2))
                self._schemas[number] = _sized(file, size).decode()
            elif op == _MCAP_CHANNEL:
                number, schema = struct.unpack("<HH", file.read(4))
                self._declare(number, _sized(file, size).decode(), self._schemas.get(schema, ""))
            self.whole = op == _MCAP_FOOTER
            file.seek(end)

    def _ros1(self, file: BinaryIO, size: int) -> None:
        while file.tell() < size:
            header = _fields(_sized(file, size))
            (op,), (length,) = header["op"], struct.unpack("<I", file.read(4))
            end = file.tell() + length
            if op == _ROS1_CHUNK:
                compression = header["compression"].decode()
                if compression == "none":
                    continue
                data = _unpack(file.read(length), compression, _integer(header["size"]))
                self._ros1(io.BytesIO(data), len(data))
            if end > size:
                raise EOFError
            if op == _ROS1_MESSAGE and (channel := self._by_id.get(_integer(header["conn"]))):
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                channel.messages.append((seconds * 10**9 + nanoseconds, file.read(length)))
            elif op == _ROS1_CONNECTION:
                about = {name: value.decode() for name, value in _fields(file.read(length)).items()}
                topic, kind = header["topic"].decode(), about["type"].replace("/", "/msg/")
                self._declare(_integer(header["conn"]), topic, kind, about["message_definition"])
            elif op == _ROS1_HEADER:
                self.whole = 0 < _integer(header["index_pos"]) <= size
            file.seek(end)

    def _sqlite(self, path: Path) -> None:
        # An unclosed bag may keep its last messages in a write-ahead log beside the file.
        unclosed = path.with_name(f"{path.name}-wal").exists()
        address = f"{path.resolve().as_uri()}?{'mode=ro' if unclosed else 'immutable=1'}"
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # opens a file shorter than it claims to be
            for number, topic, kind in db.execute("SELECT id, name, type FROM topics"):
                self._declare(number, topic, kind)
            numbers = ",".join(map(str, self._by_id))
            query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({numbers})"
            for number, arrival_ns, data in db.execute(query):
                self._by_id[number].messages.append((arrival_ns, data))
            self.whole = True


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _sized(file: BinaryIO, size: int) -> bytes:
    (length,) = struct.unpack("<I", file.read(4))
    if file.tell() + length > size:
        raise EOFError
    return file.read(length)


def _fields(data: bytes) -> dict[str, bytes]:
    fields, at = {}, 0
    while at < len(data):
        end = at + 4 + _integer(data[at : at + 4])
        name, value = data[at + 4 : end].split(b"=", 1)
        fields[name.decode()], at = value, end
    return fields


def _unpack(data: bytes, compression: str, size: int) -> bytes:
    """As much of a chunk as is there."""
    if compression not in _DECOMPRESSORS:
        raise HeightFusionError(f"unknown compression {compression}: convert the bag to zstd")
    decompressor = _DECOMPRESSORS[compression]()
    try:
        return bytes(decompressor.decompress(data, max_length=size or -1))
    except Exception as error:  # each library has an error of its own
        raise EOFError from error
