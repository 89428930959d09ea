"""The AR.Drone flight of de Croon's paper, as its author published it."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import merge, stream

_ASSUMED_INTERVAL_S = 1.0  # the file has no timestamps


def read(path: Path, options: ReadOptions) -> Flight:
    with path.open("rb") as file:
        try:
            cells = loadmat(file)["data"].ravel()
            range_m, pressure_pa, truth_m = (np.ravel(cell) for cell in cells[1:4])
            time_s = np.arange(len(range_m)) * _ASSUMED_INTERVAL_S
            samples = stream(time_s, range_m=range_m, pressure_pa=pressure_pa, truth_m=truth_m)
        except Exception:  # scipy has no one error for a bad file
            raise HeightFusionError(
                "not the paper's data.mat, whose `data` cell holds sonar, pressure and OptiTrack: "
                "export other MATLAB data as CSV"
            ) from None
    return Flight(path.name, merge([samples], options))
