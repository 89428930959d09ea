"""Our reading and writing of serialised messages, against rclpy's."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from rig import tilted_imu
from sensor_msgs.msg import Imu, Range

from ssl_height_fusion.messages.readings import ImuReader
from ssl_height_fusion.ros import wire

FRAMES = st.text("aé/_", max_size=20)
RANGE_FIELDS = "min_range", "max_range", "range"


def read(kind, fields, *messages):
    taken, frames = [], []
    on_data = wire.reader(kind, fields, lambda *values: taken.append(values), frames.append)
    for data in messages:
        on_data(data)
    return taken, frames


@given(st.lists(FRAMES, min_size=1, max_size=4, unique=True), st.floats(-3.0, 3.0))
def test_an_imu_reads_the_same_whatever_its_frame(frames, roll_rad):
    message, data = tilted_imu(roll_rad), []
    message.header.stamp.sec, message.header.stamp.nanosec = 1_800_000_000, 7
    for message.header.frame_id in frames:
        data += [serialize_message(message)] * 2
    taken, seen = read(Imu, ImuReader.FIELDS, *data)
    assert [ImuReader().read(*each) for each in taken] == [ImuReader()(message)] * len(data)
    assert ({each[0] for each in taken}, seen) == ({1_800_000_000_000_000_007}, frames)


@pytest.mark.parametrize(("encoding", "order"), [(b"\0\1\0\0", "<"), (b"\0\0\0\0", ">")])
@pytest.mark.parametrize("variance", [b"", b"\0" * 4], ids=["humble", "iron"])
def test_a_range_from_any_distribution_or_processor_is_read(encoding, order, variance):
    body = struct.pack(f"{order}iII2sBx4f", 2, 5, 2, b"r", 0, 0.1, 0.25, 4.0, 1.5)
    taken = read(Range, RANGE_FIELDS, encoding + body + variance)
    assert taken == ([(2_000_000_005, 0.25, 4.0, 1.5)], ["r"])


@given(st.binary(max_size=60), st.integers(0, 30))
def test_damaged_bytes_do_not_spoil_the_next_message(tail, kept):
    whole = serialize_message(Range(range=1.5, max_range=4.0))
    taken, _ = read(Range, RANGE_FIELDS, whole, whole[:kept] + tail, whole)
    assert taken[-1] == (0, 0.0, 4.0, 1.5)


@given(FRAMES, FRAMES, st.integers(0, 2 * 10**18), st.floats(allow_nan=False))
def test_what_we_write_is_what_rclpy_reads(frame, child, stamp_ns, value):
    message = Odometry(child_frame_id=child)
    message.header.frame_id = frame
    data = wire.writer(message, ["pose.pose.position.z", "twist.covariance.14"])(
        stamp_ns, 2.5, value
    )
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
    message.pose.pose.position.z, message.twist.covariance[14] = 2.5, value
    assert deserialize_message(data, Odometry) == message
