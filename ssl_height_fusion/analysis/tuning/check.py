"""Whether tuned parameters help the onboard estimator on flight that they weren't learned from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis import hiding
from ssl_height_fusion.analysis.evaluation.reference import Reference, as_logged, gapped
from ssl_height_fusion.analysis.evaluation.scores import held_at
from ssl_height_fusion.analysis.replay import flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight

Values = Mapping[str, object]

EARLY_S = 20.0  # of a flight, in which the estimator has learned least
_TRIAL_S, _MOST_TRIALS = 60.0, 4
GAP_STARTS_S = (3.0, 8.0, 13.0)  # between them they hide every moment once
_RECOVERY_S = 1.0  # after a gap, the range is neither hidden nor yet in use


def aloft(flight: Flight, settings: Values) -> Reference:
    return as_logged(flight, flight_parameters(flight, settings)).in_flight()


def gaps_from(flight: Flight, start_s: float) -> hiding.Windows:
    """The first begins this long after the first row."""
    return hiding.Windows(flight.rows["time_s"].iloc[0] + start_s)


def folds(flights: Sequence[Flight], settings: Values) -> tuple[list[Flight], list[Flight]]:
    """Alternate flights, or the halves of a single one's time in the air."""
    if len(flights) > 1:
        return list(flights[::2]), list(flights[1::2])
    first = flights[0].rows["time_s"].cummax() < np.median(aloft(flights[0], settings).times_s)
    return [_part(flights[0], first)], [_part(flights[0], ~first)]


def trials(flights: Sequence[Flight], settings: Values) -> list[Flight]:
    """A minute each, for the estimator to start afresh on, as it does on a new flight."""
    found = []
    for flight in flights:
        if len(aloft_s := aloft(flight, settings).times_s):
            times_s = flight.rows["time_s"].cummax()
            minutes = (times_s - aloft_s[0] + GAP_STARTS_S[0]) // _TRIAL_S
            flown = np.unique(minutes[times_s.between(aloft_s[0], aloft_s[-1])])
            found += [_part(flight, minutes == minute) for minute in flown]
    return found[:: 1 + (len(found) - 1) // _MOST_TRIALS] if found else []


def errors(flights: Sequence[Flight], before: Values, after: Values) -> pd.DataFrame:
    """The error at each moment with either set of values, and what kind of moment it was.

    The range is hidden now and then. Without truth only those moments count, against that range.
    """
    tables = [pd.DataFrame(np.empty((0, 4)), columns=["hidden", "early", "before_m", "after_m"])]
    for flight in flights:
        reference = aloft(flight, before)
        for start_s in GAP_STARTS_S:
            with suppress(HeightFusionError):  # no estimate, so nothing to compare
                tables.append(_errors(reference, start_s, before, after))
    return pd.concat(tables).dropna().astype({"hidden": bool, "early": bool})


def _errors(reference: Reference, start_s: float, before: Values, after: Values) -> pd.DataFrame:
    gaps, times_s = gaps_from(reference.flight, start_s), reference.times_s
    flight = gapped(reference.flight, gaps)
    early = times_s < times_s.min(initial=np.inf) + EARLY_S
    table = pd.DataFrame({"hidden": gaps.contain(times_s), "early": early})
    for name, values in (("before_m", before), ("after_m", after)):
        heights_m = held_at(replay(flight, values), times_s)["height_m"].to_numpy()
        table[name] = np.abs(heights_m - reference.heights_m - reference.mounting_offset_m)
    settled = ~gaps._replace(length_s=gaps.length_s + _RECOVERY_S).contain(times_s)
    return table[table["hidden"] | (reference.is_truth & settled)]


def error_ratio(moments: pd.DataFrame) -> float:
    """After over before: the geometric mean of that with the range and that without it."""
    means_m = moments.groupby("hidden")[["before_m", "after_m"]].mean() + 1e-6
    return float(np.exp(np.log(means_m["after_m"] / means_m["before_m"]).mean()))


def _part(flight: Flight, rows: pd.Series) -> Flight:
    return replace(flight, rows=flight.rows[rows].reset_index(drop=True))
