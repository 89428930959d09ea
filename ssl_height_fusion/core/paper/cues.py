"""The published method's inputs: each sensor's stream, and the two paired by time."""

import math
from collections import deque

BUFFER_SIZE = 600
# Both buffers keep about ten samples a second at most, so a fast sensor can't flush them.
_SPACING_S = 0.095
_MAX_SKEW_S = 0.5
_MAX_WAIT_S = 1.5
_MIN_DIFFERENCES = 8
_UNKNOWN_NOISE_M2 = 0.3**2
_MIN_NOISE_M2 = 0.01**2


class Cue:
    """One sensor's latest reading, and its noise as second differences show it."""

    def __init__(self) -> None:
        self.time_s = -math.inf
        self.value_m = math.nan
        self.withdrawn = False
        self._interval_s = 1.0
        self._recent: deque[tuple[float, float]] = deque(maxlen=3)
        self._squares_m2: deque[float] = deque()
        self._sum_m2 = 0.0

    def add(self, time_s: float, value_m: float, learn: bool) -> None:
        """Take a reading; one older than the latest is of no use here."""
        if time_s < self.time_s:
            return
        if time_s > self.time_s:
            # Quick to shorten and slow to lengthen: an outage is not a change of rate.
            self._interval_s = min(time_s - self.time_s, 1.5 * self._interval_s + 0.02)
        self.time_s, self.value_m, self.withdrawn = time_s, value_m, False
        if learn and (not self._recent or time_s - self._recent[-1][0] >= _SPACING_S):
            self._recent.append((time_s, value_m))
            if len(self._recent) == 3:
                self._add_difference()

    def _add_difference(self) -> None:
        (first_s, first_m), (middle_s, middle_m), (last_s, last_m) = self._recent
        share = (middle_s - first_s) / (last_s - first_s)
        if not 0.25 < share < 0.75:  # an outage lies between them
            return
        # For even spacing this is the second difference squared, over six.
        miss_m = middle_m - first_m - share * (last_m - first_m)
        self._squares_m2.append(miss_m**2 / (1.0 + share**2 + (1.0 - share) ** 2))
        self._sum_m2 += self._squares_m2[-1]
        if len(self._squares_m2) > BUFFER_SIZE:
            self._sum_m2 -= self._squares_m2.popleft()

    @property
    def noise_m2(self) -> float:
        """The variance of one reading."""
        count = len(self._squares_m2)
        if count < _MIN_DIFFERENCES:
            return max(self._sum_m2 / max(count, 1), _UNKNOWN_NOISE_M2)
        return max(self._sum_m2 / count, _MIN_NOISE_M2)

    def current(self, now_s: float) -> bool:
        """Whether the latest reading still stands."""
        return not self.withdrawn and now_s - self.time_s <= 2.0 * self._interval_s + 0.1


class Pairs:
    """A rolling buffer of (pressure altitude, height), each the other's nearest in time."""

    def __init__(self) -> None:
        self.altitudes_m: deque[float] = deque(maxlen=BUFFER_SIZE)
        self.heights_m: deque[float] = deque(maxlen=BUFFER_SIZE)
        self.newest_s = -math.inf
        self._altitudes: deque[tuple[float, float]] = deque(maxlen=2000)
        self._heights: deque[tuple[float, float]] = deque(maxlen=2000)

    def __len__(self) -> int:
        return len(self.heights_m)

    def add_altitude(self, time_s: float, altitude_m: float) -> None:
        """Offer a pressure altitude."""
        self._add(self._altitudes, time_s, altitude_m)

    def add_height(self, time_s: float, height_m: float) -> None:
        """Offer a height from the range sensor."""
        self._add(self._heights, time_s, height_m)

    def _add(self, waiting: deque[tuple[float, float]], time_s: float, value_m: float) -> None:
        if waiting and time_s < waiting[-1][0]:
            return
        waiting.append((time_s, value_m))
        while time_s - waiting[0][0] > _MAX_WAIT_S:
            waiting.popleft()
        while self._altitudes and self._heights and self._settle_oldest():
            pass

    def _settle_oldest(self) -> bool:
        """Pair or drop the oldest waiting reading, unless that depends on what comes next."""
        early, late = self._altitudes, self._heights
        if late[0][0] < early[0][0]:
            early, late = late, early
        late_s = late[0][0]
        skew_s = late_s - early[0][0]
        if skew_s > 0.0 and len(early) == 1:
            return False
        if skew_s > _MAX_SKEW_S or (skew_s > 0.0 and early[1][0] - late_s < skew_s):
            early.popleft()
            return True
        (_, altitude_m), (_, height_m) = self._altitudes.popleft(), self._heights.popleft()
        if late_s - self.newest_s >= _SPACING_S:
            self.newest_s = late_s
            self.altitudes_m.append(altitude_m)
            self.heights_m.append(height_m)
        return True
