"""Random vehicles, and what their sensors say in a random flight.

Each function draws a sensor from `vehicle`, which gives the same numbers on each of the vehicle's
flights, and its noise from `day`. When a real flight shows a surprise, widen these.
"""

import math

import numpy as np

from ssl_height_fusion.core.arrays import Floats
from training import faults
from training.dice import Dice, hold, low_pass
from training.flights import Flown
from training.paths import Airframe, Kind, Path, fly


def simulated(seed: int, number: int, flight: int, span_s: float, kind: Kind = "any") -> Flown:
    """One flight of the vehicle with this number."""
    day, (vehicle, *parts) = (
        Dice(seed, number, 0, flight),
        (Dice(seed, number, n) for n in range(1, 5)),
    )
    frame, slow = Airframe.drawn(vehicle, kind), vehicle.chance(0.05)  # a log at 1 or 2 Hz
    reach_m = max(frame.top_m * vehicle.even(0.15, 0.95), 0.5)
    if frame.top_m > 14.0 and vehicle.chance(0.7):
        reach_m = vehicle.size(3.0, 13.0)
    tall = frame.top_m > 14.0 and kind != "windy"
    limited = vehicle.chance(0.75 if tall else 0.15 if frame.calm else 0.38)
    reach_m = reach_m if limited else vehicle.even(1.5, 2.5) * frame.top_m + 1.5
    inertial = vehicle.chance(0.5) and not slow
    delay_s = vehicle.size(0.02, 0.12) * vehicle.chance(0.4)
    if late := vehicle.chance(0.08 if inertial else 0.01):
        delay_s = vehicle.even(0.13, 0.4)
        faster = vehicle.size(1.0, 3.0)  # or the delay can't show
        frame = frame._replace(speed_mps=frame.speed_mps * faster)
    blind_m = vehicle.pick(0.02, 0.05, 0.1, 0.2, 0.2, 0.2, 0.3, 0.45)
    declared = vehicle.chance(0.5)
    range_every = vehicle.pick(25, 50, 50) if slow else vehicle.pick(1, 1, 2, 2, 2, 3, 5, 5, 5, 10)
    pressure_every = range_every if slow else vehicle.pick(1, 1, 1, 2, 2, 2, 5, 5, 5, 15)
    accel_every, detector = vehicle.pick(1, 1, 1, 1, 2, 2, 5), vehicle.chance(0.12)

    span_s *= 3.0 if slow or day.chance(0.05) else 0.6 if frame.calm and not limited else 1.0
    path = fly(day, frame, reach_m, span_s)
    times_s, nothing = path.times_s, np.full(len(path.times_s), math.nan)

    def sent(readings: Floats, every: int) -> Floats:
        kept, first = nothing.copy(), 0 if slow else day.rng.integers(every)
        kept[first::every] = readings[first::every]
        return kept

    seen_m = np.interp(times_s - delay_s, times_s, path.heights_m)
    ranges_m = _range(parts[0], day, path, seen_m, frame, slow)
    if not inertial and day.chance(0.7):  # or the tilt would be an error that nothing shows
        ranges_m *= np.cos(path.tilts_rad)
    pressures_m, washes_m, scale, lag_s = _barometer(parts[1], day, path, frame, slow)
    flown = Flown(
        times_s,
        sent(ranges_m, range_every),
        sent(pressures_m, pressure_every),
        sent(_accelerometer(parts[2], day, path), accel_every) if inertial else nothing.copy(),
        path.tilts_rad if inertial else nothing,
        sent(_outside(day, path), day.pick(2, 5, 10, 10, 50)) if day.chance(0.2) else nothing,
        sent(1.0 * (low_pass(1.0 * path.resting, day.size(0.1, 1)) > 0.7), 10)
        if detector
        else nothing,
        blind_m if declared else 0.2,
        reach_m if declared else vehicle.pick(math.inf, math.inf, 40.0 + reach_m),
        heights_m=path.heights_m if late else seen_m,  # a small delay is the range's own present
        lying=np.zeros(len(times_s), bool),
        weights=np.full(len(times_s), 1.5 if frame.calm else 1.0),
        far_weight={"high": 1.3, "windy": 0.8}.get(kind, 0.4),
        altitudes_m=path.altitudes_m,
        speeds_mps=path.speeds_mps,
        washes_m=washes_m,
        resting=path.resting,
        pressure_scale=scale,
        pressure_lag_s=lag_s,
        range_delay_s=delay_s,
    )
    flown.blame("pressure_lag", flown.during(0.0) & (lag_s > 0.4))
    flown.blame("late", flown.during(0.0) & late)
    flown.blame("slope", path.sloping)
    flown.blame("step", path.stepped)
    faults.limit_range(vehicle, day, flown, blind_m, reach_m, declared)
    if vehicle.chance(0.06):  # its driver starts late
        flown.ranges_m[times_s < times_s[np.argmax(path.airborne > 0.3)] + day.even(-3.0, 1.0)] = (
            math.nan
        )
    flown.weights[path.stepped] = 7.0  # an error there is brief, but a controller feels it
    hide = 0.25 if limited else 0.45 if frame.calm else 0.8
    # With fault upon fault at a great height, nothing could ever be ruled out there.
    faulty, echoing = {"any": (1.0, 0.33), "high": (0.35, 0.08)}.get(kind, (0.6, 0.33))
    if brisk := kind == "brisk":
        hide, echoing, moving = 0.2, 0.1, np.abs(path.speeds_mps) > 0.1
        flown.stress[moving & (path.heights_m < blind_m)] = 15.0  # brief, but it is the touchdown
    faults.spoil(day, flown, hide, faulty, echoing, brisk)
    faults.break_barometer(day, flown)
    faults.break_accelerometer(day, flown)
    return flown


