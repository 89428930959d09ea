"""A log's sensors as heights, each on its own."""

from collections import deque

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.replay import honoured
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.geometry import Geometry, Sighting
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.core.records import FUSED
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.streams import last_tilts

_ZEROING_S = 2.0  # averages out the barometer's noise, and is over before it drifts
_HAND_OVER_S = 0.5  # a range sensor that has had no usable reading for this long has none to give


def series(rows: pd.DataFrame, column: str, name: str = "height_m") -> pd.DataFrame:
    """One column's finite samples in time order, as `time_s` and `name`."""
    table = rows.reindex(columns=["time_s", column]).set_axis(["time_s", name], axis=1)
    return table[np.isfinite(table).all(axis=1)].sort_values("time_s", kind="stable")


def sightings(flight: Flight, parameters: Parameters, sensor: int = 0) -> pd.DataFrame:
    """What the estimator's geometry makes of each of one sensor's readings, by row."""
    ranges = [f"{RANGE_NAMES[sensor]}_{end}" for end in ("m", "min_m", "max_m")]
    rows = flight.rows.reindex(columns=["time_s", *ranges])
    sent = rows[ranges[0]].notna()
    readings = rows[sent].fillna({ranges[1]: 0.0, ranges[2]: np.inf})
    tilts = last_tilts(flight.rows)[sent]
    geometry, seen = Geometry(parameters), []
    changes = deque(flight.parameter_changes().items())
    for row, tilt, reading in zip(
        readings.index, tilts.values.tolist(), readings.values.tolist(), strict=True
    ):
        while changes and changes[0][0] <= row:
            parameters = parameters.updated(honoured(changes.popleft()[1], parameters.method))
            geometry.configure(parameters)
        geometry.add_tilt(*tilt)
        seen.append(geometry.sight(*reading, sensor))  # type: ignore[call-arg]
    table = pd.DataFrame(seen, readings.index, Sighting._fields)
    figures = table[["taken_s", "height_m", "reach_m"]].astype(float)
    return figures.assign(time_s=readings["time_s"], usable=table["verdict"].isin([FUSED]))


def range_alone(flight: Flight, parameters: Parameters, clock: str = "time_s") -> pd.DataFrame:
    """Usable heights, from the first range sensor that has any at the time.

    They are timed by their stamps or, with the clock `taken_s`, when they were measured.
    """
    track = series(flight.rows[:0], "range_m")
    for sensor, name in enumerate(RANGE_NAMES):
        if f"{name}_m" in flight.rows:
            seen = sightings(flight, parameters, sensor)
            own = series(seen.assign(time_s=seen[clock])[seen["usable"]], "height_m")
            before_s = np.append(-np.inf, track["time_s"])
            last_s = before_s[np.searchsorted(before_s, own["time_s"], side="right") - 1]
            needed = own[own["time_s"] - last_s > _HAND_OVER_S]
            track = series(pd.concat([track, needed]), "height_m")
    return track


def barometer_alone(flight: Flight, ranges: pd.DataFrame) -> pd.DataFrame:
    """Standard-atmosphere altitude, zeroed on the first of these ranges."""
    pressures = series(flight.rows, "pressure_pa")
    readings = map(pressure_altitude, pressures["height_m"].tolist())
    altitudes_m = [reading[0] if reading else np.nan for reading in readings]
    track = pressures.assign(height_m=np.array(altitudes_m, dtype=float)).dropna()
    if track.empty or ranges.empty:
        return track
    first = ranges[ranges["time_s"] <= ranges["time_s"].iloc[0] + _ZEROING_S]
    gaps_m = np.interp(first["time_s"], track["time_s"], track["height_m"]) - first["height_m"]
    return track.assign(height_m=track["height_m"] - gaps_m.median())
