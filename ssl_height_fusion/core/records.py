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


# Looking a member up on its enum costs as much as ten additions, and these are on every path.
FUSED, REPEATED = Verdict.FUSED, Verdict.REPEATED


class Mode(str, Enum):
    """What the height rests on."""

    WAITING = "waiting"
    LEARNING = "learning"
    FUSING = "fusing"
    TOO_CLOSE = "too close"
    PRESSURE_ONLY = "pressure only"
    RANGE_ONLY = "range only"
    ON_GROUND = "on ground"
    LOST = "lost"


class Explanation(str, Enum):
    """Why the sensors don't tell the same story, in an operator's words."""

    NONE = "all agree"
    TERRAIN = "ground changed"
    RANGE_BLOCKED = "range blocked"  # stuck, covered, or false echoes
    RANGE_SATURATED = "range saturated"
    RANGE_UNIT = "range in the wrong unit"
    RANGE_LATE = "range late"
    PRESSURE_STEP = "barometer stepped"
    PRESSURE_LAG = "barometer lags"
    IMU_FAULT = "accelerometer wrong"


@dataclass(slots=True)
class SensorRecord:
    """One sensor's last reading and running counts. Innovations are NaN when there was none."""

    verdict: Verdict = Verdict.INVALID
    innovation_m: float = math.nan
    innovation_variance_m2: float = math.nan
    received_s: float = -math.inf
    accepted_s: float = -math.inf
    interval_s: float = math.nan
    patience_s: float = 2.1  # how long after a reading the next is overdue
    rejections: Counter[Verdict] = field(default_factory=Counter)

    def note(self, time_s: float, verdict: Verdict) -> bool:
        """Count a reading; true if it was accepted."""
        gap_s, interval_s = time_s - self.received_s, self.interval_s
        if 0.0 < gap_s < 5.0:
            # An outage is not a change of rate, so one gap can lengthen the interval only so much.
            if gap_s > 4.0 * interval_s:
                gap_s = 4.0 * interval_s
            self.interval_s = interval_s + 0.1 * (gap_s - interval_s) if interval_s > 0.0 else gap_s
            self.patience_s = 2.0 * self.interval_s + 0.1
        self.received_s, self.verdict = time_s, verdict
        if verdict is FUSED or verdict is REPEATED:
            self.accepted_s = time_s
            return True
        self.rejections[verdict] += 1
        return False


class Status(NamedTuple):
    """What a controller needs to know. `resets` counts the times the altitude got a new origin."""

    valid: bool
    mode: Mode
    range_age_s: float
    terrain_steps: int
    resets: int
    sensors_disagree: bool
    explanation: Explanation  # the likeliest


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
    range_delay_s: float = math.nan
    pressure_lag_s: float = math.nan
    accel_bias_mps2: float = math.nan


class Mapping(NamedTuple):
    """The buffered pairs and the curve learned from them, for plots."""

    pressure_altitudes_m: list[float]
    heights_m: list[float]
    curve_pressure_altitudes_m: list[float]
    curve_heights_m: list[float]
    target_variance_m2: float  # the paper's T, G and F
    primary_variance_m2: float
    secondary_variance_m2: float
