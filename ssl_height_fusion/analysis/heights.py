"""A log's sensors as heights, each on its own."""

import numpy as np
import pandas as pd

from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.geometry import MAX_RANGE_M
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight

_ZEROING_S = 2.0


def series(rows: pd.DataFrame, column: str, name: str = "height_m") -> pd.DataFrame:
    """One column's finite samples in time order, as `time_s` and `name`."""
    table = rows.reindex(columns=["time_s", column]).set_axis(["time_s", name], axis=1)
    return table[np.isfinite(table).all(axis=1)].sort_values("time_s", kind="stable")


def range_heights(flight: Flight, parameters: Parameters) -> pd.Series:
    """Every range as the height of base_link, usable or not, by row."""
    rows = flight.rows.reindex(columns=["range_m", "tilt_rad", "up_x", "up_y"])
    finite = rows.where(np.isfinite(rows))
    tilt_rad, up_x, up_y = (finite[name].ffill().fillna(0.0) for name in rows.columns[1:])
    x_m, y_m, z_m = parameters.range_position_m
    return (rows["range_m"] - z_m) * np.cos(tilt_rad) - x_m * up_x - y_m * up_y


def range_alone(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    """The readings within the range and tilt limits, corrected for tilt and mounting."""
    rows = flight.rows.reindex(
        columns=["time_s", "range_m", "range_min_m", "range_max_m", "tilt_rad"]
    )
    range_m = rows["range_m"]
    low_m = parameters.range_min_m or rows["range_min_m"].fillna(0.0)
    high_m = parameters.range_max_m or rows["range_max_m"].fillna(np.inf)
    within = ((range_m >= low_m) & (range_m < high_m)) | (low_m >= high_m)
    tilted = rows["tilt_rad"].abs().where(np.isfinite).ffill() > parameters.max_tilt_rad
    usable = within & ~tilted & range_m.between(0.0, MAX_RANGE_M, inclusive="neither")
    return series(rows.assign(height_m=range_heights(flight, parameters))[usable], "height_m")


def barometer_alone(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    """Standard-atmosphere altitude, zeroed on the first usable ranges."""
    pressures = series(flight.rows, "pressure_pa")
    readings = map(pressure_altitude, pressures["height_m"].tolist())
    altitudes_m = [reading[0] if reading else np.nan for reading in readings]
    track = pressures.assign(height_m=np.array(altitudes_m, dtype=float)).dropna()
    ranges = range_alone(flight, parameters)
    if track.empty or ranges.empty:
        return track
    first = ranges[ranges["time_s"] <= ranges["time_s"].iloc[0] + _ZEROING_S]
    gaps_m = np.interp(first["time_s"], track["time_s"], track["height_m"]) - first["height_m"]
    return track.assign(height_m=track["height_m"] - gaps_m.median())


def autopilot(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    """The height that the autopilot logged, if any."""
    return series(flight.rows, "peer_height_m")
