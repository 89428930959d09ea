"""A run of range readings that agree with each other, but not with the estimate."""

import math

_UNSEEN_SPEED_MPS = 1.5


class Rival:
    """It is followed by its miss: how far its readings are from the estimate."""

    def __init__(self, time_s: float, miss_m: float, clutter: float) -> None:
        self.clutter = clutter  # the share of readings rejected before it began
        self.support = 1
        self.began_s = self.last_s = time_s
        self.first_m = self.last_m = miss_m

    def departure(self, time_s: float, miss_m: float) -> tuple[float, float]:
        """How far a reading is from the run's last, and the variance that motion alone allows."""
        gap_s, span_s = time_s - self.last_s, self.last_s - self.began_s
        speed_mps = (self.last_m - self.first_m) / (span_s + 0.1)
        return miss_m - self.last_m - speed_mps * gap_s, (_UNSEEN_SPEED_MPS * gap_s / 3.0) ** 2

    def extend(self, time_s: float, miss_m: float, noise_m2: float) -> bool:
        """Whether this reading joins the run. One that doesn't counts against it."""
        off_m, moved_m2 = self.departure(time_s, miss_m)
        if abs(off_m) > 3.0 * (math.sqrt(2.0 * noise_m2) + math.sqrt(moved_m2)) + 0.02:
            self.support = min(self.support, 6) - 2
            return False
        self.support, self.last_s, self.last_m = self.support + 1, time_s, miss_m
        return True

    def widening(self, noise_m2: float) -> bool:
        """Whether the gap opened gradually, as in a manoeuvre, rather than at once."""
        growth_m = abs(self.last_m) - abs(self.first_m)
        return growth_m > max(0.5 * abs(self.first_m), 3.0 * math.sqrt(2.0 * noise_m2))
