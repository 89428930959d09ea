"""Random numbers and random signals, by the names that the fleet uses."""

import math
from typing import TypeVar

import numpy as np
from scipy.signal import lfilter

from ssl_height_fusion.core.arrays import Bools, Floats

STEP_S = 0.02  # of the grid that simulated flights are made on
Choice = TypeVar("Choice")


class Dice:
    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def even(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def size(self, low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return low * (high / low) ** self.rng.random()

    def signed(self, low: float, high: float, positive: float = 0.5) -> float:
        return self.size(low, high) * (1.0 if self.chance(positive) else -1.0)

    def spread(self, low: float, high: float) -> float:
        """Gaussian, with a sigma of a random size."""
        return self.rng.normal() * self.size(low, high)

    def pick(self, *choices: Choice) -> Choice:
        return choices[self.rng.integers(len(choices))]

    def white(self, count: int) -> Floats:
        return self.rng.standard_normal(count)

    def some(self, count: int, share: float | Floats) -> Bools:
        return self.rng.random(count) < share

    def fading(self, count: int, memory_s: float) -> Floats:
        """Noise of unit variance that forgets itself over this time."""
        kept, kicks = math.exp(-STEP_S / memory_s), self.white(count)
        kicks[1:] *= math.sqrt(1.0 - kept**2)
        return np.asarray(lfilter([1.0], [1.0, -kept], kicks))

    def ringing(self, count: int, radians_per_s: float, damping: float) -> Floats:
        """A damped spring that noise shakes, with about unit variance."""
        radius = math.exp(-damping * radians_per_s * STEP_S)
        turn = radians_per_s * STEP_S * math.sqrt(1.0 - damping**2)
        kicks = self.white(count) * math.sqrt(4.0 * damping * (radians_per_s * STEP_S) ** 3)
        return np.asarray(lfilter([1.0], [1.0, -2.0 * radius * math.cos(turn), radius**2], kicks))

    def held(self, signal: Floats, mean_s: float) -> Floats:
        """As a driver sends it that repeats its last value until a new one comes, at random."""
        return hold(signal, self.some(len(signal), STEP_S / mean_s))

    def walk(self, count: int) -> Floats:
        """Its variance grows by one each second."""
        return np.cumsum(self.white(count)) * math.sqrt(STEP_S)


def hold(signal: Floats, fresh: Bools) -> Floats:
    """Each value is the last fresh one."""
    return np.asarray(signal[np.maximum.accumulate(np.arange(len(signal)) * fresh)])


def low_pass(signal: Floats, time_s: float) -> Floats:
    kept = math.exp(-STEP_S / time_s)
    return np.asarray(lfilter([1.0 - kept], [1.0, -kept], signal - signal[0]) + signal[0])
