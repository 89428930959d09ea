"""Header stamps and arrival times, as one clock for all of a bag's topics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

_AGREEMENT_S = 1.0  # no transport delays a message this long
_FASTEST_SIMULATION = 20.0  # times real time


def on_one_clock(
    tables: Mapping[str, pd.DataFrame], topics: Mapping[str, str], warnings: list[str]
) -> list[pd.DataFrame]:
    """Each table with `time_s` in place of `stamp_s` and `arrival_s`.

    The clock is that of the first sensor whose stamps run steadily, or else the recorder's.
    A stamp that is zero, stray or on another clock gives way to its arrival time on this one.
    """
    steady = {name for name, table in tables.items() if _runs_steadily(table)}
    reference = next((tables[name] for name in ("range", "pressure") if name in steady), None)
    timed = []
    for name, table in tables.items():
        times_s, expected_s = table["stamp_s"], table["arrival_s"]
        if reference is not None:
            lag_s = reference["arrival_s"] - reference["stamp_s"]
            expected_s = expected_s - np.interp(expected_s, reference["arrival_s"], lag_s)
        times_s = times_s.fillna(expected_s)  # of messages that have no header
        astray = ((times_s - expected_s).abs() > _AGREEMENT_S) | (table["stamp_s"] == 0).all()
        if astray.any() and (name not in steady or astray.mean() > 0.5):
            times_s = times_s.mask(astray, expected_s)
            warnings.append(
                f"{astray.sum()} of {len(table)} stamps on {topics[name]} are zero or on another "
                "clock: their arrival times are used"
            )
        timed.append(table.assign(time_s=times_s).drop(columns=["stamp_s", "arrival_s"]))
    return timed


def _runs_steadily(table: pd.DataFrame) -> bool:
    steps_s, waits_s = np.diff(table["stamp_s"]), np.diff(table["arrival_s"])
    plausible = (steps_s > -_AGREEMENT_S) & (steps_s < _FASTEST_SIMULATION * waits_s + _AGREEMENT_S)
    return bool(steps_s.any() and plausible.all())
