"""Readings averaged until the filter takes them, so that its cost doesn't grow with their rate."""

import math


class Block:
    """A running mean of readings."""

    def __init__(self) -> None:
        self.count = 0
        self.taken_s = -math.inf
        self._time_s = self._value_m = self._variance = 0.0

    @property
    def time_s(self) -> float:
        """The mean time of the readings."""
        return self._time_s / self.count

    def add(self, time_s: float, value_m: float, variance: float) -> None:
        """Add a reading."""
        self.count += 1
        self._time_s += time_s
        self._value_m += value_m
        self._variance += variance

    def take(self) -> tuple[float, float, float]:
        """The mean time, the mean value and its variance. The block is then empty."""
        count, self.count = self.count, 0
        means = self._time_s / count, self._value_m / count, self._variance / (count * count)
        self._time_s = self._value_m = self._variance = 0.0
        self.taken_s = means[0]
        return means
