"""Watches for the barometer drawing steadily away from the range, faster than it can drift."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.dynamics import GROUND_EFFECT_REACH_M, GUST_S, Noise, windiness

_SPAN_S = 0.45
_MIN_SLOPE_MPS = 0.25
_SPANS_FOR_A_SLOPE = 3  # a step in pressure, such as a door's, shows in two at most
_SLOPE_SIGMAS = 4.5
_GROUND_EFFECT_M, _WARM_UP_MPS = 3.5, 0.15
_WARNING_S = 3.0
_LEAD_S = 30.0


class Parting:
    """Follows the gap between the two from one span of about half a second to the next."""

    def __init__(self) -> None:
        self.total_m = 0.0  # so far in this run, while it is not yet certain
        self.lead_m = 0.0  # over the last half minute, steadily or not
        self.warned_until_s = -math.inf
        self._block = Block()
        self._last = -math.inf, 0.0, 0.0
        self._opened_s = -math.inf
        self._spans, self._direction, self._began_s = 0, 0.0, 0.0
        self._noise = Noise()
        self._certain = self._low = False

    def add(
        self, time_s: float, gap_m: float, white_m2: float, height_m: float, noise: Noise
    ) -> float:
        """Take pressure less range, or NaN. Returns how far they have newly parted, if certain."""
        if gap_m != gap_m:
            self._block, self._last = Block(), (-math.inf, 0.0, 0.0)
            self._spans, self.total_m, self.lead_m, self._certain = 0, 0.0, 0.0, False
            return 0.0
        if not self._block.count:
            self._opened_s = time_s
        self._low |= height_m < GROUND_EFFECT_REACH_M
        self._block.add(time_s, gap_m, white_m2)
        if time_s - self._opened_s < _SPAN_S:
            return 0.0
        (last_s, last_m, last_m2), self._last = self._last, self._block.take()
        time_s, gap_m, white_m2 = self._last
        rise_m, span_s = gap_m - last_m, time_s - last_s
        if span_s < _LEAD_S:
            self.lead_m = self.lead_m * math.exp(-span_s / _LEAD_S) + rise_m
        if not self._spans:
            self._noise, self._began_s = noise, last_s  # before the run itself teaches it more
        noise_m2 = white_m2 + last_m2
        least_m = max(_MIN_SLOPE_MPS * span_s, 1.5 * self._sigma_m(span_s, height_m, noise_m2))
        if self._certain:
            least_m = 0.3 * _MIN_SLOPE_MPS * span_s
        if abs(rise_m) < least_m or (self._spans and rise_m * self._direction < 0.0):
            self._spans, self.total_m, self._certain = 0, 0.0, False
            self._low = height_m < GROUND_EFFECT_REACH_M
            return 0.0
        self._spans, self._direction = self._spans + 1, rise_m
        self.total_m += rise_m
        least_m = _SLOPE_SIGMAS * self._sigma_m(time_s - self._began_s, height_m, noise_m2)
        if self._low:
            least_m = max(least_m, _GROUND_EFFECT_M + _WARM_UP_MPS * (time_s - self._began_s))
        self._certain |= self._spans >= _SPANS_FOR_A_SLOPE and abs(self.total_m) > least_m
        if not self._certain:
            return 0.0
        parted_m, self.total_m, self.warned_until_s = self.total_m, 0.0, time_s + _WARNING_S
        return parted_m

    def _sigma_m(self, span_s: float, height_m: float, white_m2: float) -> float:
        noise = self._noise
        gust_m2 = 2.0 * noise.gust_m**2 * (1.0 - math.exp(-span_s / GUST_S))
        wind_m2 = windiness(height_m) * (gust_m2 + noise.flutter_m**2)
        return math.sqrt(white_m2 + wind_m2 + noise.drift_m_per_root_s**2 * min(span_s, 1e3))
