"""What a user can tell a reader: where a quantity is in the log, and in which unit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ssl_height_fusion.core.errors import HeightFusionError

_LENGTH = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
# Each quantity's units, as multiples of the first, which is the one a Flight holds.
UNITS: dict[str, dict[str, float]] = {
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "range": _LENGTH,
    "pressure": {"pa": 1.0, "hpa": 100.0, "mbar": 100.0, "kpa": 1000.0},
    "truth": _LENGTH,
    "accel_z": {"mps2": 1.0, "g": 9.80665},
    "tilt": {"rad": 1.0, "deg": math.pi / 180.0},
    "peer_height": _LENGTH,
    "range_min": _LENGTH,
    "range_max": _LENGTH,
    "up_x": {"": 1.0},
    "up_y": {"": 1.0},
}
COLUMNS = {name: f"{name}_{next(iter(units))}".rstrip("_") for name, units in UNITS.items()}
NOTHING = "none"


@dataclass(frozen=True)
class ReadOptions:
    """`use` names a topic, column or sensor instance for a quantity; `units` gives its unit."""

    use: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_names("--use", self.use, [*UNITS, "imu"])
        _check_names("--unit", self.units, [name for name in UNITS if "" not in UNITS[name]])
        for name, unit in self.units.items():
            if unit.lower() not in UNITS[name]:
                known = ", ".join(UNITS[name])
                raise HeightFusionError(f"unknown unit {unit} for {name}: use one of {known}")

    def scale(self, quantity: str) -> float:
        """What turns the log's values into a Flight's."""
        return UNITS[quantity].get(self.units.get(quantity, "").lower(), 1.0)

    def pick(self, quantity: str, candidates: Sequence[str]) -> str | None:
        """The source of a quantity: the one asked for, or else the only one there is."""
        listed = ", ".join(candidates)
        asked = self.use.get(quantity)
        if asked == NOTHING:
            return None
        if asked is not None:
            for candidate in candidates:
                if candidate.lstrip("/") == asked.lstrip("/"):
                    return candidate
            fix = f"use one of {listed}" if candidates else f"leave out --use {quantity}"
            raise HeightFusionError(f"no {quantity} samples in {asked}: {fix}")
        if len(candidates) > 1:
            raise HeightFusionError(
                f"{quantity} could be any of {listed}: pick one, as in "
                f"--use {quantity}={candidates[0]}"
            )
        return candidates[0] if candidates else None


def _check_names(option: str, given: Mapping[str, str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise HeightFusionError(f"{option} doesn't know {name}: use one of {', '.join(known)}")
