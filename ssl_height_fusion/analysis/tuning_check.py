"""Whether tuned parameters help the onboard estimator on flight that they weren't learned from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.evaluation.reference import find_reference
from ssl_height_fusion.analysis.evaluation.scores import held_at
from ssl_height_fusion.analysis.hiding import GAP_PERIOD_S, GAP_S
from ssl_height_fusion.analysis.replay import flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight

Values = Mapping[str, object]

EARLY_S = 20.0
_TRIAL_S, _MOST_TRIALS = 60.0, 6
_GAP_PHASES_S = (3.0, 8.0, 13.0)  # between them they hide every moment once
_RECOVERY_S = 1.0


def folds(flights: Sequence[Flight], settings: Values) -> tuple[list[Flight], list[Flight]]:
    """Alternate flights, or the halves of a single one's time in the air."""
    if len(flights) > 1:
        return list(flights[::2]), list(flights[1::2])
    flight = flights[0]
    aloft_s = find_reference(flight, flight_parameters(flight, settings)).in_flight().times_s
    middle_s = np.median(aloft_s if len(aloft_s) else flight.rows["time_s"])
    first = flight.rows["time_s"].cummax() < middle_s
    return [_part(flight, first)], [_part(flight, ~first)]


def trials(flights: Sequence[Flight], settings: Values) -> list[Flight]:
    """A minute each, for the estimator to start afresh on, as it does on a new flight."""
    found = []
    for flight in flights:
        aloft_s = find_reference(flight, flight_parameters(flight, settings)).in_flight().times_s
        if len(aloft_s):
            times_s = flight.rows["time_s"].cummax()
            minutes = (times_s - aloft_s[0] + _GAP_PHASES_S[0]) // _TRIAL_S
            flown = np.unique(minutes[times_s.between(aloft_s[0], aloft_s[-1])])
            found += [_part(flight, minutes == minute) for minute in flown]
    return found[:: 1 + (len(found) - 1) // _MOST_TRIALS] if found else []


def errors(flights: Sequence[Flight], before: Values, after: Values) -> pd.DataFrame:
    """The error at each moment with either set of values, and what kind of moment it was.

    The range is hidden now and then. Without truth only those moments count, against that range.
    """
    tables = [pd.DataFrame(np.empty((0, 4)), columns=["hidden", "early", "before_m", "after_m"])]
    for flight in flights:
        for phase_s in _GAP_PHASES_S:
            with suppress(HeightFusionError):  # no estimate, so nothing to compare
                tables.append(_errors(flight, phase_s, before, after))
    return pd.concat(tables).dropna().astype({"hidden": bool, "early": bool})


def _errors(flight: Flight, phase_s: float, before: Values, after: Values) -> pd.DataFrame:
    rows, reference = flight.rows, find_reference(flight, flight_parameters(flight, before))
    if not reference.is_truth:
        times_s, heights_m = reference.track[["time_s", "height_m"]].to_numpy().T
        reference = replace(reference, times_s=times_s, heights_m=heights_m)
    reference, start_s = reference.in_flight(), rows["time_s"].iloc[0]

    def hidden(times_s: np.ndarray, lasting_s: float = GAP_S) -> np.ndarray:
        since_s = times_s - start_s - phase_s
        return np.asarray((since_s >= 0.0) & (since_s % GAP_PERIOD_S < lasting_s))

    ranges_m = rows["range_m"].mask(hidden(rows["time_s"].to_numpy()))
    gapped, times_s = replace(flight, rows=rows.assign(range_m=ranges_m)), reference.times_s
    early = times_s < times_s.min(initial=np.inf) + EARLY_S
    table = pd.DataFrame({"hidden": hidden(times_s), "early": early})
    for name, values in (("before_m", before), ("after_m", after)):
        heights_m = held_at(replay(gapped, values), times_s)["height_m"].to_numpy()
        table[name] = np.abs(heights_m - reference.heights_m - reference.mounting_offset_m)
    return table[table["hidden"] | (reference.is_truth & ~hidden(times_s, GAP_S + _RECOVERY_S))]


def error_ratio(moments: pd.DataFrame) -> float:
    """After over before: the geometric mean of that with the range and that without it."""
    means_m = moments.groupby("hidden")[["before_m", "after_m"]].mean() + 1e-6
    return float(np.exp(np.log(means_m["after_m"] / means_m["before_m"]).mean()))


def _part(flight: Flight, rows: pd.Series) -> Flight:
    return replace(flight, rows=flight.rows[rows].reset_index(drop=True))
