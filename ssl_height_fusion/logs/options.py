"""What a user can tell a reader: where a quantity is in the log, and in which unit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ssl_height_fusion.core.barometer import pressure_at
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.messages.readings import GRAVITY_MPS2

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
# Each quantity's units, as multiples of the first, which is the one a Flight holds.
UNITS: dict[str, dict[str, float]] = {
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "range": LENGTHS,
    "pressure": {"pa": 1.0, "hpa": 100.0, "mbar": 100.0, "kpa": 1000.0} | LENGTHS,
    "truth": LENGTHS,
    "accel_z": {"mps2": 1.0, "g": GRAVITY_MPS2},
    "tilt": {"rad": 1.0, "deg": math.pi / 180.0},
    "peer_height": LENGTHS,
    **{name + end: LENGTHS for name in RANGE_NAMES for end in ("", "_min", "_max")},
    **dict.fromkeys(("outside_altitude", "peer_altitude"), LENGTHS),
    **{name: {"": 1.0} for name in ("up_x", "up_y", "landed", "armed", "flight_mode")},
}
COLUMNS = {name: f"{name}_{next(iter(units))}".rstrip("_") for name, units in UNITS.items()}
NOTHING = "none"
_RANGE_OF_LIMIT = {name + end: name for name in RANGE_NAMES for end in ("_min", "_max")}
_OF_THE_IMU = ("accel_z", "tilt", "up_x", "up_y")


@dataclass(frozen=True)
class ReadOptions:
    """`use` names a topic, column or sensor instance for a quantity; `units` gives its unit.

    `parameters` are those that the user has set, of which `base_frame` and mountings matter here.
    """

    use: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_names("--use", self.use, [*UNITS, "imu"])
        _check_names("--unit", self.units, [name for name in UNITS if "" not in UNITS[name]])
        for name, unit in self.units.items():
            if unit.lower() not in UNITS[name]:
                known = ", ".join(UNITS[name])
                raise HeightFusionError(f"unknown unit {unit} for {name}: use one of {known}")
        named = [it.lstrip("/") for name in RANGE_NAMES if (it := self.use.get(name))]
        if twice := [each for each in named if each != NOTHING and named.count(each) > 1]:
            raise HeightFusionError(f"--use gives {twice[0]} as two range sensors: remove one")

    def leaves_out(self, quantity: str) -> bool:
        owner = "imu" if quantity in _OF_THE_IMU else quantity
        return quantity != "time" and NOTHING in (self.use.get(quantity), self.use.get(owner))

    def gives_unit(self, quantity: str) -> bool:
        return quantity in self.units or _RANGE_OF_LIMIT.get(quantity) in self.units

    def converted(self, rows: pd.DataFrame, stated: Mapping[str, str]) -> pd.DataFrame:
        """The rows in a Flight's units, from the user's or else from those that the log states."""
        of_limits = {  # they go with their range, unless the log sets them apart from it
            limit: self.units[name]
            for limit, name in _RANGE_OF_LIMIT.items()
            if name in self.units and stated.get(limit) in (None, stated.get(name))
        }
        for quantity, unit in {**stated, **of_limits, **self.units}.items():
            column, unit = COLUMNS[quantity], unit.lower()
            if column in rows and unit:
                values = rows[column] * UNITS[quantity][unit]
                altitudes = quantity == "pressure" and unit in LENGTHS
                rows = rows.assign(**{column: pressure_at(values) if altitudes else values})
        return rows

    def pick(self, quantity: str, candidates: Sequence[str]) -> str | None:
        """The source that the user asked for, which has to be among these."""
        if (asked := self.use[quantity]) == NOTHING:
            return None
        for candidate in candidates:
            if candidate.lstrip("/") == asked.lstrip("/"):
                return candidate
        fix = f"use one of {', '.join(candidates)}" if candidates else f"leave out --use {quantity}"
        raise HeightFusionError(f"no {quantity} samples in {asked}: {fix}")


def _check_names(option: str, given: Mapping[str, str], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        listed = ", ".join(known)
        raise HeightFusionError(f"{option} doesn't know {unknown[0]}: use one of {listed}")
