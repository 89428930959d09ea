"""Which surface is below now, and so how far to trust the next range reading."""

import math

import numpy as np

from ssl_height_fusion.core.adaptive.surfaces import ECHO_M, Surfaces, features

_CHANGE_PER_S = 0.05
_TILT_STEP_RAD = 0.1
_HEIGHTS_PER_E = 12
_MAX_NOISE_M = 0.6
_SURPRISE_SLACK = 2.0


class SurfaceBelief:
    """A forward pass over the surface model, one reading at a time and in plain floats."""

    def __init__(self, surfaces: Surfaces) -> None:
        self.surface = 0
        self.variance_m2 = math.nan
        self._belief = [1.0]
        self._time_s = -math.inf
        self._surprise = 1.0
        self.max_surprise = 50.0
        self.use(surfaces)

    def use(self, surfaces: Surfaces) -> None:
        """Swap in a model."""
        self._surfaces = surfaces
        self._known: dict[tuple[int, int], list[list[float]]] = {}
        if len(self._belief) != len(surfaces.shares):
            self._belief, self.surface = surfaces.shares.tolist(), int(surfaces.shares.argmax())

    def _behaviours(self, height_m: float, tilt_rad: float) -> list[list[float]]:
        height_m = min(max(height_m, 0.3), 40.0)
        key = round(_HEIGHTS_PER_E * math.log(height_m)), round(tilt_rad / _TILT_STEP_RAD)
        if key not in self._known:
            view = np.exp([key[0] / _HEIGHTS_PER_E]), np.array([key[1] * _TILT_STEP_RAD])
            self._known[key] = np.hstack(self._surfaces.behaviour(features(*view))).tolist()
        return self._known[key]

    def noise_variance_m2(self, height_m: float, tilt_rad: float) -> float:
        """The noise to expect over the likeliest surface."""
        return self._behaviours(height_m, tilt_rad)[self.surface][0] * self._factor()

    def lose(self, time_s: float, height_m: float, tilt_rad: float) -> None:
        """Take the news that no echo came."""
        self._update(time_s, [each[3] for each in self._behaviours(height_m, tilt_rad)])

    def weigh(
        self,
        time_s: float,
        height_m: float,
        tilt_rad: float,
        residual_m: float,
        known_variance_m2: float,
        noisy_ends: float,
    ) -> float:
        """The chance that this reading is a true echo; `variance_m2` is then its noise if so."""
        factor, square_m2 = self._factor(), residual_m * residual_m
        echo = math.exp(-min(abs(residual_m) / ECHO_M, 200.0)) / ECHO_M
        likelihoods = []
        true = total = precision = 1e-300
        for belief, (noise_m2, short, long, lost) in zip(
            self._belief, self._behaviours(height_m, tilt_rad), strict=True
        ):
            noise_m2 = min(noise_m2 * factor, max(noise_m2, _MAX_NOISE_M**2))
            spread_m2 = known_variance_m2 + noisy_ends * noise_m2
            gaussian = math.exp(-0.5 * square_m2 / spread_m2) / math.sqrt(math.tau * spread_m2)
            honest = (1.0 - lost) * (1.0 - short) * (1.0 - long) * gaussian
            false = (1.0 - lost) * echo * (short if residual_m < 0.0 else (1.0 - short) * long)
            likelihoods.append(honest + false)
            total += belief * (honest + false)
            honest = belief * (honest + 1e-200)
            true += honest
            precision += honest / noise_m2
        self.variance_m2 = true / precision
        self._update(time_s, likelihoods)
        self._track_surprise(square_m2, known_variance_m2, noisy_ends * self.variance_m2)
        return true / total

    def _update(self, time_s: float, likelihoods: list[float]) -> None:
        if len(likelihoods) == 1:
            return
        change = min(max(time_s - self._time_s, 1e-3) * _CHANGE_PER_S, 0.5)
        joint = [b * likelihood for b, likelihood in zip(self._belief, likelihoods, strict=True)]
        kept, spread = (1.0 - change) / sum(joint), change / len(joint)
        self._belief = [each * kept + spread for each in joint]
        self._time_s, self.surface = time_s, joint.index(max(joint))

    def _track_surprise(self, square_m2: float, known_m2: float, noise_m2: float) -> None:
        """Cover for the model until its next refit, when most readings say that it is far off."""
        if square_m2 > 4.0 * (known_m2 + noise_m2):
            self._surprise = min(self._surprise * 1.35, self.max_surprise)
        elif square_m2 < 0.04 * noise_m2:
            self._surprise = max(self._surprise**0.9 * 0.75, 0.02)
        else:
            self._surprise **= 0.9

    def _factor(self) -> float:
        surprise = self._surprise
        if surprise > _SURPRISE_SLACK:
            return (surprise / _SURPRISE_SLACK) ** 2
        return 1.0 if surprise * _SURPRISE_SLACK > 1.0 else (surprise * _SURPRISE_SLACK) ** 2
