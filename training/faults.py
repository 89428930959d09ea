"""What goes wrong with sensors, in random forms. Simulated and real flights both get these."""

import math

import numpy as np
from scipy.special import ndtri

from ssl_height_fusion.analysis import hiding
from ssl_height_fusion.core.arrays import Bools, Floats
from training.dice import Dice
from training.flights import Flown


def limit_range(
    vehicle: Dice, day: Dice, flown: Flown, blind_m: float, reach_m: float, declared: bool
) -> None:
    """What the sensor says beyond its limits."""
    ranges_m, count = flown.ranges_m, len(flown.times_s)
    near, sent = ranges_m < blind_m, ~np.isnan(ranges_m)
    fade = vehicle.size(0.01, 0.2) * vehicle.chance(0.25)  # echoes thin out towards the limit
    beyond = ranges_m * (1.0 + fade * day.white(count)) > reach_m
    floor = vehicle.pick(-math.inf, -math.inf, 0.0, blind_m, blind_m, math.nan)
    if floor == floor:
        flown.ranges_m = np.where(near, -math.inf if declared and floor else floor, ranges_m)
    if vehicle.chance(0.02):  # its code for "no height" is a long range
        flown.lie(near, round(vehicle.size(15.0, 99.0), 2))
        flown.declared_reach_m = math.inf
    code = vehicle.pick(*[math.inf] * 24, 0.0, 0.0, 0.0, 0.0, math.nan, -math.inf)
    flown.ranges_m = np.where(beyond, code, flown.ranges_m)
    above = np.interp(flown.times_s, flown.times_s[sent], beyond[sent]) > 0.5
    if vehicle.chance(0.14):
        counts = day.some(count, vehicle.even(0.0, 0.5)) * vehicle.pick(0, 1, 1, 1, 2)
        stop_m = reach_m - counts * vehicle.size(0.005, 0.05)
        stop_m += vehicle.chance(0.3) * vehicle.size(0.003, 0.04) * day.white(count)
        flown.lie(above, stop_m, "saturated")
        flown.declared_reach_m = vehicle.pick(math.inf, 40.0 + reach_m)
    elif vehicle.chance(0.3):
        low, memory_s = vehicle.even(0.05, 0.9), vehicle.size(0.005, 0.4)
        spread = 0.5 + 0.5 * np.tanh(day.fading(count, memory_s))
        spread = day.held(spread, vehicle.size(0.1, 1.5)) if vehicle.chance(0.4) else spread
        some = above & day.some(count, min(vehicle.size(0.4, 8.0), 1.0))
        flown.lie(some, reach_m * (low + (0.995 - low) * spread))
        flown.blinded |= above
    elif vehicle.chance(0.15):
        scattered_m = reach_m * day.rng.uniform(0.05, 1.0, count)
        strays_m = day.pick(scattered_m, _clutter_m(day, flown, reach_m))
        flown.lie(above & day.some(count, day.size(0.01, 0.4)), strays_m, "")
    if above.any() and day.chance(0.6):
        _clutter(day, flown, above, reach_m)
    if above.any() and day.chance(0.2):  # something passes below, and echoes just as a roof would
        start_s = day.rng.choice(flown.times_s[above])
        passing = flown.during(start_s, day.size(0.3, 5.0))
        top_m = np.interp(start_s, flown.times_s, flown.heights_m) - reach_m * day.even(0.1, 0.95)
        echoes_m = ranges_m - top_m
        heard = np.interp(flown.times_s, flown.times_s[sent], echoes_m[sent].clip(blind_m, reach_m))
        flown.lie(passing & above & (heard > blind_m) & (heard < reach_m), echoes_m)


def _clutter_m(day: Dice, flown: Flown, reach_m: float) -> Floats:
    """Something that moves with the vehicle, or hangs in the air."""
    count, near_m = len(flown.times_s), day.size(0.25, max(min(0.9 * reach_m, 6.0), 0.3))
    wander = day.chance(0.4) * day.size(0.01, 0.25) * day.fading(count, day.size(0.3, 3.0))
    return np.maximum(near_m * np.exp(wander) + day.size(0.003, 0.12) * day.white(count), 0.05)


