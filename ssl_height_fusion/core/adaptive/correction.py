"""The kNN correction to the barometric trend: ground effect, for one.

It learns from strides: how much further the barometer went than the range over a short climb or
descent. Drift cancels within a stride, and a hover makes none, so it flushes nothing.
"""

import math
from bisect import bisect
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats

_NEIGHBOURS = 6
_CELLS_PER_E = 6
_STRIDES_PER_CELL = 16
_MAX_CELL = 24
_MAX_STRIDE_S = 4.0
_NODES = 32


class Stride(NamedTuple):
    """A short climb or descent. Its pressures are unscaled; `pressure_m` has no drift."""

    height_m: float
    pressure_m: float
    rise_m: float
    pressure_rise_m: float
    fold: float


class Correction(NamedTuple):
    """What the barometer reads above the trend, by height. It is flat beyond the heights seen."""

    heights_m: list[float]
    excess_m: list[float]

    def at(self, height_m: float) -> tuple[float, float]:
        """The excess and its slope."""
        heights_m, excess_m = self
        above = bisect(heights_m, height_m)
        if above in (0, len(heights_m)):
            return excess_m[above and -1], 0.0
        run_m = heights_m[above] - heights_m[above - 1]
        slope = (excess_m[above] - excess_m[above - 1]) / run_m
        return excess_m[above] + slope * (height_m - heights_m[above]), slope


NO_CORRECTION = Correction([0.0], [0.0])


class Strides:
    """A rolling buffer for each band of height."""

    def __init__(self) -> None:
        self.unseen = 0
        self._cells: dict[int, deque[Stride]] = defaultdict(lambda: deque(maxlen=_STRIDES_PER_CELL))
        self._start = -math.inf, 0.0, 0.0
        self._passes, self._rising = 0, True

    def add(
        self, time_s: float, height_m: float, variance_m2: float, pressure_m: float, drift_m: float
    ) -> None:
        """Offer a pair."""
        start_s, start_m, start_pressure_m = self._start
        rise_m = height_m - start_m
        if time_s - start_s <= _MAX_STRIDE_S:
            # Far enough that the range's noise can't pass for a slope.
            if abs(rise_m) < 0.1 + 0.1 * start_m or rise_m * rise_m < 25.0 * variance_m2:
                return
            self._passes += self._rising != (rise_m > 0.0)
            self._rising = rise_m > 0.0
            middle_m, pressure_rise_m = start_m + rise_m / 2.0, pressure_m - start_pressure_m
            level_m = pressure_m - pressure_rise_m / 2.0 - drift_m
            # Each fold gets climbs and descents, or a lag would pass for a correction.
            fold = (self._passes + 1) // 2 % 2
            cell = min(round(_CELLS_PER_E * math.log(max(middle_m, 0.1))), _MAX_CELL)
            self._cells[cell].append(Stride(middle_m, level_m, rise_m, pressure_rise_m, fold))
            self.unseen += 1
        self._start = time_s, height_m, pressure_m

    def interrupt(self) -> None:
        """The next pair is not to be compared with earlier ones."""
        self._start = -math.inf, 0.0, 0.0

    def all(self) -> list[Stride]:
        """Every stride held."""
        return [stride for cell in self._cells.values() for stride in cell]


def fit_correction(strides: list[Stride], scale: float) -> Correction:
    """The kNN's slopes, summed from the top, counted as far as they predict held-out passes."""
    if not strides:
        return NO_CORRECTION
    height_m, _, rise_m, pressure_rise_m, fold = np.array(strides).T
    if min(fold.sum(), len(fold) - fold.sum()) < _NEIGHBOURS:
        return NO_CORRECTION
    excess_m = scale * pressure_rise_m - rise_m
    data = np.array([height_m, rise_m, excess_m])
    nodes_m = np.geomspace(max(height_m.min() - 0.05, 0.05), max(height_m.max(), 0.1), _NODES)
    middles_m = (nodes_m[1:] + nodes_m[:-1]) / 2.0
    even, odd = (_slopes(middles_m, *data[:, fold == each]) for each in (0, 1))
    held_out = np.where(fold, *(np.interp(height_m, middles_m, each) for each in (even, odd)))
    predicted_m = held_out * rise_m
    power_m2 = predicted_m @ predicted_m + 1e-9
    gain = predicted_m @ excess_m / power_m2
    doubt = np.linalg.norm(predicted_m * (excess_m - gain * predicted_m)) / power_m2
    trust = min(gain, 1.0) * (1.0 - (3.0 * doubt / gain) ** 2) if gain > 3.0 * doubt else 0.0
    if not trust:
        return NO_CORRECTION
    rises_m = trust * (even + odd) / 2.0 * np.diff(nodes_m)
    return Correction(nodes_m.tolist(), np.append(-rises_m[::-1].cumsum()[::-1], 0.0).tolist())


def _slopes(at_m: Floats, height_m: Floats, rise_m: Floats, excess_m: Floats) -> Floats:
    distances_m = np.abs(at_m[:, None] - height_m)
    nearest = np.argsort(distances_m, axis=1, kind="stable")[:, :_NEIGHBOURS]
    slopes: Floats = (rise_m * excess_m)[nearest].sum(axis=1) / (rise_m**2)[nearest].sum(axis=1)
    return slopes
