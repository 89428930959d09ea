"""De Croon's self-supervised learner: the range teaches a kNN how this barometer errs.

The filter holds the physical trend. The kNN adds what depends on height and tilt in some other
way, and the barometer's conditional variance. The filter learns how much of it to believe.
"""

import math

import numpy as np
from sklearn.neighbors import KDTree

from ssl_height_fusion.core.adaptive.constants import (
    AIRBORNE_M,
    BUFFER_PAIRS,
    DRIFT_PAIRS,
    ECHO_M,
    KNOT_RATIO,
    KNOTS,
    LOWEST_KNOT_M,
    NEIGHBOURS,
    PAIR_S,
    REFIT_PAIRS,
    TILTS_RAD,
)
from ssl_height_fusion.core.adaptive.ticks import Mapped
from ssl_height_fusion.core.arrays import Floats

PAIR_FIELDS = 3  # height, tilt, and the change in the barometer's error since the pair before
_COLUMNS = len(TILTS_RAD)
_GRID = np.array([(knot, column) for knot in range(KNOTS) for column in range(_COLUMNS)], float)


class Pairs:
    """The rolling buffer, and the table that the last refit made. Training compiles it with numba.

    It keeps changes in the barometer's error, so that it holds nothing of the day's weather.
    """

    def __init__(self) -> None:
        self.values, self.table = [0.0][:0], [0.0] * (2 * KNOTS * _COLUMNS)
        self.unfitted, self.error_m, self.paired_s = 0, 0.0, -math.inf

    def add(self, time_s: float, height_m: float, pressure_m: float, tilt_rad: float) -> bool:
        """Take a moment at which the range was believed. True if a refit is due."""
        since_s, error_m = time_s - self.paired_s, pressure_m - height_m
        if since_s < PAIR_S:
            return False
        change_m = error_m - self.error_m
        self.error_m, self.paired_s = error_m, time_s
        if height_m < AIRBORNE_M:
            return False
        # A jump is the ground's or a door's, and says nothing of the mapping.
        usual = abs(change_m) < 2.0 * ECHO_M and since_s < PAIR_S * REFIT_PAIRS
        self.values.extend([height_m, tilt_rad, change_m if usual else 0.0])
        del self.values[: max(len(self.values) - PAIR_FIELDS * BUFFER_PAIRS, 0)]
        self.unfitted += 1
        return self.unfitted >= REFIT_PAIRS and len(self.values) >= PAIR_FIELDS * NEIGHBOURS

    def look_up(self, pressure_m: float, tilt_rad: float) -> Mapped:
        """Between the table's four nearest entries, at the height that the barometer gives."""
        height_m = max(pressure_m - self.error_m, LOWEST_KNOT_M)
        knot = min(math.log(height_m / LOWEST_KNOT_M) / math.log(KNOT_RATIO), KNOTS - 1.0)
        row, column = min(int(knot), KNOTS - 2), 0
        while column < _COLUMNS - 2 and tilt_rad > TILTS_RAD[column + 1]:
            column += 1
        up, low_rad = knot - row, TILTS_RAD[column]
        over = min((tilt_rad - low_rad) / (TILTS_RAD[column + 1] - low_rad), 1.0)
        at = 2 * (row * _COLUMNS + column)
        return Mapped(self._between(at, up, over), self._between(at + 1, up, over))

    def _between(self, at: int, up: float, over: float) -> float:
        table, above = self.table, at + 2 * _COLUMNS
        low = table[at] + over * (table[at + 2] - table[at])
        return low + up * (table[above] + over * (table[above + 2] - table[above]) - low)


def excesses_m(pairs: Floats) -> Floats:
    """The barometer's error at each pair, less its drift."""
    errors_m = np.cumsum(pairs[:, 2])
    sums_m, index = np.concatenate(([0.0], np.cumsum(errors_m))), np.arange(len(pairs))
    first = np.maximum(index - DRIFT_PAIRS // 2, 0)
    end = np.minimum(index + DRIFT_PAIRS // 2 + 1, len(pairs))
    return np.asarray(errors_m - (sums_m[end] - sums_m[first]) / (end - first))


def refit(values: Floats) -> Floats:
    """The table for these pairs: the neighbours' mean excess and its spread, by height and tilt."""
    pairs = values.reshape(-1, PAIR_FIELDS)
    knots = np.log(np.maximum(pairs[:, 0], LOWEST_KNOT_M) / LOWEST_KNOT_M) / math.log(KNOT_RATIO)
    columns = np.interp(pairs[:, 1], TILTS_RAD, range(_COLUMNS))
    tree = KDTree(np.column_stack((knots, columns)))
    nearest = tree.query(_GRID, NEIGHBOURS, return_distance=False, sort_results=False)
    near_m = excesses_m(pairs)[nearest]
    return np.column_stack((near_m.mean(axis=1), near_m.std(axis=1))).ravel()
