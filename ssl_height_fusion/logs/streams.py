"""From each sensor's own samples to a Flight's rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ssl_height_fusion.logs.options import COLUMNS, ReadOptions

GRAVITY_MPS2 = 9.80665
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


def vertical_in_body(w: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    """The world's z axis in the body frame, a row per sample; NaN for a zero quaternion."""
    up = np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z], axis=1)
    norm = w * w + x * x + y * y + z * z
    unit: Floats = up / np.where(norm > 0.25, norm, np.nan)[:, None]
    return unit


def tilt_stream(time_s: Floats, up: Floats) -> pd.DataFrame:
    return stream(time_s, tilt_rad=np.arccos(up[:, 2].clip(-1, 1)), up_x=up[:, 0], up_y=up[:, 1])


def vertical_acceleration(up: Floats, force_mps2: Floats) -> Floats:
    """World-frame acceleration without gravity, from the specific force in base_link."""
    accel_z_mps2: Floats = (up * force_mps2).sum(axis=1) - GRAVITY_MPS2
    return accel_z_mps2
