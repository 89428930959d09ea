"""Checks the barometer's readings, and fuses them through the learned mapping."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.correction import NO_CORRECTION, Correction
from ssl_height_fusion.core.adaptive.dynamics import GUST, HEIGHT, OFFSET, SEES_PRESSURE, summing
from ssl_height_fusion.core.adaptive.kalman import Filter, padded
from ssl_height_fusion.core.records import FUSED, SensorRecord, Verdict

GLITCH_M, GLITCH_MPS = 8.0, 30.0
_GLITCHES_FOR_A_NEW_LEVEL = 3
_FROZEN_S, _FROZEN_READINGS = 1.5, 6
_STALE_S = 0.25
_OUTLIER_SIGMAS = 4.0
_SINKING_M2 = 0.3**2
_CORRECTION_ERROR = 0.1
_ANCHOR_S = 15.0
_OFFSET, _GUST, _HEIGHT = summing(OFFSET), summing(GUST), padded(summing(HEIGHT))


class PressureChannel:
    """Accepted readings gather in `block`, relative to the first."""

    def __init__(self, state: Filter, record: SensorRecord, scale: float) -> None:
        self.block = Block()
        self.fused_s = -math.inf
        self.scale, self.correction = scale, NO_CORRECTION
        self._state, self._record = state, record
        self._origin_m = self._last_m = self._good_m = math.nan
        self._anchor_m = 0.0  # the pressure around which the offset was learned
        self._changed_s = self._good_s = -math.inf
        self._repeats = self._glitches = self._misses = 0

    def add(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure altitude."""
        last_m, self._last_m = self._last_m, altitude_m
        if altitude_m == last_m:
            self._repeats += 1
            held_s = time_s - self._changed_s
            if held_s > _FROZEN_S and self._repeats >= _FROZEN_READINGS:
                return Verdict.FROZEN
            if held_s < _STALE_S or self._repeats > 2:
                return Verdict.OUTLIER if self._glitches else Verdict.REPEATED
        else:
            self._repeats, self._changed_s = 0, time_s
        if self._origin_m != self._origin_m:
            self._restart(altitude_m)
        elif abs(altitude_m - self._good_m) > GLITCH_M + GLITCH_MPS * abs(time_s - self._good_s):
            self._glitches = self._glitches + 1 if abs(altitude_m - last_m) < GLITCH_M else 1
            if self._glitches < _GLITCHES_FOR_A_NEW_LEVEL:
                return Verdict.OUTLIER
            self._restart(altitude_m)  # no vehicle got there: the sensor jumped
        self._good_m, self._good_s, self._glitches = altitude_m, time_s, 0
        self.block.add(time_s, altitude_m - self._origin_m, 1.0)
        return FUSED

    def _restart(self, altitude_m: float) -> None:
        """Take this reading to be the one expected."""
        state, self.block = self._state, Block()
        self._origin_m = altitude_m - (SEES_PRESSURE @ state.mean[:-1]).item() / self.scale
        state.shift(_OFFSET, 0.0, 2.0 * state.noise.pressure_m**2)

    def fuse(self, now_s: float, ranging: bool, sinking: bool) -> tuple[float, float, float]:
        """Fuse the block, and return it."""
        state = self._state
        time_s, pressure_m, share = taken = self.block.take()
        _, row, variance_m2 = state.rows(time_s)
        variance_m2 += state.noise.pressure_m**2 * share
        value_m = self.scale * pressure_m
        if self.correction is not NO_CORRECTION:
            excess_m, slope = self.correction.at(state.height_m)
            row, value_m = row + slope * _HEIGHT, value_m - excess_m + slope * state.mean[HEIGHT]
            variance_m2 += (_CORRECTION_ERROR * excess_m) ** 2
        if sinking:  # ground effect is at its worst, and there is no range to tell it from motion
            state.shift(_GUST, 0.0, _SINKING_M2)
        miss_m, spread_m2 = state.observe(row, value_m, variance_m2, _OUTLIER_SIGMAS)
        self._record.innovation_m, self._record.innovation_variance_m2 = miss_m, spread_m2
        self._misses = self._misses + 1 if miss_m * miss_m > _OUTLIER_SIGMAS**2 * spread_m2 else 0
        if not ranging:
            state.agitate(miss_m, spread_m2, unaided=True)
        elif self._misses > 1:  # the range says that the vehicle stayed: a door, or ground effect
            state.shift(_GUST, 0.0, miss_m**2)
        if ranging:
            kept = math.exp((self.fused_s - now_s) / _ANCHOR_S)
            self._anchor_m = pressure_m + kept * (self._anchor_m - pressure_m)
        self.fused_s = now_s
        return taken

    def remap(self, scale: float, correction: Correction) -> None:
        """Swap in a mapping, moving the offset so that the height doesn't step."""
        height_m = self._state.height_m
        step_m = self.correction.at(height_m)[0] - correction.at(height_m)[0]
        self._state.shift(_OFFSET, step_m + (scale - self.scale) * self._anchor_m)
        self.scale, self.correction = scale, correction
