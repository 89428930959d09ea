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
from ssl_height_fusion.core.geometry import MAX_RANGE_M, Geometry, rotated
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.ros.health import SLOW_HZ

_OWN_OUTPUTS = "/height/range", "/height/odometry"
_FUSED_BY_MAVROS = "global_position/global", "global_position/local", "local_position/odom"
_ROUND_TRIP_NS = SECOND_NS // 4  # to an autopilot and back, at the most
_RANGES, _LAND_DETECTORS = ("range", "scan"), ("landed", "extended_state")
_OUTSIDE = "gnss", "visual_odometry"
_SAME_GROUND_M, _SAME_GROUND_SHARE = 0.5, 0.2  # two sensors that look down agree this well


class Sample(NamedTuple):
    arrival_ns: int  # on the system clock
    stamp_ns: int
    values: tuple[float, ...]  # as messages.readings gives them


@dataclass
class Heard:
    topic: str
    kind: str  # the launch argument that would take it
    reliable: bool
    publishers: int = 1
    samples: list[Sample] = field(default_factory=list)
    frame: str = ""
    ours: bool = False  # the node publishes it
    rotation_rad: tuple[float, ...] | None = None  # by /tf_static

    @property
    def own_output(self) -> bool:
        return self.ours or self.topic.endswith(_OWN_OUTPUTS)

    @property
    def vehicle(self) -> str:
        return self.topic.split("/")[1]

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
        if heard.kind in _RANGES and not _fatal(problems):
            yield f"  - {_aim(heard.rotation_rad)}"


def _aim(rotation_rad: tuple[float, ...] | None) -> str:
    if rotation_rad is None:
        return "taken to look straight down: if it doesn't, set range_rotation_rad"
    slant_rad = math.acos(rotated((0.0, 0.0, 1.0), rotation_rad)[2])
    return f"looks {math.degrees(slant_rad):.0f}° from straight down, by /tf_static"


def launch_command(findings: Findings, graph: Graph) -> str:
    """With the soundest topics of each kind, from the same vehicle as far as names tell."""
    usable = [each for each in findings if not _fatal(each[1])]
    usable.sort(key=lambda each: (len(each[1]), each[0].rotation_rad is None, -each[0].rate_hz))
    ranked = [heard for heard, _ in usable]
    chosen = [heard for heard in ranked if heard.kind in _RANGES][:1]
    with_barometers = {heard.vehicle for heard in ranked if heard.kind == "pressure"}
    if not (chosen and with_barometers):
        raise HeightFusionError(
            f"no usable {'pressure' if chosen else 'range'} topic: start its driver "
            "(in MAVROS, its plugin and its stream), and check ROS_DOMAIN_ID"
        )
    if (vehicle := chosen[0].vehicle) in with_barometers:  # then any other is another vehicle's
        ranked = [heard for heard in ranked if heard.vehicle not in with_barometers - {vehicle}]
    ranked.sort(key=lambda heard: heard.vehicle != vehicle)
    for heard in ranked:
        if heard.kind in _RANGES and all(_adds_to(heard, each) for each in chosen):
            chosen.append(heard)
    words = ["ros2 launch ssl_height_fusion fusion.launch.py"]
    for name, heard in zip(RANGE_NAMES, chosen, strict=False):
        words.append(f"{name.replace('range', heard.kind)}:={heard.topic}")
    # Odometry is left to the user, as nothing shows whether it already contains our output.
    for kinds in (["pressure"], ["imu"], _LAND_DETECTORS, ["gnss"]):
        words += [f"{heard.kind}:={heard.topic}" for heard in ranked if heard.kind in kinds][:1]
    return " ".join(words + ["use_sim_time:=true"] * graph.has_clock)


def _adds_to(heard: Heard, chosen: Heard) -> bool:
    """Whether it is another sensor, and one that is known to look at the same ground."""
    if heard is chosen or heard.frame == chosen.frame != "":  # a filter's output keeps the frame
        return False
    if heard.samples[-1].values[2] >= MAX_RANGE_M:  # MAVROS repeats a sensor, without its limits
        return False
    mine, theirs = (median(_in_limits(each.samples) or [math.nan]) for each in (heard, chosen))
    agrees = math.isclose(mine, theirs, abs_tol=_SAME_GROUND_M, rel_tol=_SAME_GROUND_SHARE)
    return agrees or heard.rotation_rad is not None


