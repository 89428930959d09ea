"""The published method: a kNN learns one cue from the other, and Eq. 2 fuses the two.

The height is the paper's. The paper gives no variance or speed, so those are ours.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.method import UNSEEN_SPEED_MPS, Method
from ssl_height_fusion.core.paper.cues import BUFFER_SIZE, Cue, Pairs
from ssl_height_fusion.core.paper.model import Line, Model, fit_line, fit_model, warm_up
from ssl_height_fusion.core.paper.theory import fusion_pays, implied_secondary, learned_weight
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Estimate, Learning, Mapping, SensorRecord, Verdict

_MIN_PAIRS = 24
_REFIT_PERIOD_S = 2.0
_CURVE_POINTS = 200
_DRIFT_M2PS = 0.01
_SCALE_ERROR = 0.1
_UNKNOWN_ORIGIN_M2 = 3.0**2
_SPEED_DOUBT_MPS = 0.3
_SPEED_BASELINE_S = 0.4
_ACCELERATION_MPS2 = 1.0
_GLITCH_M, _GLITCH_MPS, _GLITCHES_FOR_RESTART = 30.0, 30.0, 5


class PaperMethod(Method):
    """de Croon's self-supervised fusion, run causally."""

    def __init__(
        self, parameters: Parameters, ranges: list[SensorRecord], pressure: SensorRecord
    ) -> None:
        warm_up()
        self._range_leads = parameters.primary == "range"
        self._given_noise_m2 = parameters.primary_noise_m**2
        self._range_records, self._pressure_record = ranges, pressure
        self._glitches = self._last_sensor = 0
        self._first_altitude_m = math.nan
        self._past: deque[Estimate] = deque()
        self._start_learning()

    def _start_learning(self) -> None:
        self.trained = False
        self._range, self._pressure, self._pairs = Cue(), Cue(), Pairs()
        self._line: Line | None = None
        self._model: Model | None = None
        self._refit: Iterator[None] = iter(())
        self._refits, self._refit_s = 0, -math.inf

    def add_height(
        self, time_s: float, height_m: float, range_m: float, sensor: int, reach_m: float
    ) -> Verdict:
        """Take a height from a range sensor. The method rejects none, and all are one cue."""
        self._last_sensor = sensor
        self._note_innovation(self._range_records[sensor], height_m, self._range.noise_m2)
        self._range.add(time_s, height_m, self.learning_enabled)
        if self.learning_enabled or not self._line:
            self._pairs.add_height(time_s, height_m)
        self._step_refit()
        return Verdict.FUSED

    def add_no_height(
        self, time_s: float, below_m: float | None, above_m: float | None, sensor: int
    ) -> Verdict:
        """Stop using the last range, if it was this sensor's."""
        if sensor == self._last_sensor and time_s >= self._range.time_s:
            self._range.withdrawn = True
        return Verdict.TOO_CLOSE if above_m is None else Verdict.NO_ECHO

    def add_pressure_altitude(self, time_s: float, altitude_m: float) -> Verdict:
        """Take a pressure altitude, unless no vehicle could have got there."""
        last = self._pressure
        if abs(altitude_m - last.value_m) > _GLITCH_M + _GLITCH_MPS * abs(time_s - last.time_s):
            self._glitches += 1
            if self._glitches < _GLITCHES_FOR_RESTART:
                return Verdict.OUTLIER
            # The new level lasts, so it is what was learned that is wrong.
            self._start_learning()
        self._glitches = 0
        if math.isnan(self._pressure.value_m):
            self._first_altitude_m = altitude_m
        if self._line:
            height_m = self._line.height_m(altitude_m)
            self._note_innovation(self._pressure_record, height_m, self._pressure_noise_m2())
        self._pressure.add(time_s, altitude_m, self.learning_enabled)
        if self.learning_enabled or not self._line:
            self._pairs.add_altitude(time_s, altitude_m)
        self._step_refit()
        return Verdict.FUSED

    def add_acceleration(self, time_s: float, accel_z_mps2: float) -> None:
        """The method has no use for acceleration."""

    def add_landed(self, time_s: float, landed: bool) -> None:
        """The method has no use for a land detector."""

    def add_outside_altitude(self, time_s: float, altitude_m: float) -> None:
        """The method has no use for a third cue."""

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
        model = self._model
        primary, secondary = self._range, self._pressure
        if not self._range_leads:
            primary, secondary = secondary, primary
        primary_m, primary_m2 = self._primary(now_s)
        self.sensors_disagree = False
        if primary.current(now_s):
            moved_m2 = self._moved_m2(now_s - primary.time_s)
        elif self._range_leads and self._pairs and secondary.current(now_s):
            risen_m = secondary.value_m - self._pairs.altitudes_m[-1]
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

        noise_m2 = self._primary_noise_m2()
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
        line = self._line
        noise_m2 = self._primary_noise_m2()
        if self._range_leads:
            return self._range.value_m, noise_m2
        if not line:
            return self._pressure.value_m - self._first_altitude_m, noise_m2 + _UNKNOWN_ORIGIN_M2
        height_m = line.height_m(self._pressure.value_m)
        stretch_m = _SCALE_ERROR * (height_m - line.centre_height_m)
        offset_m2 = (noise_m2 + self._range.noise_m2) / len(self._pairs)
        doubt_m2 = max(noise_m2, line.misfit_m2) + stretch_m**2 + offset_m2
        return height_m, doubt_m2 + self._drift_m2(now_s)

    def _moved_m2(self, age_s: float) -> float:
        speed_mps = self._past[-1].speed_mps if self._past else 0.0
        return (speed_mps**2 + _SPEED_DOUBT_MPS**2) * age_s**2

    def _drift_m2(self, now_s: float) -> float:
        return _DRIFT_M2PS * min(max(now_s - self._pairs.newest_s, 0.0), 1e6)

    def _pressure_noise_m2(self) -> float:
        """The variance of one pressure reading, as a height."""
        scale = self._line.scale if self._line else 1.0
        return scale**2 * self._pressure.noise_m2

    def _primary_noise_m2(self) -> float:
        """The paper's G."""
        estimated_m2 = self._range.noise_m2 if self._range_leads else self._pressure_noise_m2()
        return self._given_noise_m2 or estimated_m2

    def _step_refit(self) -> None:
        """Do one slice of the refit under way, or start one when it is due."""
        pairs, count = self._pairs, len(self._pairs)
        if count >= _MIN_PAIRS:
            idle = next(self._refit, True)
            if idle and pairs.newest_s >= self._refit_s + _REFIT_PERIOD_S:
                self._refit, self._refit_s = self._fit(), pairs.newest_s
        elif count:
            self._line = Line(1.0, sum(pairs.altitudes_m) / count, sum(pairs.heights_m) / count)

    def _fit(self) -> Iterator[None]:
        altitudes_m, heights_m = np.array(self._pairs.altitudes_m), np.array(self._pairs.heights_m)
        line = fit_line(altitudes_m, heights_m, self._range.noise_m2)
        yield
        if self._range_leads:
            model = yield from fit_model(altitudes_m, heights_m)
        else:
            rise_m = line.scale * (altitudes_m - line.centre_altitude_m)
            model = yield from fit_model(heights_m, line.centre_height_m + rise_m)
        self._line, self._model = line, model
        self.trained = True
        self._refits += 1

    def _variances_m2(self) -> tuple[float, float, float]:
        """The paper's T, G and F."""
        noise_m2 = self._primary_noise_m2()
        if not self._model:
            return math.nan, noise_m2, math.nan
        target_m2 = max(self._model.primary_spread_m2 - noise_m2, 0.0)
        # Three neighbours add noise of their own, so count only the variance that they explain.
        return target_m2, noise_m2, implied_secondary(target_m2, self._model.explained_m2)

    def learning(self) -> Learning:
        """A summary for people."""
        range_m2 = self._primary_noise_m2() if self._range_leads else self._range.noise_m2
        pressure_m2 = self._pressure_noise_m2() if self._range_leads else self._primary_noise_m2()
        return Learning(
            refits=self._refits,
            buffer_fill=len(self._pairs) / BUFFER_SIZE,
            range_noise_m=math.sqrt(range_m2),
            pressure_noise_m=math.sqrt(pressure_m2),
            pressure_scale=self._line.scale if self._line and self._model else math.nan,
            fusion_pays=fusion_pays(*self._variances_m2()) if self._model else None,
            surface=0,
            ceiling_m=math.nan,
        )

    def mapping(self) -> Mapping:
        """The pairs and the learned curve; with pressure as primary it runs from height."""
        altitudes_m: list[float] = []
        heights_m: list[float] = []
        if (model := self._model) and (line := self._line):
            inputs = np.linspace(model.lowest, model.highest, _CURVE_POINTS).tolist()
            outputs_m = [model.predict(value) for value in inputs]
            if self._range_leads:
                altitudes_m, heights_m = inputs, outputs_m
            else:
                altitudes_m = [(out_m - line.height_m(0.0)) / line.scale for out_m in outputs_m]
                heights_m = inputs
        pairs = list(self._pairs.altitudes_m), list(self._pairs.heights_m)
        return Mapping(*pairs, altitudes_m, heights_m, *self._variances_m2())

    def learned(self) -> dict[str, Value]:
        """Nothing: a mapping from absolute pressure holds for one flight's weather only."""
        return {}
