"""What each kind of range reading says: a height, the same again, too close, or no echo."""

import math

from ssl_height_fusion.core.adaptive.ceiling import Ceiling
from ssl_height_fusion.core.adaptive.dynamics import HEIGHT, NEW_TERRAIN
from ssl_height_fusion.core.adaptive.ground import Ground
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.range_gate import GATE_SIGMAS, MIN_GATE_M, RangeGate
from ssl_height_fusion.core.adaptive.repeats import MAX_FLOOR_M, Repeat, Repeats
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.records import FUSED, REPEATED, SensorRecord, Verdict

# Residuals are judged against a cautious estimate, which hides some of the noise in them:
# the more so, the longer the vehicle has had to move between readings.
_NOISE_MARGIN, _HIDDEN_NOISE_SHARE = 1.8, 0.33
_BLOCKED_S = 2.0
_SINKING_S, _SINKING_READINGS_PER_S, _BLIND_READINGS_PER_S = 2.0, 4.0, 30.0
_NEAR_M, _CLIMBING_MPS = 0.2, 0.15
_HELD_S = 0.7


class RangeChannel:
    """Feeds the gate, and fuses what it lets through."""

    def __init__(
        self, state: Filter, ground: Ground, learner: SurfaceLearner, record: SensorRecord
    ) -> None:
        self.gate = RangeGate(state, ground, learner, record)
        self.ceiling, self.belief = Ceiling(), learner.belief
        self.fused_s = self._changed_s = -math.inf
        self.fused_m = self.fused_m2 = 0.0  # the estimate when a range last held it
        self.stuck = False  # the reading in use would be the same if the vehicle moved
        self.floor_m = 0.0  # the vehicle may be anywhere under this height
        self._blind = False  # too close for any reading
        self._state, self._ground, self._record = state, ground, record
        self._repeats = Repeats()

    def add(self, time_s: float, height_m: float, range_m: float, tilt_rad: float) -> Verdict:
        """Take a reading within the sensor's limits."""
        state, gate, repeats = self._state, self.gate, self._repeats
        if repeat := repeats.judge(time_s, range_m, state.speed_mps):
            if repeat is Repeat.STALE:
                return Verdict.OUTLIER if gate.rival else REPEATED
            if repeat is Repeat.FROZEN:
                gate.guessed |= not gate.settled
                return self._unstuck(Verdict.FROZEN)
        expected_m, known_m2 = state.predicted(time_s)
        miss_m, floor_m = height_m - expected_m, self.floor_m
        if (emerged := self._blind and height_m < floor_m + _NEAR_M) or gate.guessed:
            noise_m2, gate.guessed = self.belief.noise_variance_m2(height_m, tilt_rad), False
            if emerged:
                state.loosen(floor_m, 0.5)
            else:
                gate.step(miss_m, miss_m**2 if self._blind else 0.0)
        elif gate.believes(time_s, tilt_rad, expected_m, known_m2, miss_m, not repeat, floor_m > 0):
            noise_m2 = gate.noise_m2
        else:
            return Verdict.OUTLIER
        noise_m2 *= _NOISE_MARGIN
        if (interval_s := self._record.interval_s) > 0.2 and time_s < gate.holds_until_s:
            noise_m2 += _HIDDEN_NOISE_SHARE * known_m2 * min(interval_s, 1.0) ** 2
        gate.accept(time_s, height_m, noise_m2)
        if gate.settled:
            if range_m < repeats.lowest_m:
                repeats.lowest_m = range_m
            self.ceiling.hear(time_s, height_m if miss_m < 0.0 else expected_m)
        if repeat:
            self.stuck, self._blind = True, False
            self.floor_m = height_m if repeat is Repeat.FLOOR else 0.0
            return REPEATED
        self._changed_s = time_s
        return self._unstuck(FUSED) if self.stuck else FUSED

    def add_past_limit(
        self, time_s: float, below_m: float | None, above_m: float | None, tilt_rad: float
    ) -> Verdict:
        """Take the news that the height is below one limit, above the other, or either."""
        expected_m, known_m2 = self._state.predicted(time_s)
        gate = self.gate
        if below_m is not None:
            near = expected_m + math.sqrt(known_m2) < below_m + _NEAR_M
            if above_m is not None and (self._blind or self._landing(time_s)):
                near, reach_m = True, self.floor_m or self.fused_m
                below_m = reach_m if reach_m > below_m + MIN_GATE_M else below_m
            if above_m is None or near or gate.accepted_s == -math.inf:
                # Until a reading proves it, a zero only suggests that the vehicle is on the ground.
                gate.guessed &= above_m is not None
                return self._add_too_close(time_s, max(below_m, 0.02), expected_m, known_m2)
        gate.hint_m = 0.0
        if gate.settled:
            sigma_m = math.sqrt(known_m2 + self.belief.noise_variance_m2(expected_m, tilt_rad))
            self.ceiling.lose(expected_m, sigma_m, above_m or math.inf)
            if expected_m < self.ceiling.top_m:
                self.belief.lose(time_s, expected_m, tilt_rad)
                gate.learn(time_s, (expected_m, tilt_rad, 0.0, 1.0, 1.0, 1.0))
        return self._unstuck(Verdict.NO_ECHO)

    def _landing(self, time_s: float) -> bool:
        """Whether the vehicle has just come down to where a blind zone may begin, undeclared."""
        low = self.fused_m < MAX_FLOOR_M and self._repeats.sank(self.fused_m)
        return low and time_s < self.gate.holds_until_s

    def _add_too_close(
        self, time_s: float, limit_m: float, expected_m: float, known_m2: float
    ) -> Verdict:
        if self._repeats.judge(time_s, -math.inf, 0.0) is Repeat.FROZEN:
            return self._unstuck(Verdict.FROZEN)
        gate, middle_m = self.gate, limit_m / 2.0
        far = expected_m - limit_m > MIN_GATE_M + GATE_SIGMAS * math.sqrt(known_m2)
        if gate.accepted_s == -math.inf:
            gate.step(middle_m - expected_m, 0.0)
        elif far and not self._blind:  # likelier something in front of the sensor, unless it lasts
            if self._state.speed_mps > _CLIMBING_MPS:
                self.ceiling.lose(expected_m, math.sqrt(known_m2), math.inf)
            if self.ceiling.passed:  # some drivers write the same for too far
                return Verdict.NO_ECHO
            rival = gate.follow(time_s, middle_m - expected_m, limit_m**2)
            if not rival or time_s - rival.began_s < _BLOCKED_S:
                return Verdict.OUTLIER
            gate.suspect(middle_m - expected_m, time_s + 5.0 * _BLOCKED_S)
            gate.step(middle_m - expected_m, known_m2)
        self.stuck = self._blind = True
        self.floor_m = limit_m
        # However fast they come, these readings say only so much.
        worth_per_s = _SINKING_READINGS_PER_S if self.sinking(time_s) else _BLIND_READINGS_PER_S
        worth = min(max(time_s - gate.accepted_s, 1e-3) * worth_per_s, 1.0)
        gate.accept(time_s, middle_m, middle_m**2 / worth)
        self.ceiling.hear(time_s, limit_m)
        return Verdict.TOO_CLOSE

    def fuse(self, now_s: float) -> tuple[float, float, float]:
        """Fuse the gate's block, and return it with terrain steps taken out."""
        state, gate = self._state, self.gate
        time_s, height_m, variance_m2 = gate.block.take()
        row, _, lateness_m2 = state.rows(time_s)
        if gate.returned:
            state.settle()
        before_m = state.mean[HEIGHT]
        state.agitate(*state.observe(row, height_m, variance_m2 + lateness_m2))
        if gate.returned:
            state.settle()
            self._ground.hide(now_s, state.mean[HEIGHT] - before_m)
        self.fused_s, gate.returned = now_s, False
        return time_s, height_m + self._ground.stepped_m, variance_m2

    def disbelieve(self, climbed_m: float) -> None:
        """The vehicle has climbed this far while the reading stayed the same."""
        self._repeats.disbelieved = self.gate.broken = True
        self._state.shift(NEW_TERRAIN, climbed_m, (0.3 * climbed_m) ** 2)
        self._state.loosen(0.0, 0.5)
        self._state.settle()

    def sinking(self, time_s: float) -> bool:
        """Whether the vehicle has only just dropped below the sensor's reach."""
        return self._blind and time_s - self._changed_s < _SINKING_S

    def teaches(self, time_s: float) -> bool:
        """Whether the readings in use are fit to learn from."""
        held = self.stuck and time_s - self._changed_s > _HELD_S and not self.floor_m
        return self.gate.settled and not (self._blind or held)

    def _unstuck(self, verdict: Verdict) -> Verdict:
        self.stuck = self._blind = False
        self.floor_m = 0.0
        return verdict
