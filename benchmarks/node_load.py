"""Feeds a node in another process with a simulated flight, in real time, and measures it."""

import gc
import itertools
import math
import subprocess
import time
from collections.abc import Mapping, Sequence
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

from examples.sandbox import running, ssl_height
from ssl_height_fusion.analysis import simulator
from ssl_height_fusion.analysis.simulator import scenarios
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.readings import GRAVITY_MPS2, stamp_ns
from ssl_height_fusion.ros.runtime import executor_for

WARM_UP = 0.2  # of the run
_START_LIMIT_S = 60.0
_COLUMNS = {"imu": "accel_z_mps2", "pressure": "pressure_pa", "range": "range_m"}
_MOST_GREETINGS = 100
_START_S = 1000.0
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


class Sample(NamedTuple):
    time_s: float
    topic: str
    value: float


def samples(rates_hz: Mapping[str, float], seconds: float) -> list[Sample]:
    """A simulated flight. The sensors are out of step, as real ones are."""
    flying = scenarios.script("demo", seed=1, duration_s=seconds)
    flying.range_sensor = replace(flying.range_sensor, rate_hz=rates_hz["range"])
    flying.barometer = replace(flying.barometer, rate_hz=rates_hz["pressure"])
    flying.imu = simulator.Imu(rate_hz=rates_hz["imu"])
    rows, stagger_s = flying.flight().rows, 1.0 / max(rates_hz.values()) / len(_COLUMNS)
    return sorted(
        Sample(time_s + place * stagger_s, topic, value)
        for place, (topic, column) in enumerate(_COLUMNS.items())
        for time_s, value in rows[["time_s", column]].dropna().to_numpy().tolist()
        if time_s < seconds
    )


def cpu_s(pid: int) -> float:
    """Of all a process's threads, to the nanosecond: psutil has only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)  # what Linux's clock_getcpuclockid gives


def measure(command: Sequence[str], inputs: list[Sample]) -> Measured:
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

    def feed(part: list[Sample]) -> dict[int, float]:
        sent_s, due_s, last_s = {}, time.perf_counter(), part[0].time_s
        for time_s, name, value in part:
            due_s, last_s = max(due_s + time_s - last_s, time.perf_counter() - 0.02), time_s
            executor.spin_once(timeout_sec=0.0)
            spin_until(due_s)
            message, stamp = messages[name], round((_START_S + time_s) * SECOND_NS)
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND_NS)
            if name == "imu":
                message.linear_acceleration.z = value + GRAVITY_MPS2
            else:
                setattr(message, "range" if name == "range" else "fluid_pressure", value)
                sent_s[stamp] = time.perf_counter()
            outputs[name].publish(message)
        return sent_s

    node.create_subscription(PoseWithCovarianceStamped, "height", on_height, 1000)
    warm_up = round(len(inputs) * WARM_UP)
    arguments = ("--ros-args", "-r", f"__ns:={namespace}", "--log-level", "fatal")
    with running([*command, *arguments], stderr=subprocess.DEVNULL) as child:
        give_up_s = time.perf_counter() + _START_LIMIT_S
        while not (outputs["range"].get_subscription_count() and node.count_publishers("height")):
            if time.perf_counter() > give_up_s or child.poll() is not None:
                raise RuntimeError(f"{command} didn't start")
            time.sleep(0.05)
        for greeting in range(_MOST_GREETINGS):  # the node may take 3 s longer to find us
            feed([Sample(-1.0 + greeting / _MOST_GREETINGS, "range", 0.21)])
            spin_until(time.perf_counter() + 0.1)
            if heard_s:
                break
        process = psutil.Process(child.pid)
        gc.disable()  # our own pauses would count as the node's latency
        feed(inputs[:warm_up])
        warm_bytes, start_s, used_s = (
            process.memory_info().rss,
            time.perf_counter(),
            cpu_s(child.pid),
        )
        sent_s = feed(inputs[warm_up:])
        cpu_percent = 100.0 * (cpu_s(child.pid) - used_s) / (time.perf_counter() - start_s)
        end_bytes = process.memory_info().rss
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
        inputs = samples(dict.fromkeys(_COLUMNS, rate_hz), seconds)
        result = measure(ssl_height("node", "--ros-args", *options), inputs)
        times_s = read_flight(next(Path(folder).iterdir())).rows.time_s
        received = (times_s >= _START_S).sum()
    return (
        f"{rate_hz:g} Hz on each input for {seconds:g} s: {result.sent - received} of {result.sent}"
        f" inputs lost, {result.unanswered} unanswered, CPU {result.cpu_percent:.0f} %,"
        f" memory {result.memory_mib:.0f} MiB ({result.memory_growth_percent:+.1f} % after warm-up)"
    )
