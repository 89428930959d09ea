"""From each sensor's own samples to a Flight's rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.logs.options import COLUMNS


def stream(time_s: ArrayLike, **columns: ArrayLike) -> pd.DataFrame:
    """One sensor's samples, under a Flight's column names."""
    return pd.DataFrame({"time_s": time_s, **columns})


def latest(samples: pd.DataFrame, column: str, times_s: ArrayLike, first: float = np.nan) -> Floats:
    """At each of the times, the last sample's value, or `first` before there is one."""
    places = np.searchsorted(samples["time_s"], times_s, side="right")
    return np.asarray(np.append(first, samples[column])[places])


def last_tilts(rows: pd.DataFrame) -> pd.DataFrame:
    """For each row, the last tilt's `time_s`, `tilt_rad`, `up_x` and `up_y`; NaN before any."""
    tilts = rows.reindex(columns=["time_s", "tilt_rad", "up_x", "up_y"])
    tilts = tilts.fillna({"up_x": 0.0, "up_y": 0.0})
    return tilts.where(np.isfinite(tilts["tilt_rad"]), axis=0).ffill()


def merge(streams: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Rows in time order. Different sensors' samples share a row when they share a time."""
    tables = [each.dropna(axis=1, how="all") for each in streams if len(each)]
    if not tables:
        return stream([], range_m=[], pressure_pa=[])
    samples = pd.concat(each.assign(repeat=each.groupby("time_s").cumcount()) for each in tables)
    rows = samples.groupby(["time_s", "repeat"], as_index=False).first()
    return in_order(rows.astype({name: float for name in rows if name != "flight_mode"}))


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The three columns that every Flight has, and those of the others that aren't empty."""
    filled = [
        name for name in (*COLUMNS.values(), "command") if name in rows and rows[name].count()
    ]
    return rows.reindex(columns=list(dict.fromkeys(["time_s", "range_m", "pressure_pa", *filled])))


def cut_off(what: str, rows: pd.DataFrame) -> str:
    """The warning for a log of which only these rows could be read."""
    seconds = rows["time_s"].max() - rows["time_s"].min()
    return f"{what} is cut off or damaged: {len(rows)} rows over {seconds:.1f} s could be read"
