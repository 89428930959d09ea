"""Real flights as training data. The range, before it is hidden or spoiled, stands in for truth."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.analysis import hiding
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.geometry import USUAL_BLIND_M
from ssl_height_fusion.logs.read import read_flight
from training import faults
from training.dice import Dice
from training.flights import Flown

_INDEX = "baselines.json"  # optional: each flight's `vehicle`, and the `airborne_s` to trust it in
_CHANGE_S, _SCALE_SIGMA = 4.0, 0.25


class Log(NamedTuple):
    vehicle: str
    times_s: Floats
    ranges_m: Floats
    pressures_m: Floats
    accels_mps2: Floats
    tilts_rad: Floats
    heights_m: Floats  # the reference at every time, whether it can be trusted or not
    trusted: Floats  # flags
    pressure_scale: float


def read_logs(folder: Path) -> list[Log]:
    """Every log in a folder; or, if it has an index, those that the index names in its csv/."""
    if not (folder / _INDEX).exists():
        return [_read(path, path.name, None) for path in sorted(folder.glob("[!.]*"))]
    return [
        _read(folder / "csv" / f"{name}.csv", entry["vehicle"], entry["airborne_s"])
        for name, entry in json.loads((folder / _INDEX).read_text()).items()
    ]


def _read(path: Path, vehicle: str, airborne_s: list[float] | None) -> Log:
    names = ["time_s", "range_m", "pressure_pa", "accel_z_mps2", "tilt_rad", "truth_m"]
    rows = read_flight(path).rows.reindex(columns=names).sort_values("time_s", kind="stable")
    times_s, ranges_m, pressures, accels_mps2, tilts_rad, truths_m = rows.to_numpy(float).T
    pressures_m = np.array([(pressure_altitude(each) or [math.nan])[0] for each in pressures])
    level_m = ranges_m * np.cos(rows["tilt_rad"].ffill().fillna(0.0).to_numpy())
    echo = np.isfinite(level_m) & (ranges_m > 0.0)
    clean_m = hiding.despiked(times_s[echo], level_m[echo])
    reference_m = hiding.sampled(times_s[echo], clean_m, times_s)
    first_s, last_s = airborne_s or times_s[reference_m > 0.5][[0, -1]]
    flying = (times_s >= first_s) & (times_s <= last_s)
    if (true := np.isfinite(truths_m)).any():
        truths_m = np.interp(times_s, times_s[true], truths_m[true])
        gaps_m = (level_m - truths_m)[flying & echo]  # the tracker's marker is not the sensor
        reference_m = truths_m + gaps_m[np.abs(gaps_m - np.median(gaps_m)) < 1.0].mean()
    known = np.isfinite(reference_m)
    heights_m = np.interp(times_s, times_s[known], reference_m[known])
    readings = ranges_m, pressures_m, accels_mps2, tilts_rad
    heard = flying & known & np.isfinite(pressures_m)
    scale = _pressure_scale(times_s[heard], heights_m[heard], pressures_m[heard])
    return Log(vehicle, times_s, *readings, heights_m, 1.0 * (flying & known), scale)


def _pressure_scale(times_s: Floats, heights_m: Floats, pressures_m: Floats) -> float:
    """In hindsight, from changes over a few seconds; near 1 unless the flight shows otherwise."""
    climbs_m, felt_m = (
        each - np.interp(times_s - _CHANGE_S, times_s, each) for each in (heights_m, pressures_m)
    )
    errors_m, changes = felt_m - climbs_m, np.ptp(times_s) / _CHANGE_S
    prior_m2 = np.var(errors_m) / _SCALE_SIGMA**2 / changes
    return max(1.0 + float(np.mean(errors_m * climbs_m) / (np.mean(climbs_m**2) + prior_m2)), 0.1)


def varied(log: Log, vehicle: Dice, day: Dice, span_s: float) -> Flown:
    """A part of a flight, as a somewhat different vehicle might have flown it on another day."""
    times_s, trusted = log.times_s, np.flatnonzero(log.trusted)
    first_s, last_s = times_s[trusted[[0, -1]]]
    slow = np.isfinite(log.ranges_m).sum() < 2.5 * (last_s - first_s)
    stretch, scale = 1.0 if slow else vehicle.size(0.75, 1.33), vehicle.size(0.65, 1.5)
    span_s *= 3.0 if slow else 1.0
    start_s = day.even(first_s, max(first_s, last_s - 25.0))
    if day.chance(0.75 if last_s - first_s < span_s else 0.3):
        start_s = first_s - day.size(0.5, 70.0)
    start_s = max(start_s, times_s[0])
    part = (times_s >= start_s) & (
        times_s <= min(last_s, max(start_s, first_s - 10.0) + span_s / stretch)
    )

    # Moving the barometer's error in time stops the network from knowing a flight by heart.
    heard = np.flatnonzero(np.isfinite(log.pressures_m) & (log.trusted > 0.0))
    errors_m = log.pressures_m - log.pressure_scale * log.heights_m
    errors_m -= np.median(errors_m[heard])
    if vehicle.chance(0.55):
        loop_m = np.concatenate((errors_m[heard], errors_m[heard][::-1]))
        moved_m = np.roll(loop_m, day.rng.integers(len(loop_m)))[: len(heard)]
        errors_m[heard] = moved_m - moved_m[:5].mean() + errors_m[heard[:5]].mean()
    errors_m *= vehicle.signed(0.55, 1.7, 0.6)
    gain = log.pressure_scale ** vehicle.even(-0.3, 1.5) * math.exp(vehicle.spread(0.02, 0.04))

    heights_m, nothing = scale * log.heights_m[part], np.full(part.sum(), math.nan)
    inertial, ranges_m = vehicle.chance(0.55), scale * log.ranges_m[part]
    tilts_rad = log.tilts_rad[part] if inertial else nothing
    if not inertial and np.isfinite(log.tilts_rad).any():  # the reference is as slant as the range
        tilted = np.isfinite(log.tilts_rad)
        heights_m /= np.cos(np.interp(times_s[part], times_s[tilted], log.tilts_rad[tilted]))
    flown = Flown(
        (times_s[part] - times_s[part][0]) * stretch,
        ranges_m,
        (gain * scale * log.heights_m + errors_m)[part],
        log.accels_mps2[part] * scale / stretch**2 if inertial else nothing.copy(),
        tilts_rad,
        nothing,
        nothing,
        USUAL_BLIND_M,
        math.inf,
        heights_m=np.where(log.trusted[part] > 0.0, heights_m, math.nan),
        lying=np.abs(ranges_m - heights_m) > 0.7 + 0.1 * heights_m,
        weights=np.ones(part.sum()),
        pressure_scale=gain,
    )
    if limited := day.chance(0.42):
        reach_m = np.nanpercentile(flown.heights_m, 95) * day.even(0.3, 0.95)
        if day.chance(0.75):
            flown.ranges_m = hiding.with_ceiling(flown.ranges_m, reach_m)
        else:
            faults.limit_range(day, day, flown, 0.0, reach_m, False)
    if not limited or day.chance(0.15):
        faults.spoil(day, flown, hide=0.62, faulty=0.3)
    return flown
