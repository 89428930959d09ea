"""The estimator's parameters. None is required."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from ssl_height_fusion.core.declaration import Declared, declare
from ssl_height_fusion.core.errors import HeightFusionError

# How the names of each range sensor's parameters, topic and columns begin.
RANGE_NAMES = ("range", "range2", "range3", "range4")


class RangeSensor(NamedTuple):
    """One range sensor's parameters, by the ends of their names."""

    min_m: float
    max_m: float
    position_m: tuple[float, ...]
    rotation_rad: tuple[float, ...]
    delay_s: float


def _limit(which: str, most_m: float) -> Any:
    text = f"The range sensor's {which} limit. 0 takes it from the messages."
    return declare(0.0, text, unit="m", bounds=(0.0, most_m), live=True)


def _position() -> Any:
    text = "Where the range sensor sits in base_link: forward, left, up."
    return declare((0.0, 0.0, 0.0), text, unit="m", bounds=(-5.0, 5.0))


def _rotation(text: str = "The range sensor's roll, pitch and yaw from straight down.") -> Any:
    return declare((0.0, 0.0, 0.0), text, unit="rad", bounds=(-math.tau, math.tau))


def _delay() -> Any:
    text = "How much older a range is than its stamp."
    return declare(0.0, text, unit="s", bounds=(0.0, 0.5), method="adaptive", live=True)


@dataclass(frozen=True)
class Parameters(Declared):
    """Settings for a HeightEstimator."""

    method: str = declare(
        "adaptive", "The self-tuning filter, or the published one.", choices=("adaptive", "paper")
    )
    primary: str = declare(
        "range", "The cue that teaches the other.", choices=("range", "pressure"), method="paper"
    )
    primary_noise_m: float = declare(
        0.0,
        "The primary cue's noise, one sigma; 0 estimates it.",
        unit="m",
        bounds=(0.0, 10.0),
        method="paper",
    )
    surface_model: bool = declare(
        True, "Learn the range sensor's behaviour per surface.", method="adaptive"
    )
    range_min_m: float = _limit("lower", 10.0)
    range_max_m: float = _limit("upper", 1000.0)
    range_position_m: tuple[float, ...] = _position()
    range_rotation_rad: tuple[float, ...] = _rotation()
    range_delay_s: float = _delay()
    range2_min_m: float = _limit("lower", 10.0)
    range2_max_m: float = _limit("upper", 1000.0)
    range2_position_m: tuple[float, ...] = _position()
    range2_rotation_rad: tuple[float, ...] = _rotation()
    range2_delay_s: float = _delay()
    range3_min_m: float = _limit("lower", 10.0)
    range3_max_m: float = _limit("upper", 1000.0)
    range3_position_m: tuple[float, ...] = _position()
    range3_rotation_rad: tuple[float, ...] = _rotation()
    range3_delay_s: float = _delay()
    range4_min_m: float = _limit("lower", 10.0)
    range4_max_m: float = _limit("upper", 1000.0)
    range4_position_m: tuple[float, ...] = _position()
    range4_rotation_rad: tuple[float, ...] = _rotation()
    range4_delay_s: float = _delay()
    imu_rotation_rad: tuple[float, ...] = _rotation("The IMU's roll, pitch and yaw in base_link.")
    max_tilt_rad: float = declare(
        0.7,
        "A range is not used while its beam is further than this from straight down.",
        unit="rad",
        bounds=(0.05, 1.4),
        live=True,
    )
    max_sigma_m: float = declare(
        5.0,
        "Status is invalid while the height's standard deviation is above this.",
        unit="m",
        bounds=(0.01, 1000.0),
        live=True,
    )
    model_noise: tuple[float, ...] = declare(
        (0.0,) * 12,
        "From `tune`: this vehicle's noises, in the order of docs/tuning.md. 0 is unknown.",
        bounds=(0.0, 25.0),
        method="adaptive",
    )
    model_pressure_scale: float = declare(
        1.0,
        "Learned: metres of height per metre of pressure altitude, to start from.",
        bounds=(0.4, 2.5),
        method="adaptive",
    )
    model_ceiling_m: float = declare(
        0.0,
        "Learned: the height at which the range sensor last ran out; 0 is unknown.",
        unit="m",
        bounds=(0.0, 1000.0),
        method="adaptive",
    )
    model_surfaces: tuple[float, ...] = declare(
        (0.0,),
        "Learned: the surface model to start from, 44 weights for each surface.",
        bounds=(-15.0, 15.0),
        lengths=range(44, 177, 44),
        method="adaptive",
    )
    model_habits: tuple[float, ...] = declare(
        (0.0,),
        "Learned: how the sensors and the vehicle usually move, to start from.",
        bounds=(-300.0, 300.0),
        lengths=range(43, 44),
        method="adaptive",
    )
    model_pairs: tuple[float, ...] = declare(
        (0.0,),
        "Learned: the kNN's buffer to start from, three numbers for each pair.",
        bounds=(-1000.0, 1000.0),
        lengths=range(3, 3001, 3),
        method="adaptive",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        declarations = self.declarations()
        for name in self.changed():
            needed = declarations[name].method
            if needed not in ("", self.method):
                raise HeightFusionError(
                    f"method {self.method} can't honour {name}: remove it, or use method {needed}"
                )
        for name, sensor in zip(RANGE_NAMES, self.range_sensors(), strict=True):
            if 0 < sensor.max_m <= sensor.min_m:
                raise HeightFusionError(
                    f"{name}_max_m is not above {name}_min_m: correct one of them"
                )

    def range_sensors(self) -> list[RangeSensor]:
        """In the order of RANGE_NAMES."""
        return [
            RangeSensor(*(getattr(self, f"{name}_{end}") for end in RangeSensor._fields))
            for name in RANGE_NAMES
        ]
