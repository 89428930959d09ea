"""The AR.Drone flight of de Croon's paper, as its author published it."""

import io

import numpy as np
from scipy.io import loadmat

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import stream

_ASSUMED_INTERVAL_S = 1.0  # the file has no timestamps


def read(name: str, data: bytes, _: ReadOptions) -> Flight:
    try:
        cells = loadmat(io.BytesIO(data))["data"].ravel()
        range_m, pressure_pa, truth_m = (np.ravel(cell).astype(float) for cell in cells[1:4])
        time_s = np.arange(len(range_m)) * _ASSUMED_INTERVAL_S
        return Flight(
            name, stream(time_s, range_m=range_m, pressure_pa=pressure_pa, truth_m=truth_m)
        )
    except Exception:  # scipy has no one error for a bad file
        raise HeightFusionError(
            "not the paper's data.mat, whose `data` cell holds sonar, pressure and OptiTrack: "
            "export other MATLAB data as CSV"
        ) from None
