"""No echo is news too: a vehicle that climbed out of range is still above that height."""

import math

_DROPOUT_ODDS = 0.015  # that the echo was lost for another reason
_SPREAD = 1.5
_USUAL_S = 1.5
_MARGIN = 0.03


class Ceiling:
    """Tells a climb through the sensor's ceiling from a dropout."""

    def __init__(self) -> None:
        self.top_m = -math.inf  # the greatest height that gave an echo
        self.seen_m = math.nan  # where the vehicle last climbed out of range
        self.passed = self._lost = False
        self._heard_s, self._usual_m = -math.inf, 0.0

    def hear(self, time_s: float, height_m: float) -> None:
        """Take the height at an accepted reading."""
        kept = math.exp(-abs(time_s - self._heard_s) / _USUAL_S)
        self._heard_s, self._usual_m = time_s, height_m + kept * (self._usual_m - height_m)
        if height_m > self.top_m:
            self.top_m = height_m
        self.passed = self._lost = False

    def lose(self, height_m: float, sigma_m: float, limit_m: float) -> None:
        """Take a lost echo, with the expected reading and the declared limit."""
        if self._lost:
            return
        self.top_m, self._lost = min(self.top_m, limit_m), True
        reach_m = height_m * (1.0 + _MARGIN) + 3.0 * sigma_m
        # A hover is always near the greatest height so far, so that alone proves nothing.
        climbing = height_m - self._usual_m > 2.0 * sigma_m
        known = reach_m > limit_m or abs(self.top_m - self.seen_m) < reach_m - height_m
        if reach_m > self.top_m and (climbing or known):
            self.passed, self.seen_m = True, self.top_m

    def conditioned(self, height_m: float, variance_m2: float) -> tuple[float, float]:
        """The mean and variance given that, short of a dropout, the vehicle is above the top."""
        sigma_m = math.sqrt(_SPREAD * variance_m2)
        below = min(max((self.top_m - height_m) / sigma_m, -10.0), 10.0)
        above = 0.5 * math.erfc(below / math.sqrt(2.0))
        lift = math.exp(-0.5 * below * below) / math.sqrt(math.tau) / (above + _DROPOUT_ODDS)
        return height_m + sigma_m * lift, variance_m2 * (1.0 + lift * (below - lift))
