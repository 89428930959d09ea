"""Turns a flight into rows of Tick and Target, with the code that gathers ticks onboard."""

import importlib.util
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.experimental import jitclass
from numpy.typing import NDArray

from ssl_height_fusion.core.adaptive import mapping, ticks
from ssl_height_fusion.core.adaptive.constants import AIRBORNE_M, STALE_S
from ssl_height_fusion.core.adaptive.ticks import Level, Mapped, Ranges, Tick
from ssl_height_fusion.core.arrays import Floats
from training.flights import Flown
from training.loss import AHEAD_S, Target
from training.symbols import flatten

Rows = NDArray[np.float32]
_RANGES, _LEVEL = Ranges._make(Ranges._fields), Level._make(Level._fields)
TICK = Tick(0.0, _RANGES, _LEVEL, _LEVEL, _LEVEL, 0.0, 0.0, Mapped(0.0, 0.0), 0.0)  # its shape
TICK_COLUMNS = len(flatten(TICK))
COLUMNS = TICK_COLUMNS + len(Target._fields)
_RANGE_M, _ECHOES, _RANGE_AGE = 1, 2, 3
_REPEATS = 1 + Ranges._fields.index("repeats")
_PRESSURE_M, _MAPPED = 1 + len(_RANGES), TICK_COLUMNS - 1 - len(Mapped._fields)
_TILT, _LEARNING = _MAPPED - 2, TICK_COLUMNS - 1
_REAL_WEIGHT = 2.0  # twice this learns the logs by heart, and does worse on other vehicles


def _compiled(module: ModuleType, name: str) -> Any:
    """A compiled copy of a class. The module itself stays as it is onboard."""
    assert module.__spec__ and module.__spec__.loader
    copy = importlib.util.module_from_spec(module.__spec__)
    module.__spec__.loader.exec_module(copy)
    kind = getattr(copy, name)
    types = {float: numba.float64, int: numba.int64, list: numba.types.List(numba.float64)}
    return jitclass(kind, [(field, types[type(value)]) for field, value in vars(kind()).items()])


_Clock, _RangeWindow, _LevelWindow = (
    _compiled(ticks, name) for name in ("Clock", "RangeWindow", "LevelWindow")
)
Pairs = _compiled(mapping, "Pairs")


@numba.njit
def _gather(readings: Floats, blind_m: float, reach_m: float) -> tuple[Floats, Floats]:
    """The ticks, without the kNN's answers, and their times."""
    clock, ranges = _Clock(), _RangeWindow()
    pressure, accel, outside = _LevelWindow(), _LevelWindow(), _LevelWindow()
    rows, times_s, count = np.zeros((len(readings), TICK_COLUMNS)), np.zeros(len(readings)), 0
    tilt_rad, landed, tilt_s = 0.0, 0.0, -np.inf
    for now_s, range_m, pressure_m, accel_mps2, tilted_rad, outside_m, detected in readings:
        if tilted_rad == tilted_rad:
            tilt_rad, tilt_s = tilted_rad, now_s
        elif now_s - tilt_s > 2.0 * STALE_S:
            tilt_rad = 0.0
        if accel_mps2 == accel_mps2:
            accel.add(now_s, accel_mps2)
        if outside_m == outside_m:
            outside.add_altitude(now_s, outside_m)
        if detected == detected:
            landed = 2.0 * detected - 1.0
        for is_range in (False, True):
            if not is_range:
                if pressure_m != pressure_m or not pressure.add_altitude(now_s, pressure_m):
                    continue
            elif 0.0 < range_m < np.inf:
                cosine = np.cos(tilt_rad)
                ranges.add_echo(now_s, range_m * cosine, range_m, reach_m * cosine)
            elif range_m == range_m:
                ranges.add_no_echo(now_s, range_m <= 0.0, range_m >= 0.0, blind_m)
            else:
                continue
            if clock.ends_on_range(now_s) if is_range else clock.ends_on_pressure(now_s):
                levels = pressure.take(now_s)[:] + accel.take(now_s)[:] + outside.take(now_s)[:]
                if count == len(rows):
                    rows, times_s = np.vstack((rows, rows)), np.append(times_s, times_s)
                row = (clock.take(now_s), *ranges.take(now_s)[:], *levels, tilt_rad, landed)
                for column in range(_MAPPED):
                    rows[count, column] = row[column]
                times_s[count] = now_s
                count += 1
    return rows[:count], times_s[:count]


@numba.njit
def _pair(
    pairs: Any, rows: Floats, times_s: Floats, paired_m: Floats, first: int
) -> tuple[int, Floats]:
    """Fill in the kNN's answers until a refit is due. The next row, and the buffer."""
    for at in range(first, len(rows)):
        row = rows[at]
        row[_MAPPED], row[_MAPPED + 1] = pairs.look_up(row[_PRESSURE_M], row[_TILT])
        if paired_m[at] and pairs.add(times_s[at], paired_m[at], row[_PRESSURE_M], row[_TILT]):
            return at + 1, np.array(pairs.values)
    return len(rows), np.zeros(0)


