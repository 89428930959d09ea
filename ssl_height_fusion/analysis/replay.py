"""The onboard estimator, run over a log."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Estimate, Mode, Status, Verdict
from ssl_height_fusion.logs.flight import Flight

Settings = Parameters | Mapping[str, object] | None
Observer = Callable[[float, HeightEstimator], None]

_INPUTS = {
    "time_s": math.nan,
    "range_m": math.nan,
    "pressure_pa": math.nan,
    "accel_z_mps2": math.nan,
    "tilt_rad": math.nan,
    "up_x": 0.0,
    "up_y": 0.0,
    "range_min_m": 0.0,
    "range_max_m": math.inf,
    "command": "",
}
_READINGS = ("range_verdict", "range_innovation_m", "pressure_verdict", "pressure_innovation_m")
_COLUMNS = ("row", *Estimate._fields, *Status._fields, *_READINGS)
_KINDS = {"row": int, **get_type_hints(Status)}
_UNSEEN_SPEED_MPS = 2.0
_ROWS_AT_ONCE = 20_000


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
) -> pd.DataFrame:
    """One row per input row with a range or a pressure, from the first estimate on.

    The index is the input row's position. While the estimate is lost, rows hold the last one
    with a growing variance. `observe` is shown the estimator now and then, and at the end.
    """
    estimator = HeightEstimator(flight_parameters(flight, parameters))
    add_imu, add_pressure, add_range = (
        estimator.add_imu,
        estimator.add_pressure,
        estimator.add_range,
    )
    parts: list[pd.DataFrame] = []
    last: Estimate | None = None
    of_range: tuple[Verdict | None, float]
    of_pressure: tuple[Verdict | None, float]
    time_s, due_s = math.nan, -math.inf
    for inputs in _inputs(flight.rows):
        cells: list[object] = []
        for at, time_s, range_m, pressure, accel, tilt, up_x, up_y, low, high, command in inputs:
            if command:
                _obey(estimator, command)
            if accel == accel or tilt == tilt:
                add_imu(time_s, accel, tilt, up_x, up_y)
            if range_m != range_m and pressure != pressure:
                continue
            estimate = None
            of_range = of_pressure = (None, math.nan)
            if pressure == pressure:
                estimate = add_pressure(time_s, pressure)
                of_pressure = estimator.pressure.verdict, estimator.pressure.innovation_m
            if range_m == range_m:
                estimate = add_range(time_s, range_m, low, high) or estimate
                of_range = estimator.range.verdict, estimator.range.innovation_m
            if estimate is not None:
                last = estimate
            elif last is None:
                continue
            status = estimator.status(time_s)
            if estimate is None:
                estimate, status = _held(last, time_s), status._replace(valid=False, mode=Mode.LOST)
            cells += (at, *estimate, *status, *of_range, *of_pressure)
            if observe and time_s >= due_s:
                due_s = time_s + observe_every_s
                observe(time_s, estimator)
        parts += [_table(cells)] if cells else []
    if not parts:
        raise HeightFusionError(
            f"{flight.name} gave no estimate, as no reading was usable: check its units (--unit)"
        )
    if observe:
        observe(time_s, estimator)
    return pd.concat(parts)


def _inputs(rows: pd.DataFrame) -> Iterator[Iterator[tuple[Any, ...]]]:
    """Plain Python values, which the estimator is fastest on, a part of the log at a time."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows.iloc[start : start + _ROWS_AT_ONCE]
        columns = [
            part[name].fillna(absent).tolist() if name in part else [absent] * len(part)
            for name, absent in _INPUTS.items()
        ]
        yield zip(range(start, start + len(part)), *columns, strict=True)


def _table(cells: list[Any]) -> pd.DataFrame:
    """From all the rows' cells in one list, which is the cheapest thing to add to."""
    table = {}
    for place, name in enumerate(_COLUMNS):
        column = cells[place :: len(_COLUMNS)]
        if name.endswith(("mode", "verdict", "explanation")):
            codes, members = pd.factorize(np.array(column, object))
            table[name] = np.array([*(each.value for each in members), ""], object)[codes]
        else:
            table[name] = np.fromiter(column, _KINDS.get(name, float))
    return pd.DataFrame(table).set_index("row").drop(columns="range_age_s")


def _held(last: Estimate, time_s: float) -> Estimate:
    age_s = max(time_s - last.time_s, 0.0)
    growth_m2 = (_UNSEEN_SPEED_MPS * age_s) ** 2
    return last._replace(
        time_s=max(time_s, last.time_s),
        variance_m2=last.variance_m2 + growth_m2,
        altitude_variance_m2=last.altitude_variance_m2 + growth_m2,
        speed_variance_m2ps2=last.speed_variance_m2ps2 + _UNSEEN_SPEED_MPS**2,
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
