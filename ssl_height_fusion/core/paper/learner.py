"""The published method's self-supervised half: the buffer, the refits and what they found."""

import math
from collections.abc import Iterator

import numpy as np

from ssl_height_fusion.core.paper.cues import BUFFER_SIZE, Cue, Pairs
from ssl_height_fusion.core.paper.model import Line, Model, fit_line, fit_model, warm_up
from ssl_height_fusion.core.paper.theory import fusion_pays, implied_secondary_variance
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Learning, Mapping

_MIN_PAIRS = 24
_REFIT_PERIOD_S = 2.0
_CURVE_POINTS = 200


class Learner:
    """Teaches the secondary cue to predict the primary one."""

    def __init__(self, parameters: Parameters) -> None:
        warm_up()
        self.range_leads = parameters.primary == "range"
        self.range, self.pressure, self.pairs = Cue(), Cue(), Pairs()
        self.line: Line | None = None
        self.model: Model | None = None
        self._given_noise_m2 = parameters.primary_noise_m**2
        self._refits = 0
        self._refit: Iterator[None] = iter(())
        self._refit_s = -math.inf

    @property
    def scale(self) -> float:
        """Metres of height per metre of pressure altitude."""
        return self.line.scale if self.line else 1.0

    @property
    def pressure_noise_m2(self) -> float:
        """The variance of one pressure reading, as a height."""
        return self.scale**2 * self.pressure.noise_m2

    @property
    def primary_noise_m2(self) -> float:
        """The paper's G."""
        estimated_m2 = self.range.noise_m2 if self.range_leads else self.pressure_noise_m2
        return self._given_noise_m2 or estimated_m2

    def step(self) -> None:
        """Do one slice of the refit under way, or start one when it is due."""
        pairs, count = self.pairs, len(self.pairs)
        if count >= _MIN_PAIRS:
            idle = next(self._refit, True)
            if idle and pairs.newest_s >= self._refit_s + _REFIT_PERIOD_S:
                self._refit, self._refit_s = self._fit(), pairs.newest_s
        elif count:
            self.line = Line(1.0, sum(pairs.altitudes_m) / count, sum(pairs.heights_m) / count)

    def _fit(self) -> Iterator[None]:
        altitudes_m, heights_m = np.array(self.pairs.altitudes_m), np.array(self.pairs.heights_m)
        line = fit_line(altitudes_m, heights_m, self.range.noise_m2)
        yield
        if self.range_leads:
            model = yield from fit_model(altitudes_m, heights_m)
        else:
            rise_m = line.scale * (altitudes_m - line.centre_altitude_m)
            model = yield from fit_model(heights_m, line.centre_height_m + rise_m)
        self.line, self.model = line, model
        self._refits += 1

    def _variances_m2(self) -> tuple[float, float, float]:
        """The paper's T, G and F."""
        noise_m2 = self.primary_noise_m2
        if not self.model:
            return math.nan, noise_m2, math.nan
        target_m2 = max(self.model.primary_spread_m2 - noise_m2, 0.0)
        # Three neighbours add noise of their own, so count only the variance that they explain.
        return target_m2, noise_m2, implied_secondary_variance(target_m2, self.model.explained_m2)

    def learning(self) -> Learning:
        """A summary for people."""
        range_m2 = self.primary_noise_m2 if self.range_leads else self.range.noise_m2
        pressure_m2 = self.pressure_noise_m2 if self.range_leads else self.primary_noise_m2
        return Learning(
            refits=self._refits,
            buffer_fill=len(self.pairs) / BUFFER_SIZE,
            range_noise_m=math.sqrt(range_m2),
            pressure_noise_m=math.sqrt(pressure_m2),
            pressure_scale=self.scale if self.model else math.nan,
            fusion_pays=fusion_pays(*self._variances_m2()) if self.model else None,
            surface=0,
            ceiling_m=math.nan,
        )

    def mapping(self) -> Mapping:
        """The pairs and the learned curve; with pressure as primary it runs from height."""
        altitudes_m: list[float] = []
        heights_m: list[float] = []
        if (model := self.model) and (line := self.line):
            inputs = np.linspace(model.lowest, model.highest, _CURVE_POINTS).tolist()
            outputs_m = [model.predict(value) for value in inputs]
            if self.range_leads:
                altitudes_m, heights_m = inputs, outputs_m
            else:
                altitudes_m = [(out_m - line.height_m(0.0)) / line.scale for out_m in outputs_m]
                heights_m = inputs
        pairs = list(self.pairs.altitudes_m), list(self.pairs.heights_m)
        return Mapping(*pairs, altitudes_m, heights_m, *self._variances_m2())
