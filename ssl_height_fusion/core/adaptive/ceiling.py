"""No echo is news too: a vehicle that climbed out of range is still above that height."""

import math

_DROPOUT_ODDS = 0.015  # that the echo was lost for another reason
_SPREAD = 1.5


class Ceiling:
    """The greatest height that gave an echo, and whether the echo was last lost right there."""

    def __init__(self) -> None:
        self.top_m = -math.inf
        self.seen_m = math.nan
        self.passed = self._lost = False

    def hear(self, height_m: float) -> None:
        """Take an accepted reading."""
        self.top_m = max(self.top_m, height_m)
        self.passed = self._lost = False

    def lose(self, height_m: float, sigma_m: float, limit_m: float) -> None:
        """Take a lost echo, with the expected reading and the declared limit."""
        if self._lost and not self.passed:
            return
        self.top_m, self._lost = min(self.top_m, limit_m), True
        if not self.passed and height_m + 2.0 * sigma_m > self.top_m > -math.inf:
            self.passed, self.seen_m = True, self.top_m

    def conditioned(self, height_m: float, variance_m2: float) -> tuple[float, float]:
        """The mean and variance given that, short of a dropout, the vehicle is above the top."""
        sigma_m = math.sqrt(_SPREAD * variance_m2)
        below = min(max((self.top_m - height_m) / sigma_m, -10.0), 10.0)
        above = 0.5 * math.erfc(below / math.sqrt(2.0))
        lift = math.exp(-0.5 * below * below) / math.sqrt(math.tau) / (above + _DROPOUT_ODDS)
        return height_m + sigma_m * lift, variance_m2 * (1.0 + lift * (below - lift))