def _range(
    vehicle: Dice, day: Dice, path: Path, seen_m: Floats, frame: Airframe, slow: bool
) -> Floats:
    count, poor = len(seen_m), vehicle.chance(0.6 if slow else 0.07)
    noise_m = vehicle.size(0.05, 0.4) if poor else vehicle.size(0.001, 0.05)
    growth = vehicle.even(0.1, 1.0)
    noise_m *= 1.0 - growth + growth * (seen_m / frame.top_m) ** vehicle.even(0.0, 1.5)
    noise_m += seen_m * vehicle.size(0.0003, 0.004)
    if vehicle.chance(0.35):  # it is quiet while the vehicle stands
        noise_m *= vehicle.pick(0.0, 0.2) + path.airborne
    if frame.coarse:
        noise_m *= 0.02
    noise = day.fading(count, vehicle.size(0.02, 0.3) if vehicle.chance(0.35) else 0.002)
    if vehicle.chance(0.5 if poor else 0.2):  # a sonar errs short
        noise = 0.8 * (1.0 - day.rng.exponential(1.0, count))
    if day.chance(0.2):  # over several surfaces
        kinds = np.digitize(low_pass(day.fading(count, 30.0), 2.0), (-0.4, 0.4))
        noise *= np.array([1.0, day.size(1.0, 4.0), day.size(1.0, 8.0)])[kinds]
    ranges_m = seen_m / np.cos(path.tilts_rad) + noise_m * noise
    if vehicle.chance(0.35):  # stale values are sent again, regularly or at random
        fresh = np.arange(count) % vehicle.pick(2, 3, 4, 5, 5, 7) == 0
        fresh = fresh if vehicle.chance(0.5) else day.some(count, vehicle.size(0.15, 0.8))
        ranges_m = hold(ranges_m, fresh)
    step_m = vehicle.pick(*[0.001] * 9, *[0.01] * 7, 0.0254, 0.0254, 0.05, 0.1)
    step_m = vehicle.pick(0.01, 0.0254, 0.05, 0.1) if frame.coarse else step_m
    return np.asarray(np.maximum(np.round(ranges_m / step_m), 1.0) * step_m)


