"""Which surface is below now, and so how far to trust the next range reading."""

import math
from bisect import bisect

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.surface_chain import CHANGES_PER_S
from ssl_height_fusion.core.adaptive.surfaces import ECHO_M, KNOTS_M, Surfaces, features

_TILT_STEP_RAD = 0.1
_HEIGHTS_M = np.geomspace(KNOTS_M[0], KNOTS_M[-1], 64)
_EDGES_M = np.sqrt(_HEIGHTS_M[1:] * _HEIGHTS_M[:-1]).tolist()
_MAX_NOISE_M2 = 0.6**2
_SURPRISE_SLACK, _MAX_SURPRISE, _MAX_FITTED_SURPRISE = 2.0, 50.0, 2.5
_ROOT_TAU = math.sqrt(math.tau)

# Over one surface: the noise variance, then the chances of a true, a short, a long and no echo.
Chances = list[float]


class SurfaceBelief:
    """A forward pass over the surface model, one reading at a time and in plain floats."""

    def __init__(self, surfaces: Surfaces) -> None:
        self.surfaces = surfaces
        self.variance_m2 = math.nan
        self._belief = surfaces.shares.tolist()
        self._tables: dict[int, list[list[Chances]]] = {}
        self._log_margins = np.zeros(len(KNOTS_M))
        self._time_s = -math.inf
        self._surprise = self._factor = 1.0
        self.fitted = False

    @property
    def surface(self) -> int:
        """The likeliest surface."""
        return int(self._belief.index(max(self._belief)))

    @property
    def surprised(self) -> bool:
        """Whether recent readings are much noisier than any known surface would make them."""
        return self._surprise > _SURPRISE_SLACK

    def use(self, surfaces: Surfaces, log_margins: Floats) -> None:
        """Swap in a model, with the log of a factor on its noise variance at each knot."""
        self.surfaces, self._log_margins, self._tables = surfaces, log_margins, {}
        if len(self._belief) != len(surfaces.shares):
            self._belief = surfaces.shares.tolist()

    def _chances(self, height_m: float, tilt_rad: float) -> list[Chances]:
        tilt = int(tilt_rad / _TILT_STEP_RAD + 0.5)
        if tilt not in self._tables:
            viewpoints = features(_HEIGHTS_M, np.full_like(_HEIGHTS_M, tilt * _TILT_STEP_RAD))
            noise_m2, short, long, lost = self.surfaces.behaviour(viewpoints)
            noise_m2 = noise_m2 * np.exp(viewpoints[:, :-1] @ self._log_margins)
            heard, rest = 1.0 - lost, (1.0 - lost) * (1.0 - short)
            table = np.array([noise_m2, rest * (1.0 - long), heard * short, rest * long, lost])
            self._tables[tilt] = table.T.tolist()
        return self._tables[tilt][bisect(_EDGES_M, height_m)]

    def noise_variance_m2(self, height_m: float, tilt_rad: float) -> float:
        """The noise to expect over the likeliest surface."""
        return min(self._chances(height_m, tilt_rad)[self.surface][0] * self._factor, _MAX_NOISE_M2)

    def lose(self, time_s: float, height_m: float, tilt_rad: float) -> None:
        """Take the news that no echo came."""
        chances = self._chances(height_m, tilt_rad)
        joint = [belief * each[4] for belief, each in zip(self._belief, chances, strict=True)]
        self._update(time_s, joint)

    def weigh(self, time_s: float, reading: tuple[float, ...]) -> float:
        """The chance that a reading is a true echo; `variance_m2` is then its noise if so."""
        height_m, tilt_rad, residual_m, known_m2, noisy_ends, _ = reading
        square_m2 = residual_m * residual_m
        echo = math.exp(-abs(residual_m) / ECHO_M) / ECHO_M + 1e-100
        joint = []
        true = precision = 0.0
        beliefs = iter(self._belief)
        for noise_m2, honest, short, long, _ in self._chances(height_m, tilt_rad):
            noise_m2 *= self._factor
            if noise_m2 > _MAX_NOISE_M2:
                noise_m2 = _MAX_NOISE_M2
            spread_m2 = known_m2 + noisy_ends * noise_m2
            belief = next(beliefs)
            honest *= math.exp(-0.5 * square_m2 / spread_m2) / (_ROOT_TAU * math.sqrt(spread_m2))
            honest = belief * (honest + 1e-200)
            joint.append(honest + belief * echo * (short if residual_m < 0.0 else long))
            true += honest
            precision += honest / noise_m2
        self.variance_m2 = true / precision
        if noisy_ends == 1.0 and square_m2 < 4.0 * _MAX_NOISE_M2:
            self._track_surprise(square_m2, known_m2)
        return true / (self._update(time_s, joint) if len(joint) > 1 else joint[0])

    def _update(self, time_s: float, joint: list[float]) -> float:
        change = 1.0 - math.exp(-CHANGES_PER_S * (abs(time_s - self._time_s) + 1e-3))
        total, spread = sum(joint), change / len(joint)
        kept = (1.0 - change) / total
        self._belief, self._time_s = [each * kept + spread for each in joint], time_s
        return total

    def _track_surprise(self, square_m2: float, known_m2: float) -> None:
        """Cover for the model until its next refit, when most readings say that it is far off."""
        if square_m2 > 4.0 * (known_m2 + self.variance_m2):
            surprise = min(
                self._surprise * 1.35, _MAX_FITTED_SURPRISE if self.fitted else _MAX_SURPRISE
            )
        else:
            surprise = self._surprise**0.9 * (0.75 if square_m2 < 0.04 * self.variance_m2 else 1.0)
        self._surprise = surprise
        if surprise > _SURPRISE_SLACK:
            self._factor = (surprise / _SURPRISE_SLACK) ** 2
        else:
            self._factor = (
                1.0 if surprise * _SURPRISE_SLACK > 1.0 else (surprise * _SURPRISE_SLACK) ** 2
            )
