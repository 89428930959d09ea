"""Faults of the vehicle that its log shows, each with its fix. The estimator has no part in it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, label, minimum_filter1d

from ssl_height_fusion.analysis.evaluation import phases
from ssl_height_fusion.analysis.evaluation.reference import Reference, track_at
from ssl_height_fusion.analysis.heights import sightings
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.streams import latest

_STEP_S = 0.02  # of the grid on which signals are compared
_BLOCK_S, _MOST_BLOCKS = 10.0, 1800  # the grid skips blocks with no rows, and ends after five hours
_SLOW_S = 0.4  # between ranges; a controller needs several a second
_LATE_S, _LAGGING_S = 0.06, 0.2  # less is within a sample, or within the barometer's noise
_SHIFTS = np.arange(-25, 76)  # the delays that are tried, in steps
_SCALES_S = (0.25, 0.5, 1.0)  # of the smoothing; the finest that shows a delay is the most exact
_ALIKE = 0.9  # at a lower correlation, false echoes and wind have passed for a delay
_SCATTERS = (0.5, 0.03)  # how far under its top a sensor's false echoes lie, or its saturated ones
_PLATEAU_S = 2.0  # of such readings in the climb's upper half; fewer may be strays
_LIMIT_MARGIN = 0.94  # puts a limit clear of their noise
_UNSEEN_CLIMB_M = 1.5  # more than a barometer wanders in seconds
_WASH_M = 0.5  # beyond what noise and the range's blind zone explain
_BIAS_MPS2 = 0.3  # would make 4 m in a 5 s gap, if it weren't learned


class Finding(NamedTuple):
    name: str
    text: str  # what the log shows, and what to do
    settings: dict[str, float] | None = None


def find_faults(logged: Reference) -> list[Finding]:
    if len(logged.track) < 2:
        return []
    spans_s = phases.flights_s(logged)
    times_s = logged.flight.rows["time_s"]
    first_s = times_s.min()
    blocks_s = _BLOCK_S * np.unique((times_s - first_s) // _BLOCK_S)[:_MOST_BLOCKS]
    grid_s = first_s + np.add.outer(blocks_s, np.arange(0.0, _BLOCK_S, _STEP_S)).ravel()
    aloft = phases.within(grid_s, *spans_s.T)

    def in_flight(track: pd.DataFrame) -> Floats:
        # Means by step, as picking one sample in many would alias a fast sensor's vibration.
        means = track.groupby((track["time_s"] - first_s) // _STEP_S).mean()
        return np.where(aloft, track_at(means, grid_s), np.nan)

    found: list[Finding] = []
    accels_mps2, barometer_m = in_flight(logged.accelerations), in_flight(logged.barometer)
    heights_m = in_flight(logged.track)
    lag_s = _delay_s(_rate(barometer_m), _rate(heights_m))
    for sensor, name in enumerate(RANGE_NAMES):
        if f"{name}_m" not in logged.flight.rows:
            continue
        seen = sightings(logged.flight, logged.parameters, sensor)
        usable = seen[seen["usable"]].sort_values("time_s")
        clean_m = usable["height_m"].rolling(9, 1, center=True).median()
        ranges_m = in_flight(usable[["time_s"]].assign(height_m=clean_m))
        set_s = logged.parameters.range_sensors()[sensor].delay_s
        if logged.is_truth:
            delay_s = _delay_s(_rate(ranges_m), _rate(heights_m))
        else:
            delay_s = _delay_s(_rate(_rate(ranges_m)), accels_mps2)
        if not (sensor or logged.is_truth):  # the barometer's lag was measured against this range
            if np.isnan(delay_s) and lag_s < -_LAGGING_S:
                delay_s = set_s - lag_s  # no barometer is early
            lag_s += np.nan_to_num(delay_s - set_s)
        found += _slow(name, seen["time_s"].diff().median(), logged)
        found += _late(name, delay_s, set_s)
        found += _saturated(name, usable, grid_s, ranges_m, barometer_m)
    return [*found, *_lagging(lag_s), *_wash(logged, spans_s), *_bias(accels_mps2)]


def _rate(values: Floats) -> Floats:
    return np.asarray(np.gradient(np.pad(values, 1, constant_values=np.nan), _STEP_S)[1:-1])


def _movements(values: Floats, scale_s: float) -> Floats:
    """The values without their noise and their slow part, and NaN near missing ones."""
    sigma, filled = scale_s / _STEP_S, np.nan_to_num(values - pd.Series(values).mean())
    band = gaussian_filter1d(filled, sigma) - gaussian_filter1d(filled, 4 * sigma)
    clear = minimum_filter1d(np.isfinite(values), int(6 * sigma), mode="constant")
    return np.where(clear, band, np.nan)


def _delay_s(follower: Floats, leader: Floats) -> float:
    """How much later one shows the same movements; NaN unless two parts of the flight agree."""
    odd = np.arange(len(leader)) * _STEP_S // 4 % 2 == 1
    for scale_s in _SCALES_S:
        later, earlier = _movements(follower, scale_s), _movements(leader, scale_s)
        # The same moments for every shift, or one could win by what it leaves out.
        whole = minimum_filter1d(np.isfinite(earlier), 2 * _SHIFTS[-1] + 1, mode="constant")
        delays_s = []
        for part in (odd, ~odd):
            at = np.flatnonzero(part & whole & np.isfinite(later))[::4]
            ours, theirs = later[at], earlier[at - _SHIFTS[:, None]]
            fits = theirs @ ours / (np.linalg.norm(theirs, axis=1) * np.linalg.norm(ours) + 1e-30)
            shown = 4 * len(at) * _STEP_S > 10 * scale_s and fits.max() > _ALIKE
            delays_s.append(_SHIFTS[fits.argmax()] * _STEP_S if shown else np.nan)
        if np.ptp(delays_s) <= _LATE_S + 0.3 * abs(delay_s := float(np.mean(delays_s))):
            return delay_s
    return np.nan


def _slow(name: str, interval_s: float, logged: Reference) -> Iterator[Finding]:
    if interval_s > _SLOW_S:
        fix = "Raise the rate at which it is sent or logged."
        if "distance_sensor" in logged.flight.sources.get(name, ""):
            fix = "PX4's default log profile does that: add 2 (estimator replay) to SDLOG_PROFILE."
        text = f"The {name} is logged at only {1 / interval_s:.1f} Hz, too slowly to judge it well."
        yield Finding("range slow", f"{text} {fix}")


def _late(name: str, delay_s: float, set_s: float) -> Iterator[Finding]:
    if abs(max(delay_s, 0.0) - set_s) >= _LATE_S:
        setting, value_s = f"{name}_delay_s", round(float(np.clip(delay_s, 0.0, 0.5)), 2)
        text = f"The {name} arrives {delay_s:.2f} s late. Set {setting} to {value_s}."
        yield Finding("range late", text, {setting: value_s})


def _saturated(
    name: str, usable: pd.DataFrame, grid_s: Floats, ranges_m: Floats, barometer_m: Floats
) -> Iterator[Finding]:
    """The range stays near its highest value while the barometer goes on up, and comes back."""
    smooth_m = pd.Series(barometer_m).rolling(int(1 / _STEP_S), center=True).mean()
    both = pd.DataFrame({"time_s": grid_s, "range_m": ranges_m, "barometer_m": smooth_m})
    top_m, reach_m = both["range_m"].quantile(0.99), usable["reach_m"].median()
    for scatter in _SCATTERS:
        band_m = scatter * top_m + 0.03
        # Only a lower reading ends a plateau, as false echoes may alternate with none at all.
        plateaus = pd.Series(label(~(ranges_m < top_m - band_m))[0])
        for _, seen in both[plateaus > 0].dropna().groupby(plateaus):
            climbs_m = seen["barometer_m"] - seen["barometer_m"].iloc[[0, -1]].max()
            climb_m = climbs_m.max()
            high_s = seen["time_s"][climbs_m > climb_m / 2]
            if len(high_s) * _STEP_S > _PLATEAU_S and climb_m > _UNSEEN_CLIMB_M + 3 * band_m:
                # The limit must keep out single readings, which scatter more than their median.
                readings_m = latest(usable, "height_m", high_s, top_m).clip(min=top_m - band_m)
                low_m = float(np.quantile(readings_m, 0.02))
                setting, limit_m = f"{name}_max_m", round(low_m * _LIMIT_MARGIN, 1)
                limit = f", under its declared limit of {reach_m:.1f} m" if reach_m < np.inf else ""
                text = (
                    f"The {name} saturates or gives false echoes{limit}: it read {low_m:.1f} to "
                    f"{top_m:.1f} m while the barometer rose {climb_m:.1f} m. "
                    f"Unless the ground rose too, set {setting} to {limit_m}."
                )
                yield Finding("range saturates", text, {setting: limit_m})
                return


def _lagging(lag_s: float) -> Iterator[Finding]:
    if lag_s >= _LAGGING_S:
        text = f"The barometer lags by {lag_s:.1f} s. Turn down its driver's low-pass filter."
        yield Finding("barometer lags", text)


def _wash(logged: Reference, spans_s: Floats) -> Iterator[Finding]:
    """How far the barometer swings near the ground, around lift-off and touchdown."""
    times_s, altitudes_m = logged.barometer.to_numpy().T
    heights_m = np.interp(times_s, *logged.track.to_numpy().T)
    errors_m = pd.Series(altitudes_m - heights_m, pd.to_timedelta(times_s - times_s[:1], "s"))
    errors_m = errors_m.rolling("1s", center=True).median()
    low = heights_m < phases.TALLEST_GEAR_M
    swings_m = [
        np.ptp(errors_m[near].to_numpy())
        for at_s in spans_s.flat
        if (near := low & (np.abs(times_s - at_s) < 8.0)).any()
    ]
    noise_m = errors_m.groupby(times_s // 1.0).first().diff().abs().median()
    if max(swings_m, default=0.0) > _WASH_M + 3 * noise_m + max(heights_m.min(initial=np.inf), 0.0):
        text = (
            f"Near the ground the rotors' wash moves the barometer by {max(swings_m):.1f} m. "
            "Cover it with open-cell foam, or move it out of the airflow."
        )
        yield Finding("barometer wash", text)


def _bias(accels_mps2: Floats) -> Iterator[Finding]:
    # Over 10 s or more a vehicle's true acceleration averages out.
    known = accels_mps2[np.isfinite(accels_mps2)]
    if len(known) * _STEP_S > 10.0 and abs(bias_mps2 := known.mean()) > _BIAS_MPS2:
        text = (
            f"In flight the accelerometer is biased by {bias_mps2:+.1f} m/s². "
            "Calibrate it and, if it is right with the motors off, damp its vibration."
        )
        yield Finding("accelerometer biased", text)
