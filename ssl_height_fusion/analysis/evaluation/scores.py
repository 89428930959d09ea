"""How far one method's track is from the reference, and how honest its variance is about that."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.evaluation.reference import LOGGED, Reference
from ssl_height_fusion.core.arrays import Floats

TRACK_COLUMNS = ["time_s", "height_m", "variance_m2", "speed_mps", "valid"]
INTERVAL_SIGMAS = 1.96  # holds 95 % of a normal error
BLUNDER_M, BLUNDER_SIGMAS = 0.3, 4.0  # enough to hit the ground, and to be sure of it
_LAGS_S = np.arange(-50, 101) / 100  # the delays that are tried
_LAG_MOMENTS = 2000  # more are slower, and no surer
_SPEED_SPAN_S = 0.2  # of a difference in height that stands in for a speed


class Score(NamedTuple):
    """Errors are after taking off `offset_m`. None means that a figure doesn't apply."""

    moments: int
    mean_m: float
    rms_m: float
    p95_m: float
    offset_m: float
    mean_with_offset_m: float
    max_m: float
    seconds: float
    invalid: float | None = None  # share of moments at which the status was invalid
    coverage: float | None = None  # share of moments with the reference in the 95 % interval
    width: float | None = None  # predicted over actual error; 1 is honest
    blunders: float | None = None  # share of moments far off, and sure of it
    lag_s: float | None = None
    speed_rms_mps: float | None = None


def held_at(track: pd.DataFrame, times_s: Floats) -> pd.DataFrame:
    """The track's last row at or before each time, so that latency counts; NaN before its first."""
    track_s = np.maximum.accumulate(track["time_s"].to_numpy())
    rows = np.searchsorted(track_s, times_s + 1e-6, side="right") - 1
    return track.reset_index(drop=True).reindex(rows)


def score(track: pd.DataFrame, reference: Reference, own_origin: bool = False) -> Score | None:
    """None if the track has no estimate for any of the reference's moments."""
    held = held_at(track.filter(TRACK_COLUMNS), reference.times_s)
    begun = held["height_m"].notna().to_numpy()
    if not begun.any():
        return None
    held, times_s, right_m = held[begun], reference.times_s[begun], reference.heights_m[begun]
    gaps_m = held["height_m"].to_numpy() - right_m
    offset_m = float(np.median(gaps_m)) if own_origin else reference.mounting_offset_m
    errors_m = np.abs(gaps_m - offset_m)
    result = Score(
        moments=len(errors_m),
        mean_m=float(errors_m.mean()),
        rms_m=_rms(errors_m),
        p95_m=float(np.percentile(errors_m, 95)),
        offset_m=offset_m,
        mean_with_offset_m=float(np.abs(gaps_m).mean()),
        max_m=float(errors_m.max()),
        seconds=_seconds(times_s),
        invalid=1.0 - float(held["valid"].mean()) if "valid" in held else None,
    )
    if "variance_m2" in held:
        sigmas_m = np.sqrt(held["variance_m2"].to_numpy())
        result = result._replace(
            coverage=float(np.mean(errors_m <= INTERVAL_SIGMAS * sigmas_m)),
            width=float(sigmas_m.mean() * np.sqrt(2 / np.pi) / max(result.mean_m, 1e-6)),
            blunders=float(np.mean(errors_m > np.maximum(BLUNDER_M, BLUNDER_SIGMAS * sigmas_m))),
        )
    if not reference.is_truth or reference.name != LOGGED:
        return result
    if "speed_mps" in held:
        speeds_mps = held["speed_mps"].to_numpy()
    else:
        speeds_mps = _slope(track, held["time_s"].to_numpy() - _SPEED_SPAN_S / 2)
    return result._replace(
        lag_s=_lag_s(track, times_s, right_m),
        speed_rms_mps=_rms(speeds_mps - _slope(reference.track, times_s)),
    )


def _seconds(times_s: Floats) -> float:
    """The time that these moments stand for, without the breaks between them."""
    steps_s = np.diff(times_s)
    usual_s = float(np.median(steps_s)) if len(steps_s) else 0.0
    return usual_s + float(np.where(steps_s > max(0.5, 2.5 * usual_s), usual_s, steps_s).sum())


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _slope(track: pd.DataFrame, times_s: Floats) -> Floats:
    before_m, after_m = (
        np.interp(times_s + side * _SPEED_SPAN_S / 2, track["time_s"], track["height_m"])
        for side in (-1, 1)
    )
    return np.asarray((after_m - before_m) / _SPEED_SPAN_S)


def _lag_s(track: pd.DataFrame, times_s: Floats, right_m: Floats) -> float | None:
    """The delay that fits the truth best, if the flight moves enough for one to stand out."""
    stride = 1 + len(times_s) // _LAG_MOMENTS
    delayed_s = times_s[::stride] + _LAGS_S[:, None]
    gaps_m = np.interp(delayed_s, track["time_s"], track["height_m"]) - right_m[::stride]
    misfits_m = np.abs(gaps_m - np.median(gaps_m, axis=1, keepdims=True)).mean(axis=1)
    best = int(misfits_m.argmin())
    return float(_LAGS_S[best]) if misfits_m[best] < 0.85 * misfits_m[[0, -1]].min() else None
