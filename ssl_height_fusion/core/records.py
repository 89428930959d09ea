"""What the estimator reports."""

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple


class Estimate(NamedTuple):
    """Height is above the surface below; altitude is above the first surface seen."""

    time_s: float
    height_m: float
    variance_m2: float
    altitude_m: float
    altitude_variance_m2: float
    speed_mps: float
    speed_variance_m2ps2: float


class Verdict(str, Enum):
    """What became of a reading."""

    FUSED = "fused"
    REPEATED = "repeated"  # the last measurement, sent again: no news, and no fault
    INVALID = "invalid"
    LATE = "late"
    NO_ECHO = "no echo"
    TOO_CLOSE = "too close"
    TILTED = "tilted"
    FROZEN = "frozen"
    OUTLIER = "outlier"


class Mode(str, Enum):
    """What the height rests on."""

    WAITING = "waiting"
    LEARNING = "learning"
    FUSING = "fusing"
    TOO_CLOSE = "too close"
    PRESSURE_ONLY = "pressure only"
    RANGE_ONLY = "range only"
    LOST = "lost"


@dataclass(slots=True)
class SensorRecord:
    """One sensor's last reading and running counts. Innovations are NaN when there was none."""

    verdict: Verdict = Verdict.INVALID
    innovation_m: float = math.nan
    innovation_variance_m2: float = math.nan
    received_s: float = -math.inf
    accepted_s: float = -math.inf
    interval_s: float = math.nan
    rejections: Counter[Verdict] = field(default_factory=Counter)


class Status(NamedTuple):
    """What a controller needs to know. `resets` counts the times the altitude got a new origin."""

    valid: bool
    mode: Mode
    range_age_s: float
    terrain_steps: int
    resets: int
    sensors_disagree: bool


class Learning(NamedTuple):
    """What has been learned so far. NaN or None means not known yet."""

    refits: int
    buffer_fill: float  # 0 to 1
    range_noise_m: float  # one sigma, at the present height
    pressure_noise_m: float
    pressure_scale: float  # metres of height per metre of standard-atmosphere altitude
    fusion_pays: bool | None  # the paper's condition
    surface: int
    ceiling_m: float  # above it the range sensor gives little over this surface


class Mapping(NamedTuple):
    """The buffered pairs and the curve learned from them, for plots."""

    pressure_altitudes_m: list[float]
    heights_m: list[float]
    curve_pressure_altitudes_m: list[float]
    curve_heights_m: list[float]
    target_variance_m2: float  # the paper's T, G and F
    primary_variance_m2: float
    secondary_variance_m2: float
