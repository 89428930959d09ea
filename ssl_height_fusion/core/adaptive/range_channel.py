"""Decides what each range reading means: the height, a false echo, or new terrain."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.ceiling import Ceiling
from ssl_height_fusion.core.adaptive.dynamics import CRUISE, HEIGHT, OFFSET, summing
from ssl_height_fusion.core.adaptive.ground import Ground
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.repeats import Repeat, Repeats
from ssl_height_fusion.core.adaptive.surface_belief import SurfaceBelief
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.records import SensorRecord, Verdict

# Height changes while the pressure stays: the ground has moved, or was misjudged.
NEW_TERRAIN = summing(HEIGHT) - summing(OFFSET)

_MIN_GATE_M = 0.1
_MIN_GATE_SIGMAS = 3.0
_UNSEEN_SPEED_MPS = 1.0
_OUTAGE_S = 0.4
_STEP_READINGS, _STEP_S = 4, 0.22
_BLOCKED_S = 2.0
_READINGS_TO_SETTLE = 3
_BLIND_READINGS_PER_S = 4.0


class Rival:
    """A run of readings that agree with each other, but not yet with the estimate."""

    def __init__(self, time_s: float, miss_m: float) -> None:
        self.count = 1
        self.began_s = self.last_s = time_s
        self.first_m = self.last_m = miss_m


class RangeChannel:
    """Accepted readings gather in `block`; the rest leave the estimate alone."""

    def __init__(
        self, state: Filter, ground: Ground, learner: SurfaceLearner, record: SensorRecord
    ) -> None:
        self.block, self.repeats, self.ceiling = Block(), Repeats(), Ceiling()
        self.belief = SurfaceBelief(learner.surfaces)
        self.learning = True
        self.accepted_s = -math.inf
        self.agreed = 0  # readings in a row, until the first surface is certain
        self.stuck = False  # the reading in use would be the same if the vehicle moved
        self.hidden_below_m = 0.0  # the vehicle may be anywhere under this height
        self.blind = self.returned = False
        self.doubt_m2 = 0.0
        self.breaks = 0
        self._state, self._ground, self._learner, self._record = state, ground, learner, record
        self._rival: Rival | None = None
        self._rejected_share = 0.0

    @property
    def settled(self) -> bool:
        """Whether a first surface has been found."""
        return self.agreed >= _READINGS_TO_SETTLE

    def add(self, time_s: float, height_m: float, range_m: float, tilt_rad: float) -> Verdict:
        """Take a reading within the sensor's limits."""
        repeat = self.repeats.judge(time_s, range_m, self._state.speed_mps)
        if repeat is Repeat.STALE:
            return Verdict.OUTLIER if self._rival else Verdict.REPEATED
        if repeat is Repeat.FROZEN:
            self._release()
            return Verdict.FROZEN
        new = repeat is Repeat.NEW
        if not self._weigh(time_s, height_m, tilt_rad, new):
            self._rejected_share += 0.05 * (1.0 - self._rejected_share)
            return Verdict.OUTLIER
        self._rejected_share *= 0.95
        self._accept(time_s, height_m, self._noise_m2)
        self.stuck, self.blind = not new, False
        self.hidden_below_m = height_m if repeat is Repeat.FLOOR else 0.0
        if self.settled:
            self.repeats.lowest_m = min(self.repeats.lowest_m, range_m)
            self.ceiling.hear(self._state.predicted(time_s)[0])
        return Verdict.FUSED if new else Verdict.REPEATED

    def add_too_close(self, time_s: float, limit_m: float) -> None:
        """Take the news that the ground is nearer than this."""
        if self.repeats.judge(time_s, -math.inf, 0.0) is Repeat.FROZEN:
            return self._release()
        limit_m = max(limit_m, 0.02)
        expected_m, known_m2 = self._state.predicted(time_s)
        miss_m = limit_m / 2.0 - expected_m
        if not self.blind and expected_m - limit_m > _MIN_GATE_M + 3.0 * math.sqrt(known_m2):
            rival = self._follow(time_s, miss_m, limit_m**2)
            if time_s - rival.began_s < _BLOCKED_S:
                return None
            self._step(miss_m, known_m2)
        elif self.accepted_s == -math.inf:
            self._state.shift(NEW_TERRAIN, miss_m)
        # However fast they come, these readings say only so much.
        gap_s = min(max(time_s - self.accepted_s, 1e-3), 1.0 / _BLIND_READINGS_PER_S)
        self._accept(time_s, limit_m / 2.0, (limit_m / 2.0) ** 2 / (_BLIND_READINGS_PER_S * gap_s))
        self.stuck = self.blind = True
        self.hidden_below_m = limit_m
        self.ceiling.hear(limit_m)
        return None

    def add_no_echo(self, time_s: float, limit_m: float, tilt_rad: float) -> None:
        """Take the news that no echo came."""
        self._release()
        if not self.settled:
            return
        expected_m, known_m2 = self._state.predicted(time_s)
        noise_m2 = self.belief.noise_variance_m2(expected_m, tilt_rad)
        reach_m = abs(self._state.speed_mps) * 0.1 + 0.02 * expected_m
        self.ceiling.lose(expected_m + reach_m, math.sqrt(known_m2 + noise_m2), limit_m)
        if expected_m + 2.0 * math.sqrt(known_m2 + noise_m2) < self.ceiling.top_m:
            self.belief.lose(time_s, expected_m, tilt_rad)
            self._learn(time_s, (expected_m, tilt_rad, 0.0, 1.0, 1.0, 1.0))

    def in_use(self, time_s: float) -> bool:
        """Whether a reading was accepted recently enough to hold the height."""
        gap_s = time_s - self.accepted_s
        return gap_s < _OUTAGE_S or gap_s < 2.5 * self._record.interval_s

    def _weigh(self, time_s: float, height_m: float, tilt_rad: float, new: bool) -> bool:
        """Whether to believe a reading. If it overrules the estimate, this moves the estimate."""
        state, belief, rival = self._state, self.belief, self._rival
        expected_m, known_m2 = state.predicted(time_s)
        miss_m = height_m - expected_m
        if self.accepted_s == -math.inf:
            self._noise_m2 = belief.noise_variance_m2(height_m, tilt_rad)
            self._step(miss_m, 0.0)
            return True
        self._noise_m2 = belief.noise_variance_m2(expected_m, tilt_rad)
        # After an outage the estimate is too vague to vouch for a reading: another reading must.
        vague = not self.in_use(time_s) and known_m2 > max(_MIN_GATE_M**2, self._noise_m2)
        near = abs(miss_m) < _MIN_GATE_M or miss_m**2 < 9.0 * (known_m2 + self._noise_m2)
        if new and rival and (vague or rival.count > 1):
            moved_m2 = (_UNSEEN_SPEED_MPS * (time_s - rival.last_s)) ** 2 / 9.0
            self._observe(time_s, (height_m, tilt_rad, miss_m - rival.last_m, moved_m2, 2.0))
        elif new and not vague:
            near |= self._observe(time_s, (expected_m, tilt_rad, miss_m, known_m2, 1.0)) > 0.5
        self._record.innovation_m = miss_m
        self._record.innovation_variance_m2 = known_m2 + self._noise_m2
        if near and not vague:
            return True
        rival = self._follow(time_s, miss_m, self._noise_m2)
        if rival.count < 2:
            return False
        if vague and miss_m**2 < 16.0 * known_m2:
            self.returned = True
            return True
        # Long echoes come in crowds, and believing one is the dangerous mistake.
        needed_s = _STEP_S + (miss_m > 0.0) * min(self._rejected_share, 0.5)
        lasted_s = time_s - rival.began_s
        if lasted_s < needed_s or rival.count + (lasted_s > 1.5) < _STEP_READINGS:
            return False
        if self.hidden_below_m or abs(miss_m - rival.first_m) > abs(rival.first_m) * 0.7:
            # The gap opened gradually: the vehicle moved more sharply than it used to.
            state.shift(summing(HEIGHT), 0.0, miss_m**2)
            state.shift(summing(CRUISE), 0.0, min((miss_m / lasted_s) ** 2, 25.0))
            self.returned = True
        else:
            self._step(miss_m, known_m2 + self._noise_m2)
        return True

    def _observe(self, time_s: float, reading: tuple[float, float, float, float, float]) -> float:
        chance = self.belief.weigh(time_s, *reading)
        self._noise_m2 = self.belief.variance_m2
        self._learn(time_s, (*reading, 0.0))
        return chance

    def _learn(self, time_s: float, reading: tuple[float, ...]) -> None:
        if self.learning:
            self._learner.add(time_s, self.belief.surface, reading)

    def _follow(self, time_s: float, miss_m: float, noise_m2: float) -> Rival:
        """Extend the rival run with this reading, or start another."""
        rival = self._rival
        if rival and (gap_s := time_s - rival.last_s) < max(1.0, 2.5 * self._record.interval_s):
            slack_m = _MIN_GATE_SIGMAS * math.sqrt(2.0 * noise_m2) + _UNSEEN_SPEED_MPS * gap_s
            if abs(miss_m - rival.last_m) < slack_m + 0.02:
                rival.count, rival.last_s, rival.last_m = rival.count + 1, time_s, miss_m
                self.doubt_m2 = miss_m**2 / 3.0
                return rival
        self._rival = Rival(time_s, miss_m)
        return self._rival

    def _step(self, miss_m: float, variance_m2: float) -> None:
        self._state.shift(NEW_TERRAIN, miss_m, variance_m2)
        self._state.settle()
        self.block = Block()
        self.breaks += 1
        if self.settled:
            self._ground.move(-miss_m, variance_m2)
            self._ground.steps += 1
        else:
            self.agreed = 0

    def _accept(self, time_s: float, height_m: float, variance_m2: float) -> None:
        self.block.add(time_s, height_m, variance_m2)
        if not self.settled:
            self.agreed = 1 if self._rival else self.agreed + 1
        self.accepted_s, self._rival, self.doubt_m2 = time_s, None, 0.0

    def _release(self) -> None:
        self.stuck = self.blind = False
        self.hidden_below_m = 0.0
