"""The methods that `evaluate` compares. To add one, add a line to METHODS."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from ssl_height_fusion.analysis.evaluation.ekf import plain_ekf
from ssl_height_fusion.analysis.evaluation.reference import FAULTS, LOGGED, Reference, track_at
from ssl_height_fusion.analysis.heights import series
from ssl_height_fusion.analysis.replay import honoured, replay
from ssl_height_fusion.analysis.smoothing import smooth

_ANCHOR_SAMPLES = 3  # their median survives a false echo; more would be stale


class Method(NamedTuple):
    """`run` gives `time_s` and `height_m`, and perhaps `variance_m2`, `speed_mps` and `valid`."""

    label: str
    run: Callable[[Reference], pd.DataFrame]
    slow: bool = False  # worth a process of its own; --stress runs only the configured one
    onboard: bool = True  # uses no later samples, so the verdict may hold it against ours


def has_own_origin(name: str, case: Reference) -> bool:
    """Whether a method's zero is not the range sensor's."""
    return name == "barometer" or (name == "autopilot" and case.name == LOGGED)


def autopilot(case: Reference) -> pd.DataFrame:
    """The autopilot's estimate, where it had no more to go on than the other methods."""
    altitudes, heights = (series(case.flight.rows, f"peer_{it}_m") for it in ("altitude", "height"))
    if case.name == LOGGED:
        return heights if len(heights) else altitudes
    # Its height had the range that this case hides. Its altitude didn't, so that is tied to the
    # last ranges before each gap. It never met our faults, and can't be asked what it would do.
    ranges = case.ranges[: 0 if case.name == FAULTS else None]
    ground_m = track_at(altitudes, ranges["time_s"].to_numpy()) - ranges["height_m"]
    anchors = ranges[["time_s"]].assign(ground_m=ground_m.rolling(_ANCHOR_SAMPLES, 1).median())
    tied = pd.merge_asof(altitudes, anchors.dropna(), on="time_s").dropna()
    return tied.assign(height_m=tied["height_m"] - tied["ground_m"])


def _run(estimate: Callable[..., pd.DataFrame], method: str, case: Reference) -> pd.DataFrame:
    return estimate(case.flight, honoured(case.parameters.changed(), method) | {"method": method})


METHODS = {
    "range": Method("range alone", lambda case: case.ranges),
    "barometer": Method("barometer alone", lambda case: case.barometer),
    "autopilot": Method("autopilot", autopilot),
    "ekf": Method("plain EKF", plain_ekf),
    "paper": Method("paper's method", partial(_run, replay, "paper"), slow=True),
    "adaptive": Method("ours", partial(_run, replay, "adaptive"), slow=True),
    "smoother": Method("ours, in hindsight", partial(_run, smooth, "adaptive"), True, False),
}
