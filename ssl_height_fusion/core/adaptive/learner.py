"""The self-supervised half: gathers pairs, and refits in slices too short to stall the node."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from ssl_height_fusion.core.adaptive.correction import NO_CORRECTION, Strides, fit_correction
from ssl_height_fusion.core.adaptive.dynamics import LOG_SPREAD, Noise
from ssl_height_fusion.core.adaptive.moments import GROUNDED, Moments, Pair
from ssl_height_fusion.core.adaptive.noise_fit import fit_noise
from ssl_height_fusion.core.adaptive.scale_fit import Scale, fit_scale
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.adaptive.surfaces import Surfaces
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.parameters import Parameters

RECENT_PAIRS = 600
_WARM_SPREAD = 0.5
_MIN_PERIOD_S, _MAX_PERIOD_S = 1.0, 8.0
_MAX_WAITING = 100
_STRIDES_PER_REFIT = 6
_TRAINED_REFITS = 5


class Learner:
    """Holds the newest model. `step` says when part of it has changed."""

    def __init__(self, parameters: Parameters) -> None:
        given = np.array(parameters.model_noise) > 0.0
        self._prior = Noise(*np.where(given, parameters.model_noise, Noise()).tolist())
        self._log_spread = np.where(given, _WARM_SPREAD, 1.0) * LOG_SPREAD
        self._prior_scale = parameters.model_pressure_scale
        self.noise, self.scale = self._prior, Scale(self._prior_scale)
        self.correction = NO_CORRECTION
        start = Surfaces.from_values(parameters.model_surfaces)
        self.surface_learner = SurfaceLearner(start, parameters.surface_model)
        self.strides = Strides()
        self.recent_heights_m: deque[float] = deque(maxlen=RECENT_PAIRS)
        self.recent_pressures_m: deque[float] = deque(maxlen=RECENT_PAIRS)
        self.refits = 0
        self.job: Iterator[None] | None = None
        self._moments = Moments()
        self._airborne_s = 0.0
        self._airborne_noise: Noise | None = None
        self._due_s = -math.inf
        self._last_s = math.nan

    @property
    def trained(self) -> bool:
        """Whether the model has moved on from its prior."""
        return self.refits >= _TRAINED_REFITS

    def add_mapped(
        self, time_s: float, height_m: float, variance_m2: float, pressure_m: float, drift_m: float
    ) -> None:
        """Take a moment at which the range held the height, for the mapping."""
        self.recent_heights_m.append(height_m)
        self.recent_pressures_m.append(pressure_m - drift_m)
        self.strides.add(time_s, height_m, variance_m2, pressure_m, drift_m)

    def add(self, pair: Pair) -> None:
        """Take a pair, and start a refit if one is due."""
        waiting, time_s, airborne = self._moments.waiting, pair[0], not pair[GROUNDED]
        gap_s, self._last_s = time_s - self._last_s, time_s
        if not 0.0 < gap_s < 3.0:
            self._moments.interrupt(time_s)
        elif airborne:
            self._airborne_s += gap_s
        waiting.append(pair)
        if pair[1] != pair[1] or pair[2] != pair[2]:
            self.strides.interrupt()
        if self.job:
            return
        if self.surface_learner.due and len(waiting) < _MAX_WAITING:
            self.job = self.surface_learner.refit()
        elif time_s >= self._due_s and len(waiting) > 1:
            period_s = min(max(self._airborne_s / 30.0, _MIN_PERIOD_S), _MAX_PERIOD_S)
            self._due_s = time_s + period_s
            self.job = self._refit(airborne)

    def step(self) -> bool:
        """Do one slice of the refit under way; true if that was the last."""
        assert self.job
        for _ in self.job:
            return False
        self.job = None
        return True

    def _refit(self, airborne: bool) -> Iterator[None]:
        moments = self._moments
        moments.digest()
        yield
        scale = fit_scale(moments.lasting, self.noise, self._prior_scale)
        noise = fit_noise(moments.recent, scale.value, self.noise, self._prior, self._log_spread)
        if self.strides.unseen >= _STRIDES_PER_REFIT:
            yield
            self.strides.unseen = 0
            self.correction = fit_correction(self.strides.all(), scale.value)
        self.scale, self.noise = scale, noise
        self.refits += 1
        if airborne:
            self._airborne_noise = noise

    def learned(self) -> dict[str, Value]:
        """The model as parameters, from the last refit in the air."""
        if not self._airborne_noise:
            return {}
        # Roughness belongs to that day's ground, and too little range noise is the costly mistake.
        noise = self._airborne_noise._replace(range_ratio=0.0, roughness_m=0.0)
        return {
            "model_noise": tuple(float(f"{sigma:.4g}") for sigma in noise),
            "model_pressure_scale": round(self.scale.value, 4),
            "model_surfaces": self.surface_learner.surfaces.cautious().values(),
        }
