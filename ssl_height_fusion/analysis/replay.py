"""The onboard estimator, run over a log."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import count, repeat
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from ssl_height_fusion.core.adaptive.method import Witness
from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.method import UNSEEN_SPEED_MPS
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.core.records import Estimate, Mode, Status
from ssl_height_fusion.logs.flight import Flight

Settings = Parameters | Mapping[str, object] | None
Observer = Callable[[float, HeightEstimator], None]

_INPUTS = {
    **dict.fromkeys(("time_s", "range_m", "pressure_pa", "accel_z_mps2", "tilt_rad"), math.nan),
    **{"up_x": 0.0, "up_y": 0.0, "range_min_m": 0.0, "range_max_m": math.inf},
}
_OTHER_INPUTS = r"^(command|landed|outside_altitude_m|range[234](_min|_max)?_m)$"
_KINDS = {"row": int, **get_type_hints(Status)}
_NO_READING = (None, math.nan)  # a verdict and an innovation
_ROWS_AT_ONCE = 20_000  # bounds the memory for Python's own numbers


def flight_parameters(flight: Flight, settings: Settings = None) -> Parameters:
    """What the flight was recorded with, under any values that the caller has set."""
    given = settings.changed() if isinstance(settings, Parameters) else dict(settings or {})
    method = str(given.get("method", flight.parameters.get("method", Parameters().method)))
    return Parameters().updated(honoured(flight.parameters, method) | given)


def replay(
    flight: Flight,
    parameters: Settings = None,
    observe: Observer | None = None,
    observe_every_s: float = 1.0,
    progress: Callable[[float], None] = lambda share: None,
    witness: Witness | None = None,
) -> pd.DataFrame:
    """One row per input row with a range or a pressure, from the first estimate on.

    The index is the input row's position. While the estimate is lost, rows hold the last one
    with a growing variance. `observe` is shown the estimator now and then, and at the end.
    """
    estimator = HeightEstimator(flight_parameters(flight, parameters), witness)
    add_imu, add_pressure = estimator.add_imu, estimator.add_pressure
    add_range, status_at = estimator.add_range, estimator.status
    further = [name for name in RANGE_NAMES[1:] if f"{name}_m" in flight.rows]
    none_further: tuple[Any, ...] = _NO_READING * len(further)
    parts: list[pd.DataFrame] = []
    last: Estimate | None = None
    time_s, due_s = math.nan, -math.inf if observe else math.inf
    for start in range(0, len(flight.rows), _ROWS_AT_ONCE):
        progress(start / len(flight.rows))
        cells: list[Any] = []
        for at, time_s, range_m, pressure, accel, tilt, up_x, up_y, low, high, more in _inputs(
            flight.rows, start
        ):
            if more and more.get("command"):
                _obey(estimator, more["command"])
            if accel == accel or tilt == tilt:
                add_imu(time_s, accel, tilt, up_x, up_y)
            if more and "landed" in more:
                estimator.add_landed(time_s, more["landed"] > 0)
            if more and "outside_altitude_m" in more:
                estimator.add_outside_altitude(time_s, more["outside_altitude_m"])
            estimate, of_further = None, none_further
            of_range: tuple[Any, ...] = _NO_READING
            of_pressure = of_range
            if pressure == pressure:
                estimate = add_pressure(time_s, pressure)
                of_pressure = estimator.pressure.verdict, estimator.pressure.innovation_m
            if range_m == range_m:
                estimate = add_range(time_s, range_m, low, high) or estimate
                of_range = estimator.range.verdict, estimator.range.innovation_m
            if more and any(f"{name}_m" in more for name in further):
                estimate, of_further = _add_further(estimator, time_s, more, further, estimate)
            elif of_range is of_pressure:
                continue
            if estimate is not None:
                last, status = estimate, status_at(time_s)
            elif last is None:
                continue
            else:
                estimate = _held(last, time_s)
                status = status_at(time_s)._replace(valid=False, mode=Mode.LOST)
            cells += (at, *estimate, *status, *of_range, *of_pressure, *of_further)
            if time_s >= due_s and observe:
                due_s = time_s + observe_every_s
                observe(time_s, estimator)
        parts += [_table(cells, ["range", "pressure", *further])] if cells else []
    if not parts:
        raise HeightFusionError(
            f"{flight.name} gave no estimate, as no reading was usable: check its units (--unit)"
        )
    if observe:
        observe(time_s, estimator)
    return pd.concat(parts)


def _inputs(rows: pd.DataFrame, start: int) -> Iterator[tuple[Any, ...]]:
    """Some rows as plain Python values, which the estimator is fastest on.

    The last value is None, or the row's other inputs by name.
    """
    part = rows.iloc[start : start + _ROWS_AT_ONCE]
    columns = [
        part[name].fillna(absent).tolist() if name in part else repeat(absent)
        for name, absent in _INPUTS.items()
    ]
    others = part.filter(regex=_OTHER_INPUTS)
    more: list[dict[str, Any] | None] = [None] * len(part)
    for name, cells in others.items():
        for at, cell in zip(np.flatnonzero(cells.notna()), cells.dropna().tolist(), strict=True):
            more[at] = {**(more[at] or {}), name: cell}
    return zip(count(start), *columns, more)


def _add_further(
    estimator: HeightEstimator,
    time_s: float,
    cells: Mapping[str, float],
    names: list[str],
    estimate: Estimate | None,
) -> tuple[Estimate | None, tuple[Any, ...]]:
    """The estimate after a row's further ranges, and each one's verdict and innovation."""
    outcomes: tuple[Any, ...] = ()
    for name in names:
        if f"{name}_m" not in cells:
            outcomes += _NO_READING
            continue
        sensor = RANGE_NAMES.index(name)
        limits = cells.get(f"{name}_min_m", 0.0), cells.get(f"{name}_max_m", math.inf)
        estimate = estimator.add_range(time_s, cells[f"{name}_m"], *limits, sensor) or estimate
        outcomes += estimator.ranges[sensor].verdict, estimator.ranges[sensor].innovation_m
    return estimate, outcomes


def _table(cells: list[Any], sensors: list[str]) -> pd.DataFrame:
    """From all the rows' cells in one list, which is the cheapest thing to add to."""
    readings = [f"{name}_{end}" for name in sensors for end in ("verdict", "innovation_m")]
    names = ["row", *Estimate._fields, *Status._fields, *readings]
    table = {}
    for place, name in enumerate(names):
        column = cells[place :: len(names)]
        if name.endswith(("mode", "verdict", "explanation")):
            codes, members = pd.factorize(np.array(column, object))
            table[name] = np.array([*(each.value for each in members), ""], object)[codes]
        elif name != "range_age_s":
            table[name] = np.fromiter(column, _KINDS.get(name, float))
    table["explanation"] = table.pop("explanation")  # last, so that the others keep their places
    return pd.DataFrame(table).set_index("row")


def _held(last: Estimate, time_s: float) -> Estimate:
    age_s = max(time_s - last.time_s, 0.0)
    growth_m2 = (UNSEEN_SPEED_MPS * age_s) ** 2
    return last._replace(
        time_s=max(time_s, last.time_s),
        variance_m2=last.variance_m2 + growth_m2,
        altitude_variance_m2=last.altitude_variance_m2 + growth_m2,
        speed_variance_m2ps2=last.speed_variance_m2ps2 + UNSEEN_SPEED_MPS**2,
    )


def _obey(estimator: HeightEstimator, command: str) -> None:
    if command in COMMANDS:
        COMMANDS[command](estimator)
    else:
        try:
            values = dict(json.loads(command))
        except (TypeError, ValueError):
            raise HeightFusionError(f"unknown command {command!r}: remove its line") from None
        parameters = estimator.parameters
        estimator.parameters = parameters.updated(honoured(values, parameters.method))


def honoured(values: Mapping[str, object], method: str) -> dict[str, object]:
    """The values, without those of the node itself or of another method."""
    known = Parameters.declarations()
    return {
        name: value
        for name, value in values.items()
        if name in known and known[name].method in ("", method)
    }
