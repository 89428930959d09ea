"""The estimate on the log as it is, scored while parked, at take-off, in flight and at landing."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.evaluation.reference import Reference, ground_m
from ssl_height_fusion.analysis.evaluation.scores import Score, held_at, score
from ssl_height_fusion.core.arrays import Bools, Floats

PARKED = "parked"
TALLEST_GEAR_M = 1.0  # a parked vehicle may be at any height up to this
_PHASE_S = 5.0  # of a take-off or a landing: through the ground effect at a gentle speed


def flights_s(logged: Reference) -> Floats:
    """A row for each flight: its lift-off and touchdown, infinite where the log lacks them."""
    low_m = min(ground_m(logged.track["height_m"]), TALLEST_GEAR_M)
    times_s = np.unique(logged.flight.rows["time_s"])
    # Before its first usable reading and after its last, a sensor is taken to be near the ground.
    low = np.interp(times_s, *logged.track.to_numpy().T) <= low_m if len(logged.track) else False
    aloft = ~(logged.parked(times_s) | low)
    edges = np.flatnonzero(np.diff(aloft, prepend=False, append=False))
    spans_s = np.concatenate([[-np.inf], times_s[1:], [np.inf]])[edges].reshape(-1, 2)
    # A rise that is briefer than a take-off is a bounce or a false echo.
    return np.asarray(spans_s[spans_s[:, 1] - spans_s[:, 0] > _PHASE_S])


def within(times_s: Floats, starts_s: Floats, ends_s: Floats) -> Bools:
    """Which times lie in any of these spans, which are in order."""
    return np.searchsorted(starts_s, times_s, "right") > np.searchsorted(ends_s, times_s, "right")


def phase_scores(logged: Reference, estimates: pd.DataFrame) -> dict[str, Score]:
    (ups_s, downs_s), times_s = flights_s(logged).T, logged.times_s
    cases = {
        PARKED: logged.only(~within(times_s, ups_s, downs_s)),
        "take-off": logged.only(within(times_s, ups_s, ups_s + _PHASE_S)),
        "in flight": logged.only(within(times_s, ups_s + _PHASE_S, downs_s - _PHASE_S)),
        "landing": logged.only(within(times_s, downs_s - _PHASE_S, downs_s)),
    }
    if not logged.is_truth:
        times_s = np.unique(estimates["time_s"])
        times_s = times_s[logged.parked(times_s)]
        heights_m = held_at(estimates, times_s)["height_m"].to_numpy()
        right_m = np.where(heights_m > TALLEST_GEAR_M, 0.0, heights_m)
        cases[PARKED] = replace(logged, times_s=times_s, heights_m=right_m)
    return {name: it for name, case in cases.items() if (it := score(estimates, case))}
