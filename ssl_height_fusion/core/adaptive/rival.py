"""A run of range readings that agree with each other, but not with the estimate."""

import math

_UNSEEN_SPEED_MPS = 0.5
_ECHOES_PER_M = 0.5
_MIN_CLUTTER = 0.02
_STRAY_NATS = 2.0
_USUAL_READINGS = 5


class Rival:
    """It is followed by its miss: how far its readings are from the estimate."""

    def __init__(self, time_s: float, miss_m: float, clutter: float, speed_m2ps2: float) -> None:
        """With the share of readings just rejected, and the variance of the estimate's speed."""
        self.count = 1
        self.evidence_nats = 0.0  # that it is a surface, and not false echoes
        self.began_s = self.last_s = time_s
        self.first_m = self.last_m = self.usual_m = miss_m
        self._speed_m2ps2 = _UNSEEN_SPEED_MPS**2 + 4.0 * speed_m2ps2
        self._echoes_per_m = _ECHOES_PER_M * (clutter + _MIN_CLUTTER)

    def departure(self, time_s: float, miss_m: float) -> tuple[float, float]:
        """How far a reading is from the run's last, and the variance that motion alone allows."""
        gap_s, span_s = time_s - self.last_s, abs(self.last_s - self.began_s)
        speed_mps = (self.last_m - self.first_m) / (span_s + 0.1)
        return miss_m - self.last_m - speed_mps * gap_s, self._speed_m2ps2 * gap_s**2

    def extend(self, time_s: float, miss_m: float, noise_m2: float) -> bool:
        """Whether this reading joins the run. One that doesn't counts against it."""
        off_m, moved_m2 = self.departure(time_s, miss_m)
        spread_m2 = (math.sqrt(2.0 * noise_m2) + math.sqrt(moved_m2) + 0.007) ** 2
        if off_m**2 > 9.0 * spread_m2:
            self.evidence_nats -= _STRAY_NATS
            return False
        odds = 1.0 / math.sqrt(math.tau * spread_m2) / self._echoes_per_m
        self.evidence_nats += max(math.log(odds) - 0.5 * off_m**2 / spread_m2, 0.0)
        self.count, self.last_s, self.last_m = self.count + 1, time_s, miss_m
        self.usual_m += (miss_m - self.usual_m) / min(self.count, _USUAL_READINGS)
        return True

    def widening(self, noise_m2: float) -> bool:
        """Whether the gap is opening gradually, as in a manoeuvre."""
        growth_m = abs(self.last_m) - abs(self.first_m)
        lately_m = abs(self.last_m) - abs(self.usual_m)
        if lately_m < growth_m * min(2.0 / self.count, 0.3):
            return False  # it has levelled out: an edge, blurred by the beam's width
        return growth_m > max(0.5 * abs(self.first_m), 3.0 * math.sqrt(2.0 * noise_m2))
