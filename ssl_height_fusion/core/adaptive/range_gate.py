"""Whether to believe a range that surprises the filter: an echo, a manoeuvre, or new terrain."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.adaptive.dynamics import NEW_TERRAIN
from ssl_height_fusion.core.adaptive.ground import Ground
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.rival import Rival
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.records import SensorRecord

MIN_GATE_M, GATE_SIGMAS = 0.1, 3.0
_RETURN_SIGMAS = 4.0
_MANOEUVRE_M, _MANOEUVRE_S, _MANOEUVRE_NATS = 0.5, 0.045, 2.0
_MANOEUVRE_MPS2, _SHARPEST_MPS2 = 2.0, 8.0
_LEAST_CHANCE = 0.2
_STEP_READINGS, _STEP_S, _STEP_NATS = 4, 0.22, 11.0
_DROP_NATS_PER_M, _FLOOR_NATS_PER_M = 2.0, 12.0
_READINGS_TO_SETTLE = 5
_OUTAGE_S, _PROOF_S = 0.4, 2.0
_CLUTTER_GAIN, _CROWDED = 0.05, 0.35
_LAGGING_SIGMAS = 2.5


class RangeGate:
    """Accepted readings gather in `block`; the rest leave the filter alone."""

    def __init__(
        self, state: Filter, ground: Ground, learner: SurfaceLearner, record: SensorRecord
    ) -> None:
        self.block = Block()
        self.learning = True
        self.accepted_s = self.holds_until_s = -math.inf
        self.noise_m2 = 0.0  # of the last reading
        self.guessed = True  # no reading has yet said where the ground is
        self.settled = False  # several have
        self.returned = False  # the block may move the altitude by a lot
        self.broken = False  # the next range can't be compared with earlier ones
        self.hint_m = self.doubt_m2 = 0.0  # what readings not yet believed suggest
        self.rival: Rival | None = None
        self._state, self._ground, self._record = state, ground, record
        self._learner, self._belief = learner, learner.belief
        self._agreed = 0
        self._unproven_m, self._proven_s = 0.0, -math.inf
        self._clutter = 0.0  # the recent share of rejected readings

    @property
    def _patience_s(self) -> float:
        """How long a rival run lives without a reading."""
        return max(1.0, 2.5 * self._record.interval_s)

    def believes(
        self,
        time_s: float,
        tilt_rad: float,
        expected_m: float,
        known_m2: float,
        miss_m: float,
        new: bool,
        floored: bool,
    ) -> bool:
        """Judge a reading by its miss. If it overrules the estimate, this moves the estimate."""
        rival, belief, held = self.rival, self._belief, time_s < self.holds_until_s
        chance, onward = 0.0, None
        # At the floor only the odd readings are new, and they would teach that all are odd.
        if new and held and not (floored or (rival and rival.count > 1)):
            reading = expected_m, tilt_rad, miss_m, known_m2, 1.0, 0.0
            chance = belief.weigh(time_s, reading)
            self.noise_m2 = belief.variance_m2
            self.learn(time_s, reading)
        else:
            if new and rival:  # the height is in doubt, but the motion since the last one isn't
                onward = expected_m + miss_m, tilt_rad, *rival.departure(time_s, miss_m), 2.0, 0.0
            self.noise_m2 = belief.noise_variance_m2(expected_m, tilt_rad)
        record, spread_m2 = self._record, known_m2 + self.noise_m2
        record.innovation_m, record.innovation_variance_m2 = miss_m, spread_m2
        near = (
            chance > 0.5
            or miss_m * miss_m < GATE_SIGMAS * GATE_SIGMAS * spread_m2
            or abs(miss_m) < MIN_GATE_M + _MANOEUVRE_MPS2 / 2.0 * record.interval_s**2
        )
        # After an outage the estimate is too vague to vouch for a reading: another reading must.
        vague = not held and known_m2 > max(MIN_GATE_M**2, self.noise_m2)
        if near and not vague:
            self.returned |= not held
            if (
                0.0 < chance < 0.9 and abs(miss_m) > MIN_GATE_M
            ):  # it may be an echo, so it counts for less
                self.noise_m2 = spread_m2 / max(chance, _LEAST_CHANCE) - known_m2
            return True
        if near:
            self.hint_m = miss_m
        rival = self.follow(time_s, miss_m, self.noise_m2)
        if not (rival and self._yields_to(rival, known_m2, vague, floored)):
            self._clutter += _CLUTTER_GAIN * (1.0 - self._clutter)
            return False
        if onward:
            belief.weigh(time_s, onward)
            self.learn(time_s, onward)
        return True

    def _yields_to(self, rival: Rival, known_m2: float, vague: bool, floored: bool) -> bool:
        miss_m, lasted_s = rival.last_m, rival.last_s - rival.began_s
        if vague and miss_m**2 < _RETURN_SIGMAS**2 * known_m2:
            self.returned = True
            return True
        widening = rival.widening(self.noise_m2)
        reach_m = MIN_GATE_M + _SHARPEST_MPS2 / 2.0 * (rival.last_s - self.accepted_s + 0.1) ** 2
        reach_m += GATE_SIGMAS * math.sqrt(known_m2 + self.noise_m2)
        manoeuvre = widening and abs(rival.first_m) < _MANOEUVRE_M and abs(miss_m) < reach_m
        manoeuvre &= rival.evidence_nats > _MANOEUVRE_NATS and lasted_s > _MANOEUVRE_S
        # Believing a long echo is the dangerous mistake, and a drop is unlikely from the ground.
        drop_nats = min(max(miss_m, 0.0), 5.0) * (
            _FLOOR_NATS_PER_M if floored else _DROP_NATS_PER_M
        )
        proven = rival.count >= _STEP_READINGS and rival.evidence_nats > _STEP_NATS + drop_nats
        lasting = proven and lasted_s >= _STEP_S
        took_off = floored and abs(rival.first_m) < _MANOEUVRE_M
        if manoeuvre or (lasting and (widening or took_off)):
            self._state.loosen(miss_m, (miss_m - rival.first_m) / max(lasted_s, 0.01))
            self.returned = not manoeuvre
        elif lasting:
            suspect = floored or rival.began_s > self.holds_until_s
            self.suspect(rival.usual_m * suspect, rival.last_s + _PROOF_S)
            self.step(rival.usual_m, known_m2 + self.noise_m2 / _STEP_READINGS)
        return manoeuvre or lasting

    def suspect(self, step_m: float, until_s: float) -> None:
        """Doubt a step that no live range led up to, until its readings have lasted."""
        self._unproven_m, self._proven_s = step_m, until_s

    def review(self, time_s: float) -> None:
        """With the range gone, what a few stray readings began was an echo: take it back."""
        if self.rival and time_s - self.rival.last_s > self._patience_s:
            self.rival, self.hint_m, self.doubt_m2 = None, 0.0, 0.0
        if self._unproven_m and time_s > self.holds_until_s:
            if self.accepted_s < self._proven_s:
                self.step(-self._unproven_m, 0.0)
                self.doubt_m2 = 0.0
            self._unproven_m = 0.0

    def follow(self, time_s: float, miss_m: float, noise_m2: float) -> Rival | None:
        """The rival run, if this reading extends it."""
        rival = self.rival
        if rival and time_s - rival.last_s < self._patience_s:
            if rival.extend(time_s, miss_m, noise_m2):
                self.doubt_m2 = max(self.doubt_m2, miss_m**2 / 3.0)
                return rival
            if rival.evidence_nats > 0.0:
                return None
        self.rival = Rival(time_s, miss_m, self._clutter, self._state.speed_variance_m2ps2)
        return None

    def step(self, miss_m: float, variance_m2: float) -> None:
        """Move the height, and leave the altitude."""
        self._state.shift(NEW_TERRAIN, miss_m, variance_m2)
        self._state.settle()
        self.block, self.broken = Block(), True
        if self.settled:
            self._ground.step(-miss_m, variance_m2)

    def accept(self, time_s: float, height_m: float, variance_m2: float) -> None:
        """Pass a reading on to the filter."""
        self.block.add(time_s, height_m, variance_m2)
        if not (self.settled or self.guessed):
            self._agreed = 1 if self.rival else self._agreed + 1
            self.settled = self._agreed >= _READINGS_TO_SETTLE
        hold_s = 2.5 * self._record.interval_s
        self.holds_until_s = time_s + (hold_s if hold_s > _OUTAGE_S else _OUTAGE_S)
        self.accepted_s, self.rival, self.hint_m = time_s, None, 0.0
        self._clutter *= 1.0 - _CLUTTER_GAIN
        self.doubt_m2 = 0.9 * self.doubt_m2 if self._clutter > _CROWDED else 0.0
        if time_s < self._proven_s:
            self.doubt_m2 = max(self.doubt_m2, self._unproven_m**2 / 9.0)

    def learn(self, time_s: float, reading: tuple[float, ...]) -> None:
        """Show a reading to the surface model."""
        # While the estimate lags a manoeuvre, its residuals are not the sensor's fault.
        if self.learning and abs(self._state.lean_sigmas) < _LAGGING_SIGMAS:
            self._learner.add(time_s, reading)
