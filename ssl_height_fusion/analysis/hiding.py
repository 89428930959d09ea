"""Hiding and spoiling the range, so that the range as it was can judge an estimate.

`evaluate`, `tune` and training all do it here. Ranges are in time order. NaN means that a row has
no reading, and stays NaN. No function changes its arguments.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.core.arrays import Bools, Floats

GAP_S, GAP_PERIOD_S = 5.0, 15.0  # the usual outage: long enough to need the barometer
FALSE_ECHO_M = 1.0  # a reading this far from its neighbours is not noise
_FASTEST_MPS = 5.0  # beyond a multicopter's climb
_ECHO_SHARE = 0.1  # a sonar over grass
_FAULT_PERIOD_S = 20.0  # leaves time to recover between a freeze and the zeros
_MEDIAN_SAMPLES = 9  # removes bursts of up to four false echoes
_MEDIAN_SPAN_S = 2.0  # a longer median would flatten the flight itself
_ERRATIC_SAMPLES, _ERRATIC_SHARE = 31, 0.25  # with more jumps than this, a median may follow them


class Windows(NamedTuple):
    """Stretches of `length_s`, the first at `start_s` and then one every `period_s`."""

    start_s: float
    length_s: float = GAP_S
    period_s: float = GAP_PERIOD_S  # inf for one stretch only

    def contain(self, times_s: Floats) -> Bools:
        since_s = times_s - self.start_s
        return np.asarray((since_s >= 0.0) & (since_s % self.period_s < self.length_s))


def with_outages(ranges_m: Floats, during: Bools) -> Floats:
    """The sensor sends nothing."""
    return np.where(during, math.nan, ranges_m)


def with_ceiling(ranges_m: Floats, ceiling_m: float) -> Floats:
    """The sensor reports no echo beyond this range."""
    return np.where(ranges_m > ceiling_m, math.inf, ranges_m)


def with_zeros(ranges_m: Floats, during: Bools) -> Floats:
    """The sensor writes 0, as many do when they lose the echo."""
    return np.where(during & ~np.isnan(ranges_m), 0.0, ranges_m)


def with_freezes(ranges_m: Floats, during: Bools) -> Floats:
    """The sensor repeats its last reading from before each stretch."""
    sent = ~np.isnan(ranges_m)
    last_live = np.maximum.accumulate(np.where(sent & ~during, np.arange(len(ranges_m)), -1))
    return np.where(sent & (last_live >= 0), ranges_m[last_live], ranges_m)


def with_false_echoes(
    ranges_m: Floats,
    during: Bools,
    longest_m: float,
    rng: np.random.Generator,
    share: float = _ECHO_SHARE,
) -> Floats:
    """A share of the readings is any range up to `longest_m`."""
    chance, size = rng.random((2, len(ranges_m)))
    return np.where(during & ~np.isnan(ranges_m) & (chance < share), size * longest_m, ranges_m)


def with_faults(
    times_s: Floats, ranges_m: Floats, start_s: float, top_m: float, rng: np.random.Generator
) -> Floats:
    """False echoes up to twice the flight's top, and every 20 s a 3 s freeze and 1 s of zeros."""
    freezes = Windows(start_s + 4.0, 3.0, _FAULT_PERIOD_S).contain(times_s)
    zeros = Windows(start_s + 14.0, 1.0, _FAULT_PERIOD_S).contain(times_s)
    echoing = (times_s >= start_s) & ~freezes
    spoiled_m = with_false_echoes(with_freezes(ranges_m, freezes), echoing, 2.0 * top_m, rng)
    return with_zeros(spoiled_m, zeros)


def despiked(times_s: Floats, heights_m: Floats) -> Floats:
    """The reference: a centred median of usable readings, and NaN among dense false echoes."""
    readings_m, interval_s = pd.Series(heights_m), pd.Series(times_s).diff().median()
    slow = interval_s * _MEDIAN_SAMPLES > _MEDIAN_SPAN_S
    medians_m = readings_m.rolling(3 if slow else _MEDIAN_SAMPLES, 1, center=True).median()
    jumps = readings_m.diff().abs() > FALSE_ECHO_M + _FASTEST_MPS * interval_s
    erratic = jumps.rolling(_ERRATIC_SAMPLES, 1, center=True).mean() > _ERRATIC_SHARE
    # A lull in such a stretch may be a run of nothing but false echoes.
    erratic = erratic.rolling(4 * _ERRATIC_SAMPLES, 1, center=True).max() > 0
    return np.where(erratic, math.nan, medians_m)


def sampled(known_s: Floats, heights_m: Floats, times_s: Floats) -> Floats:
    """A reference at these times, and NaN before it, after it and in its own outages."""
    if not len(known_s):
        return np.full(len(times_s), math.nan)
    between_m = np.interp(times_s, known_s, heights_m, left=math.nan, right=math.nan)
    after = np.searchsorted(known_s, times_s).clip(max=len(known_s) - 1)
    steps_s = np.diff(known_s, prepend=known_s[0])
    outage = (steps_s[after] > max(0.5, 2.5 * np.median(steps_s))) & (known_s[after] != times_s)
    return np.where(outage, math.nan, between_m)
