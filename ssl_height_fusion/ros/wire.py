"""Numbers to and from serialised messages. rclpy's conversions cost more than all the rest.

A field's place is found by serialising the installed type with a mark in that field, so the
layouts follow the ROS distribution.
"""

import struct
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache, reduce
from typing import Any

from rclpy.serialization import serialize_message

from ssl_height_fusion.core.timeline import SECOND_NS

# Every stamped message begins with 4 bytes of encoding, the stamp, and its frame's name.
_STAMP_AT, _FRAME_AT, _NAME_AT = 4, 12, 16
_BYTE_ORDERS = {b"\0\0": ">", b"\0\1": "<"}  # plain CDR, the only encoding that ROS uses
_MAX_NAME_BYTES = 1000  # far above any frame's name
_MARK = 1234.56789


def _places(message: Any, fields: Sequence[str]) -> list[tuple[int, str]]:
    """The offset and struct code of each float field, named like `pose.covariance.14`."""
    marked, places = deepcopy(message), []
    for number, path in enumerate(fields, start=1):
        *parents, name = path.split(".")
        parent, mark = reduce(getattr, parents, marked), number * _MARK
        if name.isdigit():
            parent[int(name)] = mark
        else:
            setattr(parent, name, mark)
        data = serialize_message(marked)
        code = "d" if struct.pack("d", mark) in data else "f"
        places.append((data.rindex(struct.pack(code, mark)), code))
    return places


@lru_cache(64)
def _layout(kind: type, fields: tuple[str, ...], order: str, name_bytes: int) -> struct.Struct:
    message = kind()
    message.header.frame_id = "x" * name_bytes
    codes = f"{order}{_STAMP_AT}xiI"
    for offset, code in _places(message, fields):
        codes += f"{offset - struct.calcsize(codes)}x{code}"
    return struct.Struct(codes)


def reader(
    kind: type, fields: tuple[str, ...], take: Callable[..., None], on_frame: Callable[[str], None]
) -> Callable[[bytes], None]:
    """A raw subscription's callback. It calls `take` with the stamp in nanoseconds and the fields,
    which must be in the message's order, and `on_frame` first if the frame is a new one."""
    encoding = frame = b"none yet"
    layout = struct.Struct("")

    def on_data(data: bytes) -> None:
        nonlocal encoding, frame, layout
        if not (data.startswith(frame, _FRAME_AT) and data.startswith(encoding)):
            if len(data) < _NAME_AT or not (order := _BYTE_ORDERS.get(data[:2])):
                return
            (size,) = struct.unpack_from(f"{order}I", data, _FRAME_AT)
            if not 0 < size < min(len(data) - _NAME_AT, _MAX_NAME_BYTES):
                return
            encoding, frame = data[:2], data[_FRAME_AT : _NAME_AT + size]
            layout = _layout(kind, fields, order, size - 1)
            on_frame(data[_NAME_AT : _NAME_AT + size - 1].decode(errors="replace"))
        if len(data) >= layout.size:
            sec, nanosec, *values = layout.unpack_from(data)
            take(sec * SECOND_NS + nanosec, *values)

    return on_data


def writer(message: Any, fields: Sequence[str]) -> Callable[..., bytes]:
    """Serialises this message again and again, with a stamp in nanoseconds and the fields."""
    data = bytearray(serialize_message(message))
    stamp = struct.Struct("iI").pack_into
    packers = [(struct.Struct(code).pack_into, at) for at, code in _places(message, fields)]

    def write(stamp_ns: int, *values: float) -> bytes:
        stamp(data, _STAMP_AT, stamp_ns // SECOND_NS, stamp_ns % SECOND_NS)
        for (pack, offset), value in zip(packers, values, strict=False):
            pack(data, offset, value)
        return bytes(data)

    return write
