"""The published method: a kNN learns one cue from the other, and Eq. 2 fuses the two.

The height is the paper's. The paper gives no variance or speed, so those are ours.
"""

import math
from collections import deque

from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.method import UNSEEN_SPEED_MPS
from ssl_height_fusion.core.paper.theory import learned_weight
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import (
    Estimate,
    Explanation,
    Learning,
    Mapping,
    SensorRecord,
    Verdict,
)

_DRIFT_M2PS = 0.01
_SCALE_ERROR = 0.1
_UNKNOWN_ORIGIN_M2 = 3.0**2
_SPEED_DOUBT_MPS = 0.3
_SPEED_BASELINE_S = 0.4
_ACCELERATION_MPS2 = 1.0
_GLITCH_M, _GLITCH_MPS, _GLITCHES_FOR_RESTART = 30.0, 30.0, 5


class PaperMethod:
    """de Croon's self-supervised fusion, run causally."""

    def __init__(
        self,
        parameters: Parameters,
        range_records: list[SensorRecord],
        pressure_record: SensorRecord,
    ) -> None:
        # Loads scikit-learn, which takes a second.
        from ssl_height_fusion.core.paper.learner import Learner

        self.learning_enabled = True
        self.terrain_steps = 0
        self.on_ground, self.explanation = False, Explanation.NONE
        self.sensors_disagree = False
        self._parameters = parameters
        self._range_records, self._pressure_record = range_records, pressure_record
        self._learner = Learner(parameters)
        self._glitches = self._last_sensor = 0
        self._first_altitude_m = math.nan
        self._past: deque[Estimate] = deque()

    @property
    def trained(self) -> bool:
        """Whether a mapping is in use."""
        return self._learner.model is not None

    def add_height(
        self,
        time_s: float,
        height_m: float,
        range_m: float,
        tilt_rad: float,
        sensor: int,
        reach_m: float,
    ) -> Verdict:
        """Take a height from a range sensor. The method rejects none, and all are one cue."""
        learner, self._last_sensor = self._learner, sensor
        self._note_innovation(self._range_records[sensor], height_m, learner.range.noise_m2)
        learner.range.add(time_s, height_m, self.learning_enabled)
        if self.learning_enabled or not learner.line:
            learner.pairs.add_height(time_s, height_m)
        learner.step()
        return Verdict.FUSED

    def add_no_height(
        self,
        time_s: float,
        below_m: float | None,
        above_m: float | None,
        tilt_rad: float,
        sensor: int,
    ) -> Verdict:
        """Stop using the last range, if it was this sensor's."""
        if sensor == self._last_sensor and time_s >= self._learner.range.time_s:
            self._learner.range.withdrawn = True
        return Verdict.TOO_CLOSE if above_m is None else Verdict.NO_ECHO

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure altitude, unless no vehicle could have got there."""
        last = self._learner.pressure
        if abs(altitude_m - last.value_m) > _GLITCH_M + _GLITCH_MPS * abs(time_s - last.time_s):
            self._glitches += 1
            if self._glitches < _GLITCHES_FOR_RESTART:
                return Verdict.OUTLIER
            # The new level lasts, so it is what was learned that is wrong.
            self._learner = type(self._learner)(self._parameters)
        self._glitches = 0
        learner = self._learner
        if math.isnan(learner.pressure.value_m):
            self._first_altitude_m = altitude_m
        if learner.line:
            height_m = learner.line.height_m(altitude_m)
            self._note_innovation(self._pressure_record, height_m, learner.pressure_noise_m2)
        learner.pressure.add(time_s, altitude_m, self.learning_enabled)
        if self.learning_enabled or not learner.line:
            learner.pairs.add_altitude(time_s, altitude_m)
        learner.step()
        return Verdict.FUSED

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        """The method has no use for acceleration."""

    def add_landed(self, time_s: float, landed: bool) -> None:
        """The method has no use for a land detector."""

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        """The method has no use for a third cue."""

    def explanations(self) -> dict[Explanation, float]:
        """The method weighs none."""
        return {Explanation.NONE: 1.0}

    def _note_innovation(self, record: SensorRecord, height_m: float, noise_m2: float) -> None:
        if self._past:
            record.innovation_m = height_m - self._past[-1].height_m
            record.innovation_variance_m2 = noise_m2 + self._past[-1].variance_m2

    def estimate(self, time_s: float) -> Estimate | None:
        """The fused height, which is also the altitude: the method knows no terrain."""
        height_m, variance_m2 = self._height(time_s)
        if math.isnan(height_m):
            return None
        past = self._past
        while len(past) > 1 and time_s - past[1].time_s >= _SPEED_BASELINE_S:
            past.popleft()
        speed_mps, speed_m2ps2 = 0.0, UNSEEN_SPEED_MPS**2
        if past and (span_s := time_s - past[0].time_s) >= _SPEED_BASELINE_S:
            speed_mps = (height_m - past[0].height_m) / span_s
            # The mean speed over the span lags the present one by half of it.
            lag_mps = _ACCELERATION_MPS2 * min(span_s, 10.0) / 2.0
            speed_m2ps2 = (variance_m2 + past[0].variance_m2) / span_s / span_s + lag_mps**2
        if past and past[-1].time_s >= time_s:
            past.pop()
        height = height_m, variance_m2
        past.append(Estimate(time_s, *height, *height, speed_mps, speed_m2ps2))
        return past[-1]

    def _height(self, now_s: float) -> tuple[float, float]:
        learner, model = self._learner, self._learner.model
        primary, secondary = learner.range, learner.pressure
        if not learner.range_leads:
            primary, secondary = secondary, primary
        primary_m, primary_m2 = self._primary(now_s)
        self.sensors_disagree = False
        if primary.current(now_s):
            moved_m2 = self._moved_m2(now_s - primary.time_s)
        elif learner.range_leads and learner.pairs and secondary.current(now_s):
            risen_m = secondary.value_m - learner.pairs.altitudes_m[-1]
            moved_m2 = risen_m**2 + 2.0 * secondary.noise_m2 + self._drift_m2(now_s)
        else:
            moved_m2 = (UNSEEN_SPEED_MPS * min(now_s - primary.time_s, 1e3)) ** 2
        if not model or not secondary.current(now_s):
            return primary_m, primary_m2 + moved_m2

        learned_m = model.predict(secondary.value_m)
        held_m2 = self._moved_m2(now_s - secondary.time_s)
        if not primary.current(now_s):
            # Past its data a kNN repeats its last answer, and noise blurs where the data ends.
            beyond_m = model.beyond(secondary.value_m, 2.5 * math.sqrt(secondary.noise_m2))
            doubt_m2 = max(model.residual_m2, secondary.noise_m2) + beyond_m**2
            return learned_m, doubt_m2 + self._drift_m2(now_s) + held_m2

        noise_m2 = learner.primary_noise_m2
        unfamiliar_m2 = model.beyond(secondary.value_m) ** 2 + held_m2
        weight = learned_weight(noise_m2 + moved_m2, model.conditional_variance_m2 + unfamiliar_m2)
        learned_m2 = max(model.residual_m2 - noise_m2, model.conditional_variance_m2, noise_m2 / 3)
        variance_m2 = weight**2 * (learned_m2 + unfamiliar_m2)
        variance_m2 += (1.0 - weight) ** 2 * (primary_m2 + moved_m2)
        # When the cues are further apart than usual, one is wrong, and either may be.
        gap_m = learned_m - primary_m
        usual_m2 = learned_m2 + unfamiliar_m2 + primary_m2 + moved_m2
        variance_m2 += max(weight, 1.0 - weight) ** 2 * max(gap_m**2 - 4.0 * usual_m2, 0.0)
        self.sensors_disagree = gap_m**2 > 25.0 * usual_m2
        return primary_m + weight * gap_m, variance_m2

    def _primary(self, now_s: float) -> tuple[float, float]:
        """The primary cue's last height, and that height's variance."""
        learner, line = self._learner, self._learner.line
        noise_m2 = learner.primary_noise_m2
        if learner.range_leads:
            return learner.range.value_m, noise_m2
        if not line:
            return learner.pressure.value_m - self._first_altitude_m, noise_m2 + _UNKNOWN_ORIGIN_M2
        height_m = line.height_m(learner.pressure.value_m)
        stretch_m = _SCALE_ERROR * (height_m - line.centre_height_m)
        offset_m2 = (noise_m2 + learner.range.noise_m2) / len(learner.pairs)
        doubt_m2 = max(noise_m2, line.misfit_m2) + stretch_m**2 + offset_m2
        return height_m, doubt_m2 + self._drift_m2(now_s)

    def _moved_m2(self, age_s: float) -> float:
        speed_mps = self._past[-1].speed_mps if self._past else 0.0
        return (speed_mps**2 + _SPEED_DOUBT_MPS**2) * age_s**2

    def _drift_m2(self, now_s: float) -> float:
        return _DRIFT_M2PS * min(max(now_s - self._learner.pairs.newest_s, 0.0), 1e6)

    def learning(self) -> Learning:
        """A summary for people."""
        return self._learner.learning()

    def mapping(self) -> Mapping:
        """The pairs and the learned curve."""
        return self._learner.mapping()

    def learned(self) -> dict[str, Value]:
        """Nothing: a mapping from absolute pressure holds for one flight's weather only."""
        return {}