def _in_limits(samples: list[Sample]) -> list[float]:
    values = (sample.values for sample in samples)
    return [range_m for range_m, min_m, max_m in values if min_m <= range_m < max_m and range_m > 0]


def _fatal(problems: list[Problem]) -> bool:
    return any(problem.fatal for problem in problems)


def _problems(heard: Heard, graph: Graph) -> Iterator[Problem]:
    if heard.own_output:
        yield Problem("this is the node's own output: never use it as an input", True)
        return
    if heard.topic.endswith(_FUSED_BY_MAVROS):
        yield Problem("the autopilot has fused the barometer into it: use the raw GNSS fix", True)
        return
    if heard.kind in _LAND_DETECTORS:  # they may speak only when something changes
        return
    if not heard.samples:
        yield Problem("no messages came: request the stream, or check the driver", True)
        return
    if heard.rate_hz < SLOW_HZ and heard.kind not in _OUTSIDE:
        yield Problem("slow: raise the stream's rate to 10 Hz or more")
    if heard.publishers > 1:
        yield Problem(f"{heard.publishers} publishers share it: give each sensor its own topic")
    yield from _stamp_problems(heard.samples, graph.has_clock)
    values = [sample.values for sample in heard.samples]
    if heard.kind == "pressure":
        yield from _pressure_problems([pressure for (pressure,) in values])
    elif heard.kind == "imu":
        yield from _imu_problems(values, heard.rotation_rad or (0.0, 0.0, 0.0))
    elif heard.kind == "visual_odometry":
        yield Problem("add it yourself, if it contains neither our output nor the barometer")
    elif heard.kind == "gnss":
        if not any(math.isfinite(altitude_m) for (altitude_m,) in values):
            yield Problem("it has no fix, so it is of no use until it has one")
    else:
        yield from _range_problems(heard.samples)
        own_ranges = [each for each in graph.topics if each.own_output and each.kind == "range"]
        if any(_echoes(heard, own) for own in own_ranges):
            yield Problem("it repeats the node's own height/range: use the real sensor", True)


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
        yield Problem(f"{pressures[-1]:g} is no air pressure: use the static pressure", True)
    elif units[-1] != "Pa":
        yield Problem(f"values are in {units[-1]}, which the node converts: better publish Pa")
    if units and len(pressures) > 10 and len(set(pressures)) == 1:
        yield Problem("the value never changes: check that the barometer isn't frozen")


def _imu_problems(
    values: list[tuple[float, ...]], rotation_rad: tuple[float, ...]
) -> Iterator[Problem]:
    geometry = Geometry(Parameters(imu_rotation_rad=rotation_rad))
    uprights = [geometry.up(0.0)[2] for _, *tilt in values if geometry.add_tilt(0.0, *tilt)]
    accelerations = [accel for accel, *_ in values if math.isfinite(accel)]
    if not uprights and accelerations:
        yield Problem("it has no orientation, so ranges aren't corrected for tilt")
    elif not uprights:
        yield Problem("it has no orientation, and no acceleration with gravity in m/s²", True)
    elif median(uprights) < math.cos(Parameters().max_tilt_rad):
        yield Problem("its z is not up: set imu_rotation_rad, then add it yourself", True)
    elif accelerations and abs(median(accelerations)) > 5.0:
        yield Problem("z doesn't read +9.8 m/s² at rest: check its unit, sign and gravity", True)


def _range_problems(samples: list[Sample]) -> Iterator[Problem]:
    (_, min_m, max_m), ranges = samples[-1].values, _in_limits(samples)
    if min_m == max_m:
        yield Problem("equal limits mark a binary sensor, which gives no distance", True)
    elif ranges and median(ranges) > 150.0:
        yield Problem(f"{median(ranges):g} looks like cm or mm: publish metres", True)
    elif max_m >= MAX_RANGE_M:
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
