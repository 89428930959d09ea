"""The level of the ground, which turns a height into an altitude that never jumps."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.dynamics import GUST_S, Noise, windiness

EASING_S = 1.5
_SPAN_S = 0.6
_MIN_SLOPE_MPS = 0.25
_SPANS_FOR_A_SLOPE = 3  # a step in pressure, such as a door's, shows in two at most
_SLOPE_SIGMAS = 4.5
_GROUND_EFFECT_M = 3.5
_WARNING_S = 3.0
_LEAD_S = 5.0


class Ground:
    """Altitude is the height plus `level_m`, less the part of any jump not yet eased in."""

    def __init__(self) -> None:
        self.level_m = self.stepped_m = self.variance_m2 = 0.0
        self.steps = 0
        self._hidden_m = 0.0
        self._hidden_s = -math.inf

    def step(self, rise_m: float, variance_m2: float) -> None:
        """The ground below has stepped up."""
        self.level_m += rise_m
        self.stepped_m += rise_m
        self.variance_m2 += variance_m2
        self.steps += 1

    def slope(self, rise_m: float) -> None:
        """The ground below seems to have sloped up, though only the barometer says so."""
        self.level_m += rise_m
        self.variance_m2 += (0.5 * rise_m) ** 2

    def hide(self, time_s: float, jump_m: float) -> None:
        """The best guess at the altitude has jumped: ease that in."""
        self._hidden_m, self._hidden_s = self.hidden_m(time_s) + jump_m, time_s

    def hidden_m(self, time_s: float) -> float:
        """What is still to be eased in."""
        return self._hidden_m * math.exp((self._hidden_s - time_s) / EASING_S)


class Parting:
    """Watches for the barometer drawing steadily away from the range, faster than it can drift."""

    def __init__(self) -> None:
        self.total_m = 0.0  # so far in this run, while it is not yet certain
        self.lead_m = 0.0  # over the last few seconds, steadily or not
        self.warned_until_s = -math.inf
        self._block = Block()
        self._last = -math.inf, 0.0, 0.0
        self._opened_s = -math.inf
        self._spans, self._direction, self._began_s = 0, 0.0, 0.0
        self._noise = Noise()
        self._certain = False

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
        self._block.add(time_s, gap_m, white_m2)
        if time_s - self._opened_s < _SPAN_S - 0.15:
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
            return 0.0
        self._spans, self._direction = self._spans + 1, rise_m
        self.total_m += rise_m
        least_m = _SLOPE_SIGMAS * self._sigma_m(time_s - self._began_s, height_m, noise_m2)
        if height_m < 0.8:
            least_m = max(least_m, _GROUND_EFFECT_M)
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