def _clutter(day: Dice, flown: Flown, when: Bools, reach_m: float) -> None:
    """A burst, patches of fog, or a load that swings through the beam."""
    times_s, echoes_m = flown.times_s, _clutter_m(day, flown, reach_m)
    start_s = day.pick(*times_s[when][:: max(when.sum() // 20, 1)])
    if day.chance(0.5):
        length_s = day.size(0.3, 7.0) if np.isinf(flown.ranges_m[when]).any() else day.size(0.1, 1)
        during = hiding.Windows(start_s, length_s, day.size(12.0, 100.0)).contain(times_s)
    elif day.chance(0.5):
        patches = day.fading(len(times_s), day.size(0.15, 2.5)) > day.even(-0.5, 1.0)
        during = patches & flown.during(start_s, day.size(5.0, 60.0))
    else:
        period_s, when = day.size(0.7, 4.0), flown.heights_m > echoes_m + day.size(0.5, 3.0)
        swings = hiding.Windows(day.even(0, 4), period_s * day.even(0.1, 0.4), period_s)
        during = swings.contain(times_s)
    flown.lie(when & during & (flown.heights_m > echoes_m + 0.3), echoes_m)


def spoil(
    day: Dice, flown: Flown, hide: float, faulty: float, echoing: float = 0.33, brisk: bool = False
) -> None:
    """Hide the range in a share `hide` of flights, and add false echoes to `echoing` of the rest.

    `faulty` scales the chances of its other faults. A `brisk` vehicle has more of the brief ones.
    """
    times_s, count, end_s = flown.times_s, len(flown.times_s), flown.times_s[-1]
    top_m, up = float(np.nanpercentile(flown.heights_m, 95)), flown.heights_m > 0.5
    up_s = times_s[up.argmax()]

    def now_and_then(length_s: float, period_s: float) -> Bools:
        windows = hiding.Windows(up_s + day.size(2.0, 20.0), length_s, length_s + period_s)
        return windows.contain(times_s)

    if day.chance(hide):
        gaps = now_and_then(day.size(2.0, 10.0) * day.pick(*[1] * 12, 0.2, 4), day.size(5.0, 25.0))
        gaps = _at_manoeuvres(day, flown) if day.chance(0.3) else gaps
        if day.chance(0.65):
            flown.ranges_m = hiding.with_outages(flown.ranges_m, gaps)
        elif day.chance(0.6):
            flown.ranges_m = np.where(gaps, hiding.with_ceiling(flown.ranges_m, -1), flown.ranges_m)
        else:
            flown.ranges_m = hiding.with_zeros(flown.ranges_m, gaps)
    elif day.chance(echoing):
        _false_echoes(day, flown, flown.during(up_s + day.even(0.0, 10.0)), top_m)
        if day.chance(0.8):
            _freeze(flown, now_and_then(day.size(1.0, 5.0), day.size(8.0, 25.0)))
        if day.chance(0.7):
            zeros = now_and_then(day.size(0.3, 2.0), day.size(8.0, 25.0))
            flown.ranges_m = hiding.with_zeros(flown.ranges_m, zeros)
    if day.chance(0.08):
        lost = day.some(count, day.size(0.01, 0.5)) & ~np.isnan(flown.ranges_m) & up
        flown.ranges_m = np.where(lost, day.pick(0.0, math.inf, math.inf), flown.ranges_m)

    def happens(share: float) -> bool:
        return day.chance(share * faulty)

    def some_time(from_the_start: float) -> Bools:
        start_s = 0.0 if day.chance(from_the_start) else day.even(up_s - 3.0, 0.8 * end_s)
        return flown.during(start_s, day.size(2.0, 50.0) if day.chance(0.5) else math.inf)

    if happens(0.06):
        _false_echoes(day, flown, flown.during(day.even(0.0, end_s / 2.0)), top_m)
    if happens(0.04 + 0.3 * brisk):  # bursts of a few long echoes
        bursts = now_and_then(day.size(0.04, 0.2), day.size(0.5, 5.0))
        flown.lie(bursts, flown.ranges_m + day.size(0.5, 4.0), "")
        flown.stress[bursts] *= 1.0 + 3.0 * brisk
    if happens(0.4 if up_s > 15.0 else 0.08):  # garbage, or a crowd of false echoes
        start_s = day.pick(0.0, day.even(0.0, up_s), day.even(0.0, end_s))
        share, low = day.size(0.2, 1.6), day.even(0.0, 0.9)
        crowd = flown.during(start_s, day.size(0.3, 3.0) if share > 1.0 else day.size(3.0, 40.0))
        crowd &= day.fading(count, day.size(0.005, 0.3)) < ndtri(min(share, 1.0))
        garbage_m = day.size(2.0, 8.0) * day.rng.uniform(low, 1.0, count) + 0.05
        flown.lie(crowd, garbage_m, "blocked" * (share > 1.0))
    if happens(0.012) and not up[0]:  # a false echo on the ground
        standing = flown.during(0.0, up_s * day.even(0.2, 1.0))
        flown.lie(standing, day.size(0.8, 5.0) + day.size(0.001, 0.02) * day.white(count))
    if happens(0.04) and up.any():
        _clutter(day, flown, up, top_m)
    if happens(0.06):  # a covered lens
        covered_m = day.size(0.03, 0.35) + day.size(0.001, 0.015) * day.white(count)
        step_m = day.pick(0.001, 0.001, 0.01)
        flown.lie(some_time(0.6), np.maximum(np.round(covered_m / step_m), 1.0) * step_m)
    if happens(0.08):  # stuck on a code, or on its floor
        code = day.pick(-math.inf, -math.inf, 0.0, 0.0, flown.blind_m + 0.01)
        stuck = some_time(0.35)
        flown.ranges_m = np.where(stuck & ~np.isnan(flown.ranges_m), code, flown.ranges_m)
        flown.lie(stuck & (flown.heights_m > flown.blind_m + 0.1), code)
    if happens(0.11 + 0.3 * brisk):
        in_the_take_off = flown.during(up_s + day.even(-1.0, 4.0))
        anywhere = some_time(0.0)
        _freeze(flown, day.pick(_at_manoeuvres(day, flown), in_the_take_off, anywhere, anywhere))
    if happens(0.04) and flown.altitudes_m is not None:  # feet, mostly
        factor = day.pick(3.281, 3.281, 3.281, day.size(2.5, 10.0))
        flown.ranges_m, flown.pressure_scale = (
            flown.ranges_m * factor,
            flown.pressure_scale / factor,
        )
        flown.declared_reach_m = day.pick(math.inf, 3.281 * flown.declared_reach_m)
        flown.blame("unit", flown.during(0.0))
        # Until the vehicle has moved, and the barometer with it, nothing shows the unit.
        ranged_m = np.where(np.isfinite(flown.ranges_m) & up, flown.heights_m, math.nan)
        moved_m = np.nancumsum(np.abs(np.diff(ranged_m[::50], prepend=math.nan)))
        flown.heights_m = np.where(moved_m.repeat(50)[:count] > 3.0, flown.heights_m, math.nan)


def _at_manoeuvres(day: Dice, flown: Flown) -> Bools:
    """Stretches that begin just before the vehicle leaves a hover: the hardest time to be blind."""
    times_s, during = flown.times_s, np.zeros(len(flown.times_s), bool)
    seconds = np.arange(8.0, times_s[-1] - 3.0)
    before_m, now_m, after_m = (
        np.interp(seconds + shift_s, times_s, flown.heights_m) for shift_s in (-3.0, 0.0, 2.0)
    )
    leaving = (np.abs(after_m - now_m) > 0.15 + 3.0 * np.abs(now_m - before_m)) & (now_m > 0.5)
    free_s = 0.0
    for start_s in seconds[leaving] - day.even(0.0, 2.5):
        if start_s > free_s:
            length_s = day.size(3.0, 10.0)
            during, free_s = during | flown.during(start_s, length_s), start_s + length_s + 6.0
    return during


def _false_echoes(day: Dice, flown: Flown, during: Bools, top_m: float) -> None:
    longest_m, share = top_m * day.even(1.0, 3.0), day.size(0.02, 0.25)
    spoiled_m = hiding.with_false_echoes(flown.ranges_m, during, longest_m, day.rng, share)
    false = (spoiled_m != flown.ranges_m) & np.isfinite(flown.ranges_m)
    if day.chance(0.25):  # all at one distance
        spoiled_m = longest_m * day.even(0.2, 1.0) + 0.02 * day.white(len(false))
    flown.lie(false, np.maximum(spoiled_m, 0.01), "")
    flown.weights[during] *= 2.0


def _freeze(flown: Flown, during: Bools) -> None:
    flown.lie(during, hiding.with_freezes(flown.ranges_m, during))


def break_barometer(day: Dice, flown: Flown) -> None:
    times_s = flown.times_s
    start_s = day.even(0.0, 0.8 * times_s[-1])
    # A fault that begins with no other sensor watching can't be known, and only teaches fear.
    watched = np.isfinite(flown.ranges_m) & (flown.ranges_m > 0.0) & ~flown.lying
    if watched.any() and day.chance(0.8 if np.isnan(flown.accels_mps2).all() else 0.3):
        start_s = day.rng.choice(times_s[watched])
    in_reach = not np.isposinf(flown.ranges_m).any()
    if day.chance(0.12):  # a door, a sunbeam, or a driver's restart
        step_m, over_s = day.signed(0.3, 12.0), day.size(0.02, 1.0) if day.chance(0.5) else 0.02
        for at_s, sign in ((start_s, 1.0), (start_s + day.size(0.3, 1000.0), -1.0)):
            flown.pressures_m += sign * step_m * np.clip((times_s - at_s) / over_s, 0.0, 1.0)
            flown.blame("pressure_step", flown.during(at_s, 2.0) & (abs(step_m) > 1.0))
    elif day.chance(0.18 if in_reach else 0.08):  # it runs away
        running_s = np.clip(times_s - start_s, 0.0, day.size(20.0, 200.0))
        flown.pressures_m += day.signed(0.03, 0.36) * running_s
    elif day.chance(0.1):
        broken = flown.during(start_s * day.chance(0.7), day.size(3.0, 300.0))
        if day.chance(0.45):
            flown.pressures_m[broken] = math.nan
        else:
            first = times_s <= times_s[np.isfinite(flown.pressures_m).argmax()]
            flown.pressures_m = hiding.with_freezes(flown.pressures_m, broken & ~first)
            flown.blame("pressure_frozen", broken)
    if day.chance(0.05):  # everything stalls
        stall = flown.during(day.even(1.0, times_s[-1]), day.size(0.3, 20.0))
        for readings in (flown.ranges_m, flown.pressures_m, flown.accels_mps2):
            readings[stall] = math.nan


def break_accelerometer(day: Dice, flown: Flown) -> None:
    if np.isnan(flown.accels_mps2).all() or not day.chance(0.15):
        return
    times_s, accels_mps2 = flown.times_s, flown.accels_mps2
    broken = flown.during(day.even(-10.0, 0.8 * times_s[-1]), day.size(10.0, 1000.0))
    stuck_mps2 = day.signed(0.05, 2.0) + 0.0 * accels_mps2
    swinging_mps2 = day.size(0.3, 2.0) * day.ringing(len(times_s), day.size(0.3, 3.0), 0.2)
    wrong_mps2 = day.pick(
        stuck_mps2,
        stuck_mps2,
        accels_mps2 + day.signed(0.3, 4.0),
        accels_mps2 + day.signed(0.3, 3.0) + swinging_mps2,
        accels_mps2 * day.pick(-1.0, 0.1, math.nan),
    )
    flown.accels_mps2 = np.where(broken, wrong_mps2, accels_mps2)
    flown.blame("imu_fault", broken & np.isfinite(wrong_mps2).any() & (flown.causes == 0))
