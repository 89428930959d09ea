"""Which range readings to start from, with the onboard verdicts corrected by what came next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from ssl_height_fusion.analysis.graph_nodes import Mask, stretches
from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.records import Verdict

FLOOR_M = 0.75  # a steady reading under this may be the least that the sensor can read
_STALE_S = 0.3
_FREEZE_JUMP_M = 0.05
_LEAST_STEP_M = 0.12
_STEP_SIGMAS = 5.0
_UNSEEN_SPEED_MPS = 1.0
_BRIEF_GAP_S = 0.5
_NEIGHBOURS = 5
_MOST_SKIPPED = 2


@dataclass
class Ranges:
    """The readings that may be true echoes. `trust` is the chance that each is one."""

    times_s: Floats
    heights_m: Floats
    tilts_rad: Floats
    held: Mask  # the same value as before, which says nothing about the noise
    vouched: Mask  # by the readings around it
    trust: Floats
    variances_m2: Floats
    breaks: Floats  # steps in the ground, as rows of time before, time after and size


def sift(readings: pd.DataFrame) -> Ranges:
    """The candidates among a replay's range rows."""
    heard = [Verdict.FUSED, Verdict.REPEATED, Verdict.OUTLIER, Verdict.FROZEN]
    readings = readings[readings["range_verdict"].isin([each.value for each in heard])]
    readings = readings.dropna(subset="read_m")
    readings = readings.assign(held=readings["range_m"].diff() == 0.0)
    readings = readings[~_stale_or_frozen(readings)]
    times_s, heights_m, tilts_rad = readings[["taken_s", "read_m", "tilt_rad"]].to_numpy().T
    accepted = readings["range_verdict"].to_numpy() != Verdict.OUTLIER.value
    held = readings["held"].to_numpy()
    noise_m = _local_noise_m(heights_m, accepted & ~held)
    accepted = _settled(accepted, times_s, heights_m, noise_m)
    believed = _backdated(accepted, times_s, heights_m, noise_m)
    usual_m = np.full(len(believed), np.nan)
    usual_m[believed] = median_filter(heights_m[believed], _NEIGHBOURS, mode="mirror")
    vouched = np.abs(heights_m - usual_m) < 3.0 * noise_m
    steps = readings["terrain_steps"].to_numpy()[believed]
    breaks = _breaks(times_s[believed], usual_m[believed], noise_m[believed], steps)
    trust = believed.astype(float)
    return Ranges(times_s, heights_m, tilts_rad, held, vouched, trust, noise_m**2, breaks)


def _stale_or_frozen(readings: pd.DataFrame) -> Mask:
    """A freeze is dropped from its start. It may show only by the jump at its end."""
    held, times_s = readings["held"].to_numpy(), readings["taken_s"].to_numpy()
    if not held.any():
        return np.asarray(held)
    runs, firsts = np.cumsum(~held) - 1, np.flatnonzero(~held)
    caught = np.bincount(runs, readings["range_verdict"] == Verdict.FROZEN.value) > 0
    values_m = readings["read_m"].to_numpy()[firsts]
    accepted = np.bincount(runs, readings["range_verdict"] != Verdict.OUTLIER.value) > 0
    levels_m = pd.Series(values_m).where(accepted)
    changes_m = (levels_m.shift(-1).bfill() - values_m).abs().fillna(0.0).to_numpy()
    usual_m = median_filter(changes_m, 21, mode="mirror")
    jumped = changes_m > np.maximum(4.0 * usual_m, _FREEZE_JUMP_M)
    aloft = values_m > min(levels_m.quantile(0.02) + 0.2, FLOOR_M)
    lasted_s = np.maximum.reduceat(times_s, firsts) - times_s[firsts]
    usual_s = np.median(np.diff(times_s[firsts], append=times_s[-1]))
    brief = lasted_s < min(max(3.0 * usual_s, _STALE_S), 0.9)
    return np.asarray(held & (caught | brief | (jumped & aloft))[runs])


def _local_noise_m(heights_m: Floats, fused: Mask) -> Floats:
    """A robust guess from second differences, for the work that comes before any model."""
    if fused.sum() < _NEIGHBOURS:
        return np.full(len(fused), 0.02)
    bends_m = median_filter(np.abs(np.diff(heights_m[fused], 2)), 31, mode="mirror")
    noise_m = np.interp(np.arange(len(fused)), np.flatnonzero(fused)[1:-1], 0.6 * bends_m)
    return np.asarray(np.maximum(noise_m, 0.01))


def _settled(accepted: Mask, times_s: Floats, heights_m: Floats, noise_m: Floats) -> Mask:
    """From the first run of readings that agree. Onboard, those before it had no rivals."""
    slack_m = 4.0 * noise_m[1:] + _UNSEEN_SPEED_MPS * np.diff(times_s)
    agreeing = accepted[1:] & (np.abs(np.diff(heights_m)) < slack_m)
    long = (run.start for run in stretches(agreeing) if run.stop - run.start >= _NEIGHBOURS)
    return np.asarray(accepted & (np.arange(len(accepted)) >= next(long, 0)))


def _backdated(accepted: Mask, times_s: Floats, heights_m: Floats, noise_m: Floats) -> Mask:
    """The onboard filter rejects the first readings of a new level until it is sure of it."""
    believed, places = accepted.copy(), np.flatnonzero(accepted)
    for gap in np.flatnonzero(np.diff(places) > 1):
        old, new = places[gap : gap + 2]
        for at in range(new - 1, old, -1):
            if new - at > _MOST_SKIPPED + 1:
                break
            slack_m = _UNSEEN_SPEED_MPS * min(abs(times_s[new] - times_s[at]), _BRIEF_GAP_S)
            if abs(heights_m[at] - heights_m[new]) < 4.0 * noise_m[at] + slack_m:
                believed[at], new = True, at
    return believed


def _breaks(times_s: Floats, heights_m: Floats, noise_m: Floats, steps: Floats) -> Floats:
    """Jumps too sudden for a vehicle, and those after an outage that were steps onboard."""
    if len(times_s) < 2:
        return np.empty((0, 3))
    gaps_s = np.maximum(np.diff(times_s), 1e-3)
    brief = gaps_s < _BRIEF_GAP_S
    speeds_mps = median_filter(np.diff(heights_m) / gaps_s, 7, mode="mirror") * brief
    jumps_m = np.diff(heights_m) - speeds_mps * gaps_s
    least_m = np.maximum(_STEP_SIGMAS * noise_m[1:], _LEAST_STEP_M)
    sudden = brief & (np.abs(jumps_m) > least_m + (_UNSEEN_SPEED_MPS + np.abs(speeds_mps)) * gaps_s)
    for at in np.flatnonzero(np.diff(steps) > 0):
        since = min(
            np.searchsorted(times_s[1:], times_s[at + 1] - 4.0 * _BRIEF_GAP_S), max(at - 4, 0)
        )
        greatest = since + np.abs(jumps_m[since : at + 1]).argmax()
        sudden[greatest] = abs(jumps_m[greatest]) > least_m[greatest]
    return np.asarray(np.column_stack([times_s[:-1], times_s[1:], jumps_m])[sudden])
