"""What a script is kept as: quantities that change over time, and faults that come and go."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.arrays import Floats

# From the seconds since the window opened and the readings in it, to the new readings.
Change = Callable[[Floats, Floats], Floats | float]


class Profile:
    """A quantity over time, as a sum of changes that each leave a lasting amount behind."""

    def __init__(self, initial: float = 0.0) -> None:
        self._initial = self.final = initial
        self._changes: list[tuple[float, float, float, Callable[[Floats], Floats]]] = []

    def add(
        self, start_s: float, over_s: float, amount: float, shape: Callable[[Floats], Floats]
    ) -> None:
        """Add a change whose course is `shape` of the time since its start."""
        self._changes.append((round(start_s, 6), round(start_s + over_s, 6), amount, shape))
        self.final += amount

    def ramp(self, start_s: float, over_s: float, amount: float) -> None:
        """Add a straight ramp, or a step if it takes no time."""
        self.add(start_s, over_s, amount, lambda since_s: amount * since_s / over_s)

    def __call__(self, times_s: Floats) -> Floats:
        """The values at these times, which must be sorted."""
        passing, lasting = np.zeros(len(times_s)), np.zeros(len(times_s) + 1)
        for start_s, end_s, amount, shape in self._changes:
            first, last = np.searchsorted(times_s, (start_s, end_s))
            passing[first:last] += shape(times_s[first:last] - start_s)
            lasting[last] += amount
        return self._initial + passing + np.cumsum(lasting)[:-1]


class Fault(NamedTuple):
    column: str
    change: Change
    start_s: float
    duration_s: float
    every_s: float

    def apply(self, stamps_s: Floats, readings: Floats) -> None:
        since_s = np.round(stamps_s - self.start_s, 6)
        windows = np.floor(since_s / self.every_s + 1e-9)
        if self.every_s < math.inf:
            since_s = np.round(since_s - windows * self.every_s, 6)
        inside = np.flatnonzero((stamps_s >= self.start_s) & (since_s < round(self.duration_s, 6)))
        for window in np.split(inside, np.flatnonzero(np.diff(windows[inside])) + 1):
            if len(window):
                readings[window] = self.change(since_s[window], readings[window])
