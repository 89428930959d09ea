"""Tells why a range sensor sends the same value again."""

import math
from enum import Enum, auto

_MIN_HOLD_S, _MAX_HOLD_S = 0.15, 0.5
_SAME_M = 2e-5  # a filter in the driver, settling on a value
_LOG_CHANCE = math.log(1e-5)
_GAIN = 0.05
_JITTER_SHARE = 0.03
_ABRUPT_MPS = 0.25
_FLOOR_MARGIN_M, MAX_FLOOR_M, _SANK_M, _USUAL_S = 0.2, 0.75, 0.1, 3.0
_MAX_STEADY_START_M = 5.0
_FROZEN_S = 0.6


class Repeat(Enum):
    """What a reading's likeness to the last one means."""

    STALE = auto()  # no news: the driver is faster than the sensor, or it is too early to tell
    STEADY = auto()  # a coarse sensor on a vehicle that is holding still
    FLOOR = auto()  # the least that the sensor can read
    FROZEN = auto()


class Repeats:
    """Learns how often this sensor repeats itself when it is well."""

    def __init__(self) -> None:
        self.disbelieved = False  # set when the barometer shows that the vehicle has moved on
        self.lowest_m = math.inf
        self._value_m = self._floor_m = math.nan
        self._changed_s = -math.inf
        self._run = 0
        self._change_m, self._quantum_m = 0.0, math.inf
        self._usual_run, self._usual_hold_s = 0.5, 0.05
        self._jitter = self._bend_m = self._usual_m = 0.0
        self._abrupt = self._rising = False

    def judge(self, time_s: float, range_m: float, speed_mps: float) -> Repeat | None:
        """Take a reading as the sensor sent it; None if it differs from the last."""
        if not (range_m == self._value_m or abs(range_m - self._value_m) < _SAME_M):
            self._note_change(time_s, range_m)
            return Repeat.FLOOR if range_m == self._floor_m else None
        self._run += 1
        if self._run == 1:
            # A vehicle slows down before it stops, so the last changes are then small.
            last_two_m = abs(2.0 * self._change_m - self._bend_m)
            self._abrupt = abs(speed_mps) > _ABRUPT_MPS and last_two_m > 3.5 * self._quantum_m
            self._rising = speed_mps > _ABRUPT_MPS
        if self.disbelieved:
            return Repeat.FROZEN
        if range_m == self._floor_m:
            return Repeat.FLOOR
        if time_s - self._changed_s < min(max(2.0 * self._usual_hold_s, _MIN_HOLD_S), _MAX_HOLD_S):
            return Repeat.STALE
        if self._quantum_m == math.inf and range_m > _MAX_STEADY_START_M:
            return Repeat.FROZEN  # a code for no echo, from a sensor that declares no limits
        quiet = self._jitter < _JITTER_SHARE
        landed = self.sank(range_m) or abs(range_m - self._floor_m) < _SANK_M
        if (landed or (quiet and not self._rising)) and range_m < min(
            self.lowest_m + _FLOOR_MARGIN_M, MAX_FLOOR_M
        ):
            self._floor_m = range_m if range_m > 0.0 else self._floor_m
            return Repeat.FLOOR
        if quiet and not self._abrupt:
            return Repeat.STEADY
        repeating = max(self._usual_run / (1.0 + self._usual_run), 0.05)
        unlikely = self._run * math.log(repeating) < _LOG_CHANCE
        return Repeat.FROZEN if unlikely and time_s - self._changed_s > _FROZEN_S else Repeat.STALE

    def sank(self, range_m: float) -> bool:
        """Whether this is clearly below the readings of the last few seconds."""
        return range_m < self._usual_m - _SANK_M

    def _note_change(self, time_s: float, range_m: float) -> None:
        change_m, held_s = range_m - self._value_m, time_s - self._changed_s
        if abs(change_m) < 1.0:
            self._usual_m = range_m + (self._usual_m - range_m) * math.exp(-abs(held_s) / _USUAL_S)
            if abs(change_m) < self._quantum_m:
                self._quantum_m = max(abs(change_m), 1e-4)
            # Noise bends the readings to and fro, and by more than rounding can; motion doesn't.
            last_m, self._bend_m = self._bend_m, change_m - self._change_m
            sharp = abs(last_m) > 2.5 * self._quantum_m < abs(self._bend_m)
            zigzag = sharp and last_m * self._bend_m < 0.0
            self._jitter += 0.01 * (zigzag - self._jitter)
            if held_s < 2.0 * _MAX_HOLD_S or self._run < 2:
                self._usual_run += _GAIN * (self._run - self._usual_run)
                self._usual_hold_s += _GAIN * (
                    (held_s if held_s < 1.0 else 1.0) - self._usual_hold_s
                )
        self._value_m, self._changed_s, self._change_m = range_m, time_s, change_m
        self._run, self.disbelieved = 0, False
