"""Feeds a node in another process with a simulated flight, in real time, and measures it."""

import gc
import itertools
import math
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import FluidPressure, Imu, Range

from ssl_height_fusion.analysis import simulator
from ssl_height_fusion.analysis.simulator import scenarios
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.readings import GRAVITY_MPS2, stamp_ns
from ssl_height_fusion.ros.runtime import executor_for
from ssl_height_fusion.ros.sandbox import running, ssl_height

WARM_UP = 0.2  # of the run
_START_LIMIT_S = 60.0
_runs = itertools.count()


class Measured(NamedTuple):
    """Latency is the round trip from publishing an input to receiving its height."""

    p50_ms: float
    p99_ms: float
    cpu_percent: float
    memory_mib: float
    memory_growth_percent: float
    sent: int
    unanswered: int


def samples(rate_hz: float, seconds: float, imu: bool) -> list[tuple[str, float]]:
    """Each sensor in turn, every one at this rate."""
    flying = scenarios.script("demo", seed=1, duration_s=seconds)
    flying.range_sensor = replace(flying.range_sensor, rate_hz=rate_hz)
    flying.barometer = replace(flying.barometer, rate_hz=rate_hz)
    flying.imu = simulator.Imu(rate_hz=rate_hz)
    rows = flying.flight().rows.head(round(rate_hz * seconds))
    columns = {"pressure": "pressure_pa", "range": "range_m"} | (
        {"imu": "accel_z_mps2"} if imu else {}
    )
    values = rows[list(columns.values())].to_numpy().ravel().tolist()
    return list(zip(itertools.cycle(columns), values))


def measure(command: Sequence[str], inputs: list[tuple[str, float]], seconds: float) -> Measured:
    namespace = f"/load{next(_runs)}"
    node = Node("load", namespace=namespace, start_parameter_services=False)
    executor, heard_s = executor_for(node), {}
    messages = {
        "pressure": FluidPressure(),
        "range": Range(min_range=0.2, max_range=4.0),
        "imu": Imu(),
    }
    outputs = {
        name: node.create_publisher(type(each), name, qos_profile_sensor_data)
        for name, each in messages.items()
    }

    def on_height(message: PoseWithCovarianceStamped) -> None:
        heard_s[stamp_ns(message)] = time.perf_counter()

    def spin_until(end_s: float) -> None:
        while (left_s := end_s - time.perf_counter()) > 0.0:
            executor.spin_once(timeout_sec=left_s)

    def feed(part: Iterator[tuple[int, tuple[str, float]]]) -> dict[int, float]:
        sent_s, due_s = {}, time.perf_counter()
        for number, (name, value) in part:
            due_s = max(due_s + step_s, time.perf_counter() - 0.02)
            executor.spin_once(timeout_sec=0.0)
            spin_until(due_s)
            message, stamp = messages[name], 1000 * SECOND_NS + round(number * step_s * SECOND_NS)
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND_NS)
            if name == "imu":
                message.linear_acceleration.z = value + GRAVITY_MPS2
            else:
                setattr(message, "range" if name == "range" else "fluid_pressure", value)
                sent_s[stamp] = time.perf_counter()
            outputs[name].publish(message)
        return sent_s

    node.create_subscription(PoseWithCovarianceStamped, "height", on_height, 1000)
    step_s, numbered = seconds / len(inputs), enumerate(inputs)
    arguments = ("--ros-args", "-r", f"__ns:={namespace}", "--log-level", "fatal")
    with running([*command, *arguments], stderr=subprocess.DEVNULL) as child:
        give_up_s = time.perf_counter() + _START_LIMIT_S
        while not (outputs["range"].get_subscription_count() and node.count_publishers("height")):
            if time.perf_counter() > give_up_s or child.poll() is not None:
                raise RuntimeError(f"{command} didn't start")
            time.sleep(0.05)
        spin_until(time.perf_counter() + 1.0)
        process = psutil.Process(child.pid)
        gc.disable()  # our own pauses would count as the node's latency
        feed(itertools.islice(numbered, round(len(inputs) * WARM_UP)))
        warm_bytes, _ = process.memory_info().rss, process.cpu_percent()
        sent_s = feed(numbered)
        cpu_percent, end_bytes = process.cpu_percent(), process.memory_info().rss
        spin_until(time.perf_counter() + 0.5)
        gc.enable()
    executor.shutdown()
    node.destroy_node()
    trips_ms = [1e3 * (heard_s[stamp] - at_s) for stamp, at_s in sent_s.items() if stamp in heard_s]
    p50_ms, p99_ms = np.percentile(trips_ms or [math.nan], [50, 99])
    growth = 100.0 * (end_bytes / warm_bytes - 1.0)
    unanswered = len(sent_s) - len(trips_ms)
    return Measured(p50_ms, p99_ms, cpu_percent, end_bytes / 2**20, growth, len(inputs), unanswered)


def endure(rate_hz: float, seconds: float) -> str:
    """All three inputs at this rate. The node records, which shows what it received."""
    with TemporaryDirectory() as folder:
        options = ("-p", "record:=true", "-p", f"record_folder:={folder}")
        inputs = samples(rate_hz, seconds, imu=True)
        result = measure(ssl_height("node", "--ros-args", *options), inputs, seconds)
        received = len(read_flight(next(Path(folder).iterdir())).rows)
    return (
        f"{rate_hz:g} Hz on each input for {seconds:g} s: {result.sent - received} of {result.sent}"
        f" inputs lost, {result.unanswered} unanswered, CPU {result.cpu_percent:.0f} %,"
        f" memory {result.memory_mib:.0f} MiB ({result.memory_growth_percent:+.1f} % after warm-up)"
    )
