"""The best height in hindsight: a robust factor graph over a whole flight."""

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from ssl_height_fusion.analysis.graph_nodes import CEILING, RANGE
from ssl_height_fusion.analysis.replay import Settings
from ssl_height_fusion.analysis.smoother_inputs import Run, runs
from ssl_height_fusion.analysis.smoother_ranges import FLOOR_M
from ssl_height_fusion.analysis.smoother_rounds import Smoothed, solve
from ssl_height_fusion.core.adaptive.dynamics import SEES_RANGE, SEES_SPEED, Floats
from ssl_height_fusion.logs.flight import Flight

_CAUTION = 1.3
_RANGE_SCALE_ERROR = 0.01
_TIMING_ERROR = 0.5  # of the range sensor's interval
_CEILING_ERROR = 0.05  # up there nothing checks the barometer, and only short echoes come back


def smooth(flight: Flight, settings: Settings = None) -> pd.DataFrame:
    """The same rows as a replay gives, each estimated from the whole log."""
    return pd.concat([_table(run, solve(run)) for run in runs(flight, settings)])


def _table(run: Run, smoothed: Smoothed) -> pd.DataFrame:
    inference, grid, times_s = smoothed.inference, run.grid, run.rows["time_s"].to_numpy()

    def sampled(by_node: Floats) -> Floats:
        return np.asarray(np.interp(times_s, grid.times_s, by_node))

    # Steps are taken out and put back, so that no row lands half way up one.
    steps_m = np.cumsum(inference.terrain_steps_m)
    height_m = sampled(inference.mean(SEES_RANGE) - steps_m) + steps_m[grid.node(times_s)]
    variance_m2 = sampled(_CAUTION * inference.variance(SEES_RANGE) + _unmodelled_m2(run, smoothed))
    for before_s, after_s, jump_m in run.ranges.breaks:  # it came at any time between the two
        between = np.searchsorted(times_s, [before_s + 1e-6, after_s - 1e-6])
        variance_m2[slice(*between)] += (jump_m / 2.0) ** 2
    columns = {
        "time_s": times_s,
        "height_m": np.maximum(height_m, 0.0),
        "variance_m2": variance_m2,
        "speed_mps": sampled(inference.mean(SEES_SPEED)),
        "speed_variance_m2ps2": sampled(_CAUTION * inference.variance(SEES_SPEED)),
    }
    return pd.DataFrame(columns, run.rows.index)


def _unmodelled_m2(run: Run, smoothed: Smoothed) -> Floats:
    """Errors that no amount of averaging removes: of scales, timing and the range's limits."""
    inference, times_s = smoothed.inference, run.grid.times_s
    height_m, ranged = inference.mean(SEES_RANGE), inference.nodes.precisions[:, RANGE] > 0.0
    if ranged.sum() < 2:
        return np.zeros(len(times_s))
    unranged_m = height_m - np.interp(times_s, times_s[ranged], height_m[ranged])
    interval_s = np.median(np.diff(run.rows["taken_s"][run.rows["range_verdict"] != ""]))
    floored = smoothed.stuck & (height_m < FLOOR_M)
    errors_m = (
        run.learned.scale_error * unranged_m,
        _RANGE_SCALE_ERROR * height_m,
        _TIMING_ERROR * interval_s * inference.mean(SEES_SPEED),
        np.interp(times_s, times_s[ranged], floored[ranged]) * height_m / 2.0,
        maximum_filter1d(inference.nodes.precisions[:, CEILING] > 0.0, 3)
        * _CEILING_ERROR
        * height_m,
    )
    return np.asarray(np.square(errors_m).sum(axis=0))
