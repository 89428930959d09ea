"""Gathers readings of any rate into ticks of about 0.1 s, which is what the filter steps on.

Training compiles these classes with numba, so they hold nothing but numbers and lists of them.
"""

import math
from typing import NamedTuple

from ssl_height_fusion.core.adaptive.constants import (
    ECHO_GATE,
    GLITCH_M,
    GLITCH_READINGS,
    JITTER_READINGS,
    LONG_AGO_S,
    LONGEST_TICK_S,
    MOST_READINGS,
    RESOLUTION_M,
    STALE_S,
    TICK_S,
)


class Ranges(NamedTuple):
    """What a range sensor said in one tick. Flags are 1 or 0."""

    height_m: float  # the mean of the echoes, or the last one if there was none
    echoes: float  # how many that is a mean of, without repeats
    age_s: float  # of that mean
    strays: float  # the share of echoes left out as far from the others
    repeats: float  # the share that equalled the reading before
    jitter_m: float  # the latest second difference
    change_m: float  # the latest difference that wasn't zero
    unchanged_s: float
    maybe_near: float  # flag: a reading said too close, or could mean that
    maybe_far: float  # flag: the same for no echo
    blind_m: float  # the sensor's lower limit
    reach_m: float  # its declared upper limit, or 0
    interval_s: float  # between its last two messages, but at least a tick


class Level(NamedTuple):
    """What a barometer, an accelerometer or an outside altitude said in one tick."""

    mean: float  # or the last one, if there was no reading
    readings: float
    age_s: float
    jitter: float  # the mean difference between neighbouring readings
    unchanged_s: float

    @property
    def live(self) -> bool:
        """Neither silent nor frozen."""
        return self.unchanged_s < STALE_S


class Mapped(NamedTuple):
    """The kNN's answer for the present barometric height and tilt."""

    excess_m: float  # how much higher the barometer reads here than elsewhere
    sigma_m: float  # the root of its conditional variance, or 0 before the first refit


class Tick(NamedTuple):
    """All that the filter is told in one step."""

    step_s: float
    ranges: Ranges
    pressure: Level  # as altitude, from the first reading
    accel: Level
    outside: Level
    tilt_rad: float
    landed: float  # 1 on the ground, -1 in the air, 0 without a land detector
    mapped: Mapped
    learning: float  # flag


class Clock:
    """Says when a tick ends: on a range if it can, so that no range has to wait."""

    def __init__(self) -> None:
        self.ticked_s = self.ranged_s = self.range_tick_s = -math.inf

    def ends_on_range(self, now_s: float) -> bool:
        self.ranged_s = now_s
        if now_s - self.range_tick_s < TICK_S:
            return False
        self.range_tick_s = now_s
        return True

    def ends_on_pressure(self, now_s: float) -> bool:
        return now_s - self.ticked_s >= TICK_S and now_s - self.ranged_s >= TICK_S + TICK_S / 2

    def take(self, now_s: float) -> float:
        """The length of the tick that ends now."""
        step_s = now_s - self.ticked_s if self.ticked_s > -math.inf else 0.0
        self.ticked_s = now_s
        return min(step_s, LONGEST_TICK_S)