@numba.njit
def _refitted(pairs: Any, table: Floats) -> None:
    pairs.table, pairs.unfitted = list(table), 0


def example(flown: Flown, pairs: Any, learning_s: float = np.inf, pairing_s: float = 0.0) -> Rows:
    """`pairs` may come from an earlier flight. They grow from `pairing_s` until `learning_s`."""
    columns = flown.ranges_m, flown.pressures_m, flown.accels_mps2, flown.tilts_rad
    readings = np.column_stack((flown.times_s, *columns, flown.outsides_m, flown.landed))
    rows, times_s = _gather(readings, flown.blind_m, flown.declared_reach_m)

    def at(values: Any, ahead_s: Any = 0.0) -> Floats:
        return np.asarray(np.interp(times_s + ahead_s, flown.times_s, 1.0 * values))

    heights_m, echo = at(flown.heights_m, AHEAD_S), rows[:, _ECHOES] > 0.0
    lying, known = at(flown.lying, -rows[:, _RANGE_AGE]) > 0.0, np.isfinite(heights_m)
    off_m = np.abs(rows[:, _RANGE_M] - heights_m)
    # A frozen range that happens to be right is neither true nor false.
    false = lying & (off_m > 0.15 + 0.03 * heights_m)
    honest, causes = echo & known & ~lying, flown.causes[flown.times_s.searchsorted(times_s)]
    rows[:, _LEARNING] = times_s < learning_s

    # Onboard, trust picks the pairs. If truth picked them here, the kNN would give a lie away.
    # So every echo makes a pair, and a false one lends it the true height.
    lent_m = np.fmax(heights_m, AIRBORNE_M)
    paired_m = np.where(lying & (rows[:, _RANGE_M] > AIRBORNE_M), lent_m, rows[:, _RANGE_M])
    paired_m *= echo & (rows[:, _PRESSURE_M + 2] < STALE_S)
    paired_m *= (times_s >= pairing_s) & (times_s < learning_s)
    pairs.paired_s, first = -np.inf, 0
    while first < len(rows):
        first, values = _pair(pairs, rows, times_s, paired_m, first)
        if len(values):
            _refitted(pairs, mapping.refit(values))

    # Time without the range is what the method is for. A slow log is judged at its readings.
    simulated, zeros = flown.altitudes_m is not None, np.zeros(len(rows))
    unheard_s = times_s - np.maximum.accumulate(np.where(echo, times_s, 0.0))
    unranged = np.where(
        honest, 0.3 * at(flown.weights), np.where(unheard_s > 12.0, flown.far_weight, 1.0)
    )
    unranged *= np.where(at(flown.blinded) > 0.5, 0.7, 1.0)
    unranged *= 1.0 if simulated else _REAL_WEIGHT
    slow = np.median(rows[echo, _PRESSURE_M - 1]) > 0.4 if echo.any() else False
    if slow:
        followed = np.append(np.diff(times_s) < 1e-3, False)
        unranged = np.where(followed, 0.0, np.where(honest, 1.0, 1.5 * unranged))
        heights_m = at(flown.heights_m)
    # A range that lies from a start in the air leaves nothing for any estimator to go by.
    if simulated:
        shown = np.cumsum(honest | (at(flown.resting) > 0.5)) > 0
        known &= shown | (np.cumsum(lying) == 0) & (times_s < 20.0)
    untrue_s = times_s - np.maximum.accumulate(np.where(honest, times_s, 0.0))
    blinded = (at(flown.blinded) > 0.5) | echo & false & (untrue_s > 2.0 * STALE_S)
    coarse = honest.any() and rows[honest, _REPEATS].mean() > 0.75  # so its freeze doesn't show
    targets = Target(
        height_m=np.nan_to_num(heights_m),
        weight=known * unranged * at(flown.stress) * np.where(echo & (heights_m < 0.35), 0.5, 1.0),
        honest=honest,
        judged=honest | false,
        blinded=blinded & ~(coarse & echo & (off_m < 0.1)),
        simulated=known * simulated,
        altitude_m=at(flown.altitudes_m, AHEAD_S) if simulated else zeros,
        speed_mps=at(flown.speeds_mps, AHEAD_S) if simulated else zeros,
        cause=causes,
        resting=at(flown.resting) > 0.5 if simulated else zeros,
        scale=zeros + flown.pressure_scale - 1.0,
        wash_m=at(flown.washes_m) if simulated else zeros,
        lag_s=zeros + flown.pressure_lag_s,
        delay_s=zeros + flown.range_delay_s,
    )
    return np.column_stack((rows, *targets)).astype(np.float32)
