"""Integrates the accelerometer, and fuses the result as one more sensor of speed."""

import math

from ssl_height_fusion.core.adaptive.dynamics import (
    IMU_BIAS,
    IMU_ERROR,
    IMU_LEAD,
    IMU_SPEED_NOISE_MPS,
    SEES_IMU,
    summing,
)
from ssl_height_fusion.core.adaptive.kalman import Filter, padded

_SMOOTHING_S = 0.15
MAX_GAP_S = 0.3
_USELESS_RATIO = 0.7


class ImuChannel:
    """As a sensor rather than an input, a bad IMU can be given no weight at all."""

    def __init__(self, state: Filter) -> None:
        self.time_s = self.fused_s = -math.inf
        self._state = state
        self._row = padded(SEES_IMU)
        self._last_mps2 = self._smooth_mps2 = self._speed_mps = self._distance_m = 0.0
        self._interrupted = self._gapped = True

    def add(self, time_s: float, accel_mps2: float) -> None:
        """Take a vertical acceleration."""
        gap_s = time_s - self.time_s
        if gap_s <= 0.0:
            return
        if gap_s > MAX_GAP_S:
            self._interrupted = self._gapped = True
        else:
            gain_mps = (accel_mps2 + self._last_mps2) * gap_s / 2.0
            self._distance_m += (self._speed_mps + gain_mps / 2.0) * gap_s
            self._speed_mps += gain_mps
            self._smooth_mps2 += (accel_mps2 - self._smooth_mps2) * gap_s / (gap_s + _SMOOTHING_S)
        self.time_s, self._last_mps2 = time_s, accel_mps2

    def fuse(self, now_s: float) -> None:
        """Fuse the speed gained so far."""
        state = self._state
        ahead_s = state.time_s - self.time_s
        self.fused_s = now_s
        if abs(ahead_s) > MAX_GAP_S or state.noise.imu_ratio > _USELESS_RATIO:
            self._interrupted = True
            return
        if self._interrupted:
            state.shift(summing(IMU_ERROR), 0.0, 100.0**2)
            self._interrupted = False
        accel_mps2 = self._row[IMU_LEAD] = self._smooth_mps2 - state.mean[IMU_BIAS]
        state.accel_mps2 = accel_mps2
        speed_mps = self._speed_mps + self._smooth_mps2 * ahead_s
        state.observe(self._row, speed_mps, IMU_SPEED_NOISE_MPS**2 + (0.3 * ahead_s) ** 2)

    def distance_m(self, time_s: float) -> float:
        """The double integral on the range sensor's clock, or NaN after a gap."""
        ahead_s = time_s - self.time_s
        if self._gapped or ahead_s > MAX_GAP_S:
            self._gapped = False
            return math.nan
        return self._distance_m + self._speed_mps * (ahead_s - self._state.mean[IMU_LEAD])