def _barometer(
    vehicle: Dice, day: Dice, path: Path, frame: Airframe, slow: bool
) -> tuple[Floats, Floats, float, float]:
    """Its readings as altitude, the propellers' wash on the ground, its scale and its lag."""
    times_s, heights_m, count = path.times_s, path.heights_m, len(path.times_s)
    wind = vehicle.size(0.3, 2.0) * day.size(0.7, 1.4) * (0.3 + 0.7 * path.motors)
    if vehicle.chance(0.6 * (frame.top_m > 3.0)):
        wind *= 1.0 + (np.minimum(heights_m, 20.0) / vehicle.even(2.0, 10.0)) ** 0.7
    wind *= np.exp(vehicle.even(0.0, 0.6) * day.fading(count, day.size(2.0, 15.0)))
    gusts = low_pass(day.fading(count, vehicle.size(1.0, 15.0)), vehicle.size(0.02, 1.0))
    flutter = day.fading(count, vehicle.size(0.1, 1.0))
    errors_m = wind * (vehicle.size(0.02, 0.3) * flutter + vehicle.size(0.02, 0.45) * gusts)
    if frame.kind == "windy":  # airspeed sucks at the case, in peaks that all go one way
        airspeed = low_pass(day.fading(count, vehicle.size(0.5, 6.0)), vehicle.size(0.1, 0.8))
        airspeed += vehicle.even(0.0, 1.0) * (1.0 + day.fading(count, day.size(8.0, 40.0)))
        exposed = path.airborne * (0.3 + np.minimum(heights_m / 10.0, 1.5))
        errors_m += vehicle.signed(0.08, 0.9, 0.7) * exposed * np.maximum(airspeed, 0.0) ** 2
        errors_m += vehicle.size(0.08, 0.4) * day.fading(count, vehicle.size(0.05, 0.5))
    errors_m += vehicle.size(0.003, 0.1) * day.walk(count) + day.spread(0.0005, 0.02) * times_s
    if day.chance(0.12):
        warm_s = day.size(10.0, 200.0)
        errors_m += day.signed(0.005, 0.2, 0.6) * warm_s * (1.0 - np.exp(-times_s / warm_s))
    leaning_rad = low_pass(path.tilts_rad, vehicle.size(0.05, 2.0))
    errors_m += vehicle.chance(0.5) * vehicle.spread(0.5, 8.0) * leaning_rad
    errors_m += vehicle.chance(0.2) * vehicle.spread(2.0, 40.0) * leaning_rad**2
    errors_m += vehicle.chance(0.45) * vehicle.spread(0.05, 1.5) * path.motors
    starting_m = vehicle.chance(0.04) * vehicle.signed(1.0, 12.0) * low_pass(path.motors, 0.4)
    thrust = vehicle.spread(0.03, 0.4) * low_pass(path.accels_mps2, 0.15)
    errors_m += vehicle.chance(0.3) * (thrust + vehicle.spread(0.03, 0.3) * path.speeds_mps)
    quiet = vehicle.size(0.1, 0.8) ** vehicle.chance(0.6 if frame.top_m < 3.0 else 0.35)
    quiet = vehicle.size(0.01, 0.4) if frame.calm else quiet
    quiet = 1.0 if frame.kind == "windy" else quiet
    washes_m = vehicle.chance(0.6) * vehicle.signed(0.3, 4.5, 0.35) * path.motors
    nearness = (heights_m - frame.parked_m) / vehicle.size(0.08, 0.7)
    near = np.exp(-nearness) if vehicle.chance(0.7) else np.maximum(1.0 - nearness / 2.0, 0.0)

    scale = math.exp(vehicle.spread(0.005, 0.06 if frame.top_m > 10.0 or frame.calm else 0.11))
    scale = vehicle.size(0.65, 1.9) if vehicle.chance(0.4 if slow else 0.06) else scale
    lag_s = vehicle.size(0.25, 1.5) if vehicle.chance(0.08) else vehicle.size(0.005, 0.25)
    white_m = vehicle.size(0.02, 0.6) * day.white(count) * quiet ** vehicle.chance(0.1)
    felt_m = scale * path.altitudes_m + quiet * errors_m + near * washes_m + starting_m
    filtered = vehicle.chance(0.5 if lag_s > 0.25 else 0.15)  # the noise too, by the driver
    readings_m = low_pass(felt_m + filtered * white_m, lag_s) + (not filtered) * white_m
    if vehicle.chance(0.3):
        step_m = vehicle.size(0.04, 0.3) if vehicle.chance(0.8) else vehicle.size(0.3, 1.2)
        readings_m = np.round(readings_m / step_m + day.even(0.0, 1.0)) * step_m
    if vehicle.chance(0.12):
        readings_m += day.some(count, vehicle.size(0.002, 0.02)) * (2.0 * day.white(count) - 1.0)
    return readings_m, washes_m, scale, lag_s


def _accelerometer(vehicle: Dice, day: Dice, path: Path) -> Floats:
    count = len(path.times_s)
    poor = vehicle.size(0.2, 3.0) if vehicle.chance(0.85) else vehicle.size(3.0, 40.0)
    shake = vehicle.size(0.02, 0.6) if vehicle.chance(0.9) else vehicle.size(0.6, 3.0)
    errors = shake * day.white(count) + poor * vehicle.spread(0.005, 0.15)
    errors += poor * vehicle.size(0.003, 0.04) * day.fading(count, vehicle.size(0.2, 3.0))
    errors += poor * vehicle.size(0.002, 0.04) * day.fading(count, vehicle.size(5.0, 60.0))
    errors *= 0.08 + 0.92 * vehicle.pick(path.motors, path.motors, path.airborne, 1.0)
    errors += vehicle.chance(0.4) * vehicle.spread(0.05, 0.8) * poor * path.tilts_rad
    gain = 1.0 + vehicle.spread(0.01, 0.05) * math.sqrt(poor)
    return np.asarray(gain * path.accels_mps2 + vehicle.spread(0.02, 0.6) + errors)


def _outside(day: Dice, path: Path) -> Floats:
    """GNSS, which wanders, or visual odometry, which drifts and has a scale."""
    times_s, count = path.times_s, len(path.times_s)
    wander = low_pass(day.fading(count, day.size(3.0, 100.0)), day.size(0.1, 2.0))
    errors_m = day.size(0.02, 2.0) * wander + day.size(0.002, 0.1) * day.walk(count)
    errors_m += day.size(0.003, 0.3) * day.white(count)
    for _ in range(day.pick(0, 0, 1, 3)):
        errors_m += day.signed(0.5, 12.0) * (times_s > day.even(0.0, times_s[-1]))
    readings_m = low_pass(path.altitudes_m, day.size(0.02, 0.4)) * (1.0 + day.spread(0.001, 0.03))
    lost = day.fading(count, 15.0) > day.even(0.5, 4.0)
    return np.where(lost, math.nan, readings_m + errors_m)
