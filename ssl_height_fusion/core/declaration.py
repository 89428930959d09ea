"""Parameters declared once, as dataclass fields with a unit, bounds and a description."""

import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from ssl_height_fusion.core.errors import HeightFusionError

Value = bool | float | str | tuple[float, ...]
Self = TypeVar("Self", bound="Declared")


@dataclass(frozen=True)
class Declaration:
    """Everything that ROS, `--set` and the reference table need to know about a parameter."""

    default: Value
    description: str
    unit: str = ""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    choices: tuple[str, ...] = ()
    lengths: range = range(0)  # that a list may have, beside its default's
    method: str = ""  # the only method that honours it
    live: bool = False  # safe to change in flight

    def checked(self, name: str, value: object) -> Value:
        """The value in its declared type, or an error that says what would do."""
        if isinstance(self.default, tuple):
            lengths = len(self.default), *self.lengths
            if not isinstance(value, list | tuple) or len(value) not in lengths:
                shown = lengths if len(lengths) < 6 else (*lengths[:3], f"so on to {lengths[-1]}")
                raise _refusal(name, value, f"a list of {' or '.join(map(str, shown))} numbers")
            return tuple(self._number(name, item) for item in value)
        if isinstance(self.default, float):
            return self._number(name, value)
        if isinstance(self.default, bool):
            if not isinstance(value, bool):
                raise _refusal(name, value, "true or false")
            return value
        if not isinstance(value, str) or (self.choices and value not in self.choices):
            raise _refusal(name, value, " or ".join(self.choices) or "text")
        return value

    def _number(self, name: str, value: object) -> float:
        low, high = self.bounds
        if isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high:
            return float(value)
        raise _refusal(name, value, f"a number from {low:g} to {high:g} {self.unit}".strip())


def _refusal(name: str, value: object, expected: str) -> HeightFusionError:
    return HeightFusionError(
        f"parameter {name} can't be {reprlib.repr(value)}: set it to {expected}"
    )


def declare(default: Value, description: str, **details: Any) -> Any:
    """A dataclass field that carries its Declaration."""
    declaration = Declaration(default, description, **details)
    return field(default=default, metadata={"declaration": declaration})


@dataclass(frozen=True)
class Declared:
    """A set of declared parameters, checked on construction."""

    def __post_init__(self) -> None:
        for name, declaration in self.declarations().items():
            object.__setattr__(self, name, declaration.checked(name, getattr(self, name)))

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["declaration"] for each in fields(cls)}

    def updated(self: Self, values: Mapping[str, object]) -> Self:
        """A copy with these values."""
        known = self.declarations()
        for name in values:
            if name not in known:
                close = get_close_matches(str(name), known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"
                raise HeightFusionError(f"unknown parameter {name}: {hint}")
        return replace(self, **values)

    def changed(self) -> dict[str, Value]:
        """The values that differ from their defaults."""
        return {
            name: getattr(self, name)
            for name, declaration in self.declarations().items()
            if getattr(self, name) != declaration.default
        }
