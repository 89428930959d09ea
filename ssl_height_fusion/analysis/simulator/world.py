"""The simulated truth: a scripted path over scripted ground."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssl_height_fusion.analysis.simulator.sensors import Surface
from ssl_height_fusion.core.arrays import Floats

Script = TypeVar("Script", bound="World")

_SPOOL_S = 0.3  # for the motors to start or stop
_MIN_RAMP_S = 0.5  # even a slow climb eases in
_ACCELERATION_MPS2 = 2.0  # a gentle multicopter
_WANDER_PERIODS_S = (3.0, 12.0)  # of a height hold in light air
_DIFFERENCE_S = 1e-3  # the step that speed and acceleration are differenced over


class Profile:
    """A quantity over time, as a sum of changes that each leave a lasting amount behind."""

    def __init__(self, initial: float = 0.0) -> None:
        self._initial = self.final = initial
        self._changes: list[tuple[float, float, float, Callable[[Floats], Floats]]] = []

    def add(
        self, start_s: float, over_s: float, amount: float, shape: Callable[[Floats], Floats]
    ) -> None:
        """Add a change whose course is `shape` of the time since its start."""
        self._changes.append((round(start_s, 6), round(start_s + over_s, 6), amount, shape))
        self.final += amount

    def ramp(self, start_s: float, over_s: float, amount: float) -> None:
        """Add a straight ramp, or a step if it takes no time."""
        self.add(start_s, over_s, amount, lambda since_s: amount * since_s / over_s)

    def __call__(self, times_s: Floats) -> Floats:
        """The values at these times, which must be sorted."""
        passing, lasting = np.zeros(len(times_s)), np.zeros(len(times_s) + 1)
        for start_s, end_s, amount, shape in self._changes:
            first, last = np.searchsorted(times_s, (start_s, end_s))
            passing[first:last] += shape(times_s[first:last] - start_s)
            lasting[last] += amount
        return self._initial + passing + np.cumsum(lasting)[:-1]


class World:
    """Legs (wait, climb, hover, land) move the clock `now_s` on; the rest happen at `now_s`."""

    def __init__(self, seed: int = 0, start_m: float = 0.0) -> None:
        self.now_s = 0.0
        self._rng = np.random.default_rng(seed)
        self._altitude_m, self._motors = Profile(start_m), Profile(float(start_m > 0.0))
        self._terrain_m, self._tilt_rad, self._surface = Profile(), Profile(), Profile()
        self._surfaces = [Surface()]

    def wait(self: Script, duration_s: float) -> Script:
        """Stay put; on the ground the motors stop."""
        self._run_motors(self._altitude_m.final > self._terrain_m.final + 1e-9)
        return self._advance(duration_s)

    def climb(self: Script, rise_m: float, speed_mps: float = 0.5) -> Script:
        """Climb, or descend if negative, easing from rest to the speed and back."""
        ramp_s = max(_MIN_RAMP_S, speed_mps / _ACCELERATION_MPS2)
        cruise_s = abs(rise_m) / speed_mps

        def travel_s(since_s: Floats) -> Floats:
            eased = np.clip(since_s / ramp_s, 0.0, 1.0)  # the integral of a smoothstep
            return ramp_s * (eased**3 - eased**4 / 2.0) + np.maximum(since_s - ramp_s, 0.0)

        def path_m(since_s: Floats) -> Floats:
            velocity_mps = math.copysign(speed_mps, rise_m)
            return velocity_mps * (travel_s(since_s) - travel_s(since_s - cruise_s))

        self._run_motors(True)
        self._altitude_m.add(self.now_s, cruise_s + ramp_s, rise_m, path_m)
        return self._advance(cruise_s + ramp_s)

    def climb_to(self: Script, altitude_m: float, speed_mps: float = 0.5) -> Script:
        """Climb or descend to an altitude above the first surface."""
        return self.climb(altitude_m - self._altitude_m.final, speed_mps)

    def take_off(self: Script, height_m: float = 1.5, speed_mps: float = 0.5) -> Script:
        """Stand for 2 s, then climb."""
        return self.wait(2.0).climb(height_m, speed_mps)

    def hover(self: Script, duration_s: float, wander_m: float = 0.0) -> Script:
        """Hold the altitude with the motors on, wandering by about `wander_m` (one sigma)."""
        rates = 2.0 * np.pi / self._rng.uniform(*_WANDER_PERIODS_S, 4)
        phases = self._rng.uniform(0.0, 2.0 * np.pi, 4)

        def path_m(since_s: Floats) -> Floats:
            edge = np.minimum(since_s, duration_s - since_s) / min(2.0, duration_s / 2.0)
            fade = np.sin(np.pi / 2.0 * np.minimum(edge, 1.0)) ** 2
            waves: Floats = np.sin(np.outer(since_s, rates) + phases).sum(axis=1)
            return np.asarray(wander_m / math.sqrt(2.0) * fade * waves)

        self._run_motors(True)
        if wander_m and duration_s:
            self._altitude_m.add(self.now_s, duration_s, 0.0, path_m)
        return self._advance(duration_s)

    def land(self: Script, speed_mps: float = 0.3) -> Script:
        """Descend to the surface below."""
        return self.climb_to(self._terrain_m.final, speed_mps)

    def terrain(
        self: Script, rise_m: float, over_s: float = 0.0, *, duration_s: float = math.inf
    ) -> Script:
        """Raise the ground, at once or as a ramp; it falls back after `duration_s`."""
        return self._shift(self._terrain_m, rise_m, over_s, duration_s)

    def tilt(
        self: Script, tilt_rad: float, over_s: float = 0.5, *, duration_s: float = math.inf
    ) -> Script:
        """Lean to this angle; the vehicle leans back after `duration_s`."""
        return self._shift(self._tilt_rad, tilt_rad - self._tilt_rad.final, over_s, duration_s)

    def surface(self: Script, surface: Surface) -> Script:
        """Fly over this surface from now on."""
        if surface not in self._surfaces:
            self._surfaces.append(surface)
        self._surface.ramp(self.now_s, 0.0, self._surfaces.index(surface) - self._surface.final)
        return self

    def truth(self, times_s: ArrayLike) -> pd.DataFrame:
        """The true state at any times, one row each."""
        times_s = np.atleast_1d(np.asarray(times_s, dtype=float))
        unique_s, rows = np.unique(times_s, return_inverse=True)
        before_m, altitude_m, after_m = (
            self._altitude_m(unique_s + step_s) for step_s in (-_DIFFERENCE_S, 0.0, _DIFFERENCE_S)
        )
        height_m = altitude_m - self._terrain_m(unique_s)
        if (height_m < -1e-6).any():
            raise ValueError(f"the path is underground at {unique_s[height_m.argmin()]:.2f} s")
        names = np.array([surface.name for surface in self._surfaces], dtype=object)
        columns = {
            "time_s": unique_s,
            "height_m": np.maximum(height_m, 0.0),
            "altitude_m": altitude_m,
            "speed_mps": (after_m - before_m) / (2.0 * _DIFFERENCE_S),
            "accel_z_mps2": (after_m - 2.0 * altitude_m + before_m) / _DIFFERENCE_S**2,
            "tilt_rad": np.abs(self._tilt_rad(unique_s)),
            "motors": self._motors(unique_s),
            "surface": names[self._surface(unique_s).astype(int)],
        }
        return pd.DataFrame({name: values[rows] for name, values in columns.items()})

    def _shift(
        self: Script, profile: Profile, amount: float, over_s: float, duration_s: float
    ) -> Script:
        profile.ramp(self.now_s, over_s, amount)
        if duration_s < math.inf:
            profile.ramp(self.now_s + duration_s, over_s, -amount)
        return self

    def _run_motors(self, running: bool) -> None:
        if running != self._motors.final:
            self._motors.ramp(self.now_s, _SPOOL_S, running - self._motors.final)

    def _advance(self: Script, duration_s: float) -> Script:
        if not 0.0 <= duration_s < math.inf:
            raise ValueError(f"a leg can't last {duration_s} s")
        self.now_s = round(self.now_s + duration_s, 6)
        return self
