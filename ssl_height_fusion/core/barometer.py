"""From a pressure in whatever unit to standard-atmosphere altitude."""

from typing import Any

SEA_LEVEL_PA = 101_325.0
_LAPSE_HEIGHT_M = 44_330.8
_EXPONENT = 0.190263
# From 12 km up to the bottom of a mine: narrow enough that no two units overlap.
_LOWEST_PA, _HIGHEST_PA = 19_000.0, 140_000.0
_PASCALS_PER_UNIT = ("Pa", 1.0), ("hPa", 100.0), ("Pa x 100", 0.01)


def pressure_altitude(pressure: float) -> tuple[float, str] | None:
    """The altitude in metres and the unit the pressure was in, or None if no air has it."""
    for unit, pascals_per_unit in _PASCALS_PER_UNIT:
        pressure_pa = pressure * pascals_per_unit
        if _LOWEST_PA < pressure_pa < _HIGHEST_PA:
            return _LAPSE_HEIGHT_M * (1.0 - (pressure_pa / SEA_LEVEL_PA) ** _EXPONENT), unit
    return None


def pressure_at(altitude_m: Any) -> Any:
    """The standard atmosphere's pressure in Pa, at an array of altitudes."""
    return SEA_LEVEL_PA * (1.0 - altitude_m / _LAPSE_HEIGHT_M) ** (1.0 / _EXPONENT)
