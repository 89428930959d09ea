"""From each sensor's own samples to a Flight's rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ssl_height_fusion.logs.options import COLUMNS, ReadOptions

Floats = NDArray[np.float64]


def stream(time_s: ArrayLike, **columns: ArrayLike) -> pd.DataFrame:
    """One sensor's samples, under a Flight's column names."""
    return pd.DataFrame({"time_s": time_s, **columns}, dtype=float)


def merge(streams: Iterable[pd.DataFrame], options: ReadOptions) -> pd.DataFrame:
    """Rows in time order. Different sensors' samples share a row when they share a time."""
    tables = [each.dropna(axis=1, how="all") for each in streams if len(each)]
    if not tables:
        return stream([], range_m=[], pressure_pa=[])
    samples = pd.concat(each.assign(repeat=each.groupby("time_s").cumcount()) for each in tables)
    rows = samples.groupby(["time_s", "repeat"], as_index=False).first()
    for quantity in options.units.keys() - {"time"}:
        if COLUMNS[quantity] in rows:
            rows[COLUMNS[quantity]] *= options.scale(quantity)
    filled = [name for name in COLUMNS.values() if name in rows and rows[name].count()]
    return rows.reindex(columns=list(dict.fromkeys(["time_s", "range_m", "pressure_pa", *filled])))