class RangeWindow:
    """One range sensor's readings since the last tick."""

    def __init__(self) -> None:
        self.heights_m, self.times_s, self.repeats = [0.0][:0], [0.0][:0], 0
        self.maybe_near = self.maybe_far = self.blind_m = self.reach_m = self.mean_m = 0.0
        self.range_m = self.change_m = self.jitter_m = self.interval_s = 0.0
        self.usual_jitter_m = RESOLUTION_M
        self.mean_s = self.changed_s = self.heard_s = -math.inf

    def add_echo(self, time_s: float, height_m: float, range_m: float, reach_m: float) -> bool:
        """Take a height, and the range that it came from. True if that is a repeat."""
        self._hear(time_s)
        self.heights_m.append(height_m)
        self.times_s.append(time_s)
        self.reach_m = reach_m if reach_m < math.inf else 0.0
        change_m = range_m - self.range_m if self.range_m else 0.0
        if range_m == self.range_m:
            self.repeats += 1
            return True
        self.jitter_m = abs(change_m - self.change_m)
        usual_m = self.usual_jitter_m
        self.usual_jitter_m += (min(self.jitter_m, 2.0 * usual_m) - usual_m) / JITTER_READINGS
        self.usual_jitter_m = max(self.usual_jitter_m, RESOLUTION_M)
        self.range_m, self.change_m, self.changed_s = range_m, change_m, time_s
        return False

    def add_no_echo(self, time_s: float, near: bool, far: bool, blind_m: float) -> None:
        self._hear(time_s)
        if near:
            self.maybe_near, self.blind_m = 1.0, blind_m
        if far:
            self.maybe_far = 1.0

    def _hear(self, time_s: float) -> None:
        self.interval_s = min(max(time_s - self.heard_s, TICK_S), LONGEST_TICK_S)
        self.heard_s = time_s

    def take(self, now_s: float) -> Ranges:
        count, kept, strays, repeats = len(self.heights_m), 0, 0.0, 0.0
        if count:
            # Between two middle readings, the last tick's mean decides.
            ordered = sorted(self.heights_m)
            low_m, high_m = ordered[(count - 1) // 2], ordered[count // 2]
            median_m = low_m if self.mean_m - low_m < high_m - self.mean_m else high_m
            sum_m = sum_s = 0.0
            for index in range(count):
                if abs(self.heights_m[index] - median_m) <= ECHO_GATE * self.usual_jitter_m:
                    kept += 1
                    sum_m += self.heights_m[index]
                    sum_s += self.times_s[index] - now_s
            self.mean_m, self.mean_s = sum_m / kept, now_s + sum_s / kept
            strays, repeats = 1.0 - kept / count, self.repeats / count
            kept = max(kept - self.repeats, 1)
            self.heights_m.clear()
            self.times_s.clear()
        ranges = Ranges(
            self.mean_m,
            min(float(kept), MOST_READINGS),
            min(now_s - self.mean_s, LONG_AGO_S),
            strays,
            repeats,
            self.jitter_m,
            abs(self.change_m),
            min(now_s - self.changed_s, LONG_AGO_S),
            self.maybe_near,
            self.maybe_far,
            self.blind_m,
            self.reach_m,
            self.interval_s,
        )
        self.repeats, self.maybe_near, self.maybe_far = 0, 0.0, 0.0
        return ranges


class LevelWindow:
    """A barometer's, an accelerometer's or an outside altitude's readings since the last tick."""

    def __init__(self) -> None:
        self.count = self.glitches = 0
        self.total = self.last = self.total_jitter = self.mean = self.jitter = self.origin = 0.0
        self.usual_jitter = 0.0
        self.first_s = self.last_s = self.changed_s = self.mean_s = -math.inf

    def add(self, time_s: float, value: float) -> None:
        if not self.count:
            self.first_s = time_s
        if value != self.last:
            self.total_jitter += abs(value - self.last)
            self.last, self.changed_s = value, time_s
        self.last_s = time_s
        self.total += value
        self.count += 1

    def add_altitude(self, time_s: float, altitude_m: float) -> bool:
        """Take an altitude of any origin. False if it is a glitch."""
        if self.last_s == -math.inf:
            self.origin, self.changed_s = altitude_m, time_s
        jump_m = altitude_m - self.origin - self.last
        if abs(jump_m) > GLITCH_M and abs(jump_m) > GLITCH_M * (1.0 + time_s - self.last_s):
            self.glitches += 1
            if self.glitches < GLITCH_READINGS:
                return False
            self.origin += jump_m
        self.glitches = 0
        self.add(time_s, altitude_m - self.origin)
        return True

    def take(self, now_s: float) -> Level:
        count = self.count
        if count:
            surplus = max(count / MOST_READINGS, 1.0)  # as if averaged down to that many
            self.mean, self.jitter = self.total / count, self.total_jitter / count / surplus**0.5
            self.usual_jitter += (self.total_jitter / count - self.usual_jitter) / JITTER_READINGS
            self.mean_s = (self.first_s + self.last_s) / 2.0
            self.count, self.total, self.total_jitter = 0, 0.0, 0.0
        age_s, unchanged_s = now_s - self.mean_s, now_s - self.changed_s
        readings = min(float(count), MOST_READINGS)
        return Level(
            self.mean, readings, min(age_s, LONG_AGO_S), self.jitter, min(unchanged_s, LONG_AGO_S)
        )
