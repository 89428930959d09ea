"""What is wrong with the topics that were heard, and which to use. No ROS here."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.ros.health import SLOW_HZ

_OWN_OUTPUT = "/height/range"
_ROUND_TRIP_NS = SECOND_NS // 4


class Sample(NamedTuple):
    arrival_ns: int  # on the system clock
    stamp_ns: int
    values: tuple[float, ...]  # as ros.readings gives them


@dataclass
class Heard:
    topic: str
    kind: str  # range, scan, pressure or imu
    reliable: bool
    publishers: int = 1
    samples: list[Sample] = field(default_factory=list)

    @property
    def rate_hz(self) -> float:
        span_ns = self.samples[-1].arrival_ns - self.samples[0].arrival_ns if self.samples else 0
        return (len(self.samples) - 1) * SECOND_NS / span_ns if span_ns else 0.0


class Graph(NamedTuple):
    topics: list[Heard]
    has_clock: bool


class Problem(NamedTuple):
    text: str
    fatal: bool = False  # the topic can't be an input


Findings = list[tuple[Heard, list[Problem]]]


def examine(graph: Graph) -> Findings:
    return [(heard, list(_problems(heard, graph))) for heard in graph.topics]


def describe(findings: Findings) -> Iterator[str]:
    for heard, problems in findings:
        qos = "reliable" if heard.reliable else "best effort"
        verdict = "unusable" if _fatal(problems) else "usable" if problems else "good"
        yield f"{heard.topic}: {heard.kind}, {heard.rate_hz:.1f} Hz, {qos}, {verdict}"
        yield from (f"  - {problem.text}" for problem in problems)


def launch_command(findings: Findings, graph: Graph) -> str:
    """With the soundest topic of each kind, from the same vehicle as far as names tell."""
    usable = [(heard, problems) for heard, problems in findings if not _fatal(problems)]
    words = ["ros2 launch ssl_height_fusion fusion.launch.py"]
    vehicle = ""
    for role, kinds in (("range", "range scan"), ("pressure", "pressure"), ("imu", "imu")):
        ranked = [
            (
                heard.topic.split("/")[1] != vehicle,
                len(problems),
                -heard.rate_hz,
                heard.topic,
                heard,
            )
            for heard, problems in usable
            if heard.kind in kinds.split()
        ]
        if not ranked and role != "imu":
            raise HeightFusionError(
                f"no usable {role} topic: start its driver (in MAVROS, its plugin and its stream), "
                "and check ROS_DOMAIN_ID"
            )
        if ranked:
            best = min(ranked)[-1]
            vehicle = vehicle or best.topic.split("/")[1]
            words.append(f"{best.kind}:={best.topic}")
    return " ".join(words + ["use_sim_time:=true"] * graph.has_clock)


def _fatal(problems: list[Problem]) -> bool:
    return any(problem.fatal for problem in problems)


def _problems(heard: Heard, graph: Graph) -> Iterator[Problem]:
    if heard.topic.endswith(_OWN_OUTPUT):
        yield Problem("this is the node's own output: never use it as the range", True)
        return
    if not heard.samples:
        yield Problem("no messages came: request the stream, or check the driver", True)
        return
    if heard.rate_hz < SLOW_HZ:
        yield Problem("slow: raise the stream's rate to 10 Hz or more")
    if heard.publishers > 1:
        yield Problem(f"{heard.publishers} publishers share it: give each sensor its own topic")
    yield from _stamp_problems(heard.samples, graph.has_clock)
    values = [sample.values for sample in heard.samples]
    if heard.kind == "pressure":
        yield from _pressure_problems([pressure for (pressure,) in values])
    elif heard.kind == "imu":
        yield from _imu_problems(values)
    else:
        yield from _range_problems(values)
        if any(_echoes(heard, own) for own in graph.topics if own.topic.endswith(_OWN_OUTPUT)):
            yield Problem(
                "it repeats the node's own height/range: use the real sensor's topic", True
            )


def _stamp_problems(samples: list[Sample], has_clock: bool) -> Iterator[Problem]:
    stamps = [sample.stamp_ns for sample in samples]
    if 0 in stamps:
        yield Problem("stamps are zero, so arrival time will be used: stamp them in the driver")
        return
    if any(later <= earlier for earlier, later in pairwise(stamps)):
        yield Problem("stamps repeat or go back: check the driver, and let time sync settle")
    lag_s = median(sample.arrival_ns - sample.stamp_ns for sample in samples) / SECOND_NS
    if abs(lag_s) > 0.5 and not has_clock:
        side = "behind" if lag_s > 0 else "ahead of"
        yield Problem(f"stamps are {abs(lag_s):.1f} s {side} this computer: sync the clocks")


def _pressure_problems(pressures: list[float]) -> Iterator[Problem]:
    units = [reading[1] for reading in map(pressure_altitude, pressures) if reading]
    if not units:
        yield Problem(
            f"{pressures[-1]:g} is no air pressure: use the static pressure's topic", True
        )
    elif units[-1] != "Pa":
        yield Problem(f"values are in {units[-1]}, which the node converts: better publish Pa")
    if units and len(pressures) > 10 and len(set(pressures)) == 1:
        yield Problem("the value never changes: check that the barometer isn't frozen")


def _imu_problems(values: list[tuple[float, ...]]) -> Iterator[Problem]:
    tilts = [tilt for _, tilt, *_ in values if math.isfinite(tilt)]
    accelerations = [accel for accel, *_ in values if math.isfinite(accel)]
    if not tilts:
        yield Problem("it has no orientation: use a filtered IMU topic", True)
    elif median(tilts) > math.pi / 2:
        yield Problem("it is upside down: publish it with z up, as in base_link", True)
    elif accelerations and abs(median(accelerations)) > 5.0:
        yield Problem("z doesn't read +9.8 m/s² at rest: check its unit, sign and gravity", True)


def _range_problems(values: list[tuple[float, ...]]) -> Iterator[Problem]:
    _, min_m, max_m = values[-1]
    ranges = [range_m for range_m, *_ in values if min_m <= range_m < max_m and range_m > 0.0]
    if min_m == max_m:
        yield Problem("equal limits mark a binary sensor, which gives no distance", True)
    elif ranges and median(ranges) > 150.0:
        yield Problem(f"{median(ranges):g} looks like cm or mm: publish metres", True)
    elif max_m >= 1000.0:
        yield Problem("it declares no real limits: set range_min_m and range_max_m")
    elif not ranges:
        yield Problem("no reading is within its limits: normal on the ground, else check it")


def _echoes(heard: Heard, own: Heard) -> bool:
    """Whether each reading is one that we had just sent, cut to whole centimetres.

    Our output also follows a real sensor closely, but later: so a new value must be ours first.
    """
    arrivals = [sample.arrival_ns for sample in own.samples]
    news = [now for last, now in pairwise(heard.samples) if now.values[0] != last.values[0]]
    matches = 0
    for arrival_ns, _, (range_m, *_) in news:
        start, end = (bisect_left(arrivals, arrival_ns - age) for age in (_ROUND_TRIP_NS, 0))
        matches += any(-1e-4 < sent.values[0] - range_m < 0.0101 for sent in own.samples[start:end])
    return len(news) >= 5 and matches >= 0.95 * len(news)
