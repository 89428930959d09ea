"""Decides what each range reading means: the height, a false echo, or new terrain."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.ceiling import Ceiling
from ssl_height_fusion.core.adaptive.dynamics import HEIGHT, OFFSET, summing
from ssl_height_fusion.core.adaptive.ground import Ground
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.repeats import Repeat, Repeats
from ssl_height_fusion.core.adaptive.rival import Rival
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.records import FUSED, REPEATED, SensorRecord, Verdict

# Height changes while the pressure stays: the ground has moved, or was misjudged.
NEW_TERRAIN = summing(HEIGHT) - summing(OFFSET)

_MIN_GATE_M = 0.1
_GATE_SIGMAS = 3.0
_MANOEUVRE_M, _MANOEUVRE_MPS2 = 0.5, 2.0
_CROWDED = 0.35
# Residuals are judged against a cautious estimate, which hides some of the noise.
_NOISE_MARGIN = 1.8
KA = 0.3
_LAGGING_SIGMAS = 2.5
_OUTAGE_S = 0.4
_STEP_READINGS, _STEP_S = 4, 0.22
_BLOCKED_S = 2.0
_READINGS_TO_SETTLE = 3
_SINKING_S, _SINKING_READINGS_PER_S, _BLIND_READINGS_PER_S = 2.0, 4.0, 30.0
_NEAR_M = 0.2


class RangeChannel:
    """Accepted readings gather in `block`; the rest leave the filter alone."""

    def __init__(
        self, state: Filter, ground: Ground, learner: SurfaceLearner, record: SensorRecord
    ) -> None:
        self.block, self.ceiling, self.belief = Block(), Ceiling(), learner.belief
        self.learning = True
        self.accepted_s = self.fused_s = self._changed_s = -math.inf
        self.fused_m = self.fused_m2 = 0.0  # the estimate when a range last held it
        self.settled = False  # a first surface has been found
        self.stuck = False  # the reading in use would be the same if the vehicle moved
        self.hidden_below_m = 0.0  # the vehicle may be anywhere under this height
        self.blind = False  # too close for any reading
        self.guessed = True  # no reading has yet said where the ground is
        self.broken = False  # the next range can't be compared with earlier ones
        self.hint_m = self.doubt_m2 = 0.0  # what readings not yet believed suggest
        self._state, self._ground, self._learner, self._record = state, ground, learner, record
        self._repeats = Repeats()
        self._rival: Rival | None = None
        self._agreed = 0
        self._returned = False
        self._clutter = self._noise_m2 = 0.0

    def add(self, time_s: float, height_m: float, range_m: float, tilt_rad: float) -> Verdict:
        """Take a reading within the sensor's limits."""
        repeats = self._repeats
        if repeat := repeats.judge(time_s, range_m, self._state.speed_mps):
            if repeat is Repeat.STALE:
                return Verdict.OUTLIER if self._rival else REPEATED
            if repeat is Repeat.FROZEN:
                return self._release(Verdict.FROZEN)
        expected_m, known_m2 = self._state.predicted(time_s)
        if not self._weigh(time_s, height_m, tilt_rad, expected_m, known_m2, not repeat):
            self._clutter += 0.05 * (1.0 - self._clutter)
            return Verdict.OUTLIER
        self._clutter *= 0.95
        self.guessed = False
        self._accept(
            time_s,
            height_m,
            _NOISE_MARGIN * self._noise_m2
            + KA * known_m2 * self.in_use(time_s) * min(1.0, self._record.interval_s) ** 2,
        )
        if self.settled:
            if range_m < repeats.lowest_m:
                repeats.lowest_m = range_m
            self.ceiling.hear(time_s, height_m if height_m < expected_m else expected_m)
        if repeat:
            self.stuck, self.blind = True, False
            self.hidden_below_m = height_m if repeat is Repeat.FLOOR else 0.0
            return REPEATED
        self._changed_s = time_s
        return self._release(FUSED)

    def add_past_limit(
        self, time_s: float, below_m: float | None, above_m: float | None, tilt_rad: float
    ) -> Verdict:
        """Take the news that the height is below one limit, above the other, or either."""
        if below_m is not None:
            expected_m, known_m2 = self._state.predicted(time_s)
            near = expected_m + math.sqrt(known_m2) < below_m + _NEAR_M
            if above_m is None or self.blind or near or self.accepted_s == -math.inf:
                # Until a reading proves it, a zero only suggests that the vehicle is on the ground.
                self.guessed &= above_m is not None
                return self._add_too_close(time_s, below_m)
        return self._add_no_echo(time_s, above_m or math.inf, tilt_rad)

    def _add_too_close(self, time_s: float, limit_m: float) -> Verdict:
        if self._repeats.judge(time_s, -math.inf, 0.0) is Repeat.FROZEN:
            return self._release(Verdict.FROZEN)
        limit_m = max(limit_m, 0.02)
        expected_m, known_m2 = self._state.predicted(time_s)
        miss_m = limit_m / 2.0 - expected_m
        if self.accepted_s == -math.inf:
            self._step(miss_m, 0.0)
        elif not self.blind and expected_m - limit_m > _MIN_GATE_M + 3.0 * math.sqrt(known_m2):
            rival = self._follow(time_s, miss_m, limit_m**2)
            if not rival or time_s - rival.began_s < _BLOCKED_S:
                return Verdict.OUTLIER
            self._step(miss_m, known_m2)
        # However fast they come, these readings say only so much.
        worth_per_s = _SINKING_READINGS_PER_S if self.sinking(time_s) else _BLIND_READINGS_PER_S
        worth = min(max(time_s - self.accepted_s, 1e-3) * worth_per_s, 1.0)
        self._accept(time_s, limit_m / 2.0, (limit_m / 2.0) ** 2 / worth)
        self.stuck = self.blind = True
        self.hidden_below_m = limit_m
        self.ceiling.hear(time_s, limit_m)
        return Verdict.TOO_CLOSE

    def _add_no_echo(self, time_s: float, limit_m: float, tilt_rad: float) -> Verdict:
        self.hint_m = 0.0
        if self.settled:
            expected_m, known_m2 = self._state.predicted(time_s)
            sigma_m = math.sqrt(known_m2 + self.belief.noise_variance_m2(expected_m, tilt_rad))
            self.ceiling.lose(expected_m, sigma_m, limit_m)
            if expected_m < self.ceiling.top_m:
                self.belief.lose(time_s, expected_m, tilt_rad)
                self._learn(time_s, (expected_m, tilt_rad, 0.0, 1.0, 1.0, 1.0))
        return self._release(Verdict.NO_ECHO)

    def fuse(self, now_s: float) -> tuple[float, float, float]:
        """Fuse the block, and return it with terrain steps taken out."""
        state = self._state
        time_s, height_m, variance_m2 = self.block.take()
        row, _, lateness_m2 = state.rows(time_s)
        if self._returned:
            state.settle()
        before_m = state.level_m
        state.agitate(*state.observe(row, height_m, variance_m2 + lateness_m2))
        if self._returned:
            state.settle()
            self._ground.hide(now_s, state.level_m - before_m)
        self.fused_s, self._returned = now_s, False
        return time_s, height_m + self._ground.stepped_m, variance_m2

    def disbelieve(self, climbed_m: float) -> None:
        """The vehicle has climbed this far while the reading stayed the same."""
        self._repeats.disbelieved = self.broken = True
        self._state.shift(NEW_TERRAIN, climbed_m, (0.3 * climbed_m) ** 2)
        self._state.loosen(0.0, 0.5)
        self._state.settle()

    def in_use(self, time_s: float) -> bool:
        """Whether a reading was accepted recently enough to hold the height."""
        gap_s = time_s - self.accepted_s
        return gap_s < _OUTAGE_S or gap_s < 2.5 * self._record.interval_s

    def sinking(self, time_s: float) -> bool:
        """Whether the vehicle has only just dropped below the sensor's reach."""
        return self.blind and time_s - self._changed_s < _SINKING_S

    def teaches(self, time_s: float) -> bool:
        """Whether the readings in use are fit to learn from."""
        held = self.stuck and time_s - self._changed_s > 0.7 and not self.hidden_below_m
        return self.settled and not (self.blind or held)

    def _weigh(
        self,
        time_s: float,
        height_m: float,
        tilt_rad: float,
        expected_m: float,
        known_m2: float,
        new: bool,
    ) -> bool:
        """Whether to believe a reading. If it overrules the estimate, this moves the estimate."""
        miss_m, rival, in_use = height_m - expected_m, self._rival, self.in_use(time_s)
        chance, onward = 0.0, None
        if new and in_use and not (self.blind or (rival and rival.support > 1)):
            reading = expected_m, tilt_rad, miss_m, known_m2, 1.0, 0.0
            chance = self.belief.weigh(time_s, reading)
            self._noise_m2 = self.belief.variance_m2
            self._learn(time_s, reading)
        elif self.guessed or (self.blind and height_m < self.hidden_below_m + _NEAR_M):
            self._noise_m2 = self.belief.noise_variance_m2(height_m, tilt_rad)
            if self.blind and miss_m < self.hidden_below_m + _NEAR_M:
                self._state.loosen(self.hidden_below_m, 0.5)
            else:
                self._step(miss_m, 0.0 if self.accepted_s == -math.inf else miss_m**2)
            return True
        else:
            if new and rival:
                onward = height_m, tilt_rad, *rival.departure(time_s, miss_m), 2.0, 0.0
            self._noise_m2 = self.belief.noise_variance_m2(expected_m, tilt_rad)
        spread_m2 = known_m2 + self._noise_m2
        self._record.innovation_m, self._record.innovation_variance_m2 = miss_m, spread_m2
        near = (
            chance > 0.5
            or miss_m * miss_m < _GATE_SIGMAS**2 * spread_m2
            or abs(miss_m) < _MIN_GATE_M + _MANOEUVRE_MPS2 / 2.0 * self._record.interval_s**2
        )
        # After an outage the estimate is too vague to vouch for a reading: another reading must.
        vague = not in_use and known_m2 > max(_MIN_GATE_M**2, self._noise_m2)
        if near and not vague:
            self._returned |= not in_use
            return True
        if near:
            self.hint_m = miss_m
        rival = self._follow(time_s, miss_m, self._noise_m2)
        if rival is None or not self._yield_to(rival, known_m2, vague):
            return False
        if onward:
            self.belief.weigh(time_s, onward)
            self._learn(time_s, onward)
        return True

    def _yield_to(self, rival: Rival, known_m2: float, vague: bool) -> bool:
        """Give way to a run of readings, if it has earned that."""
        miss_m, lasted_s = rival.last_m, rival.last_s - rival.began_s
        if vague and miss_m**2 < 16.0 * known_m2:
            self._returned = True
            return True
        manoeuvre = rival.widening(self._noise_m2) and abs(rival.first_m) < _MANOEUVRE_M
        # Long echoes come in crowds, and believing one is the dangerous mistake.
        caution = 1.0 + 5.0 * (miss_m > 0.0) * min(max(rival.clutter - 0.1, 0.0), 0.5)
        support = rival.support + (lasted_s > 1.5)
        lasting = lasted_s >= caution * _STEP_S and support >= caution * _STEP_READINGS
        if manoeuvre or (lasting and (self.hidden_below_m or rival.widening(self._noise_m2))):
            speed_mps = (miss_m - rival.first_m) / max(lasted_s, 0.01)
            self._state.loosen(miss_m, speed_mps)
            self._returned = not manoeuvre
        elif lasting:
            self._step(miss_m, known_m2 + self._noise_m2)
        return manoeuvre or lasting

    def _learn(self, time_s: float, reading: tuple[float, ...]) -> None:
        # While the estimate lags a manoeuvre, its residuals are not the sensor's fault.
        if self.learning and abs(self._state.lean_sigmas) < _LAGGING_SIGMAS:
            self._learner.add(time_s, reading)

    def _follow(self, time_s: float, miss_m: float, noise_m2: float) -> Rival | None:
        """The rival run, if this reading extends it."""
        rival = self._rival
        alive = rival and time_s - rival.last_s < max(1.0, 2.5 * self._record.interval_s)
        if rival and alive and rival.extend(time_s, miss_m, noise_m2):
            self.doubt_m2 = max(self.doubt_m2, miss_m**2 / 3.0)
            return rival
        if not (rival and alive and rival.support > 0):
            self._rival = Rival(time_s, miss_m, self._clutter)
        return None

    def _step(self, miss_m: float, variance_m2: float) -> None:
        self._state.shift(NEW_TERRAIN, miss_m, variance_m2)
        self._state.settle()
        self.block, self.broken = Block(), True
        if self.settled:
            self._ground.step(-miss_m, variance_m2)

    def _accept(self, time_s: float, height_m: float, variance_m2: float) -> None:
        self.block.add(time_s, height_m, variance_m2)
        if not (self.settled or self.guessed):
            self._agreed = 1 if self._rival else self._agreed + 1
            self.settled = self._agreed >= _READINGS_TO_SETTLE
        self.accepted_s, self._rival, self.hint_m = time_s, None, 0.0
        self.doubt_m2 = 0.9 * self.doubt_m2 if self._clutter > _CROWDED else 0.0

    def _release(self, verdict: Verdict) -> Verdict:
        self.stuck = self.blind = False
        self.hidden_below_m = 0.0
        return verdict
