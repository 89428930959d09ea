"""A scriptable flight simulator. It shows mechanisms; only real flights show accuracy.

simulation = Simulation().take_off().hover(10).freeze("range").climb(2.0)
flight = simulation.flight()
truth = simulation.truth(flight.rows.time_s)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssl_height_fusion.analysis.simulator.sensors import (
    Barometer,
    Imu,
    LandDetector,
    OutsideAltitude,
    RangeSensor,
    Sensor,
    Surface,
)
from ssl_height_fusion.analysis.simulator.timeline import Change, Fault, Profile
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.flight import Flight

__all__ = [
    "Barometer",
    "Imu",
    "LandDetector",
    "OutsideAltitude",
    "RangeSensor",
    "Simulation",
    "Surface",
]

Channel = Literal[
    "range", "range2", "range3", "range4", "pressure", "accel", "tilt", "landed", "outside"
]

_COLUMNS = {
    **{name: f"{name}_m" for name in RANGE_NAMES},
    "pressure": "pressure_pa",
    "accel": "accel_z_mps2",
    "tilt": "tilt_rad",
    "landed": "landed",
    "outside": "outside_altitude_m",
}
_SPOOL_S = 0.3  # for the motors to start or stop
_MIN_RAMP_S = 0.5  # even a slow climb eases in
_ACCELERATION_MPS2 = 2.0  # a gentle multicopter
_WANDER_PERIODS_S = (3.0, 12.0)  # of a height hold in light air
_DIFFERENCE_S = 1e-3  # the step that speed and acceleration are differenced over


class Simulation:
    """A world with sensors in it. The same seed and script give the same flight.

    Legs (wait, climb, hover, land) move the clock `now_s` on; the rest happen at `now_s`.
    A fault lasts `duration_s` (for good by default) and may recur `every_s`.
    `more_ranges` are the channels "range2" to "range4".
    """

    def __init__(
        self,
        range_sensor: RangeSensor | None = None,
        barometer: Barometer | None = None,
        imu: Imu | None = None,
        *,
        seed: int = 0,
        start_m: float = 0.0,
        more_ranges: Sequence[RangeSensor] = (),
        land_detector: LandDetector | None = None,
        outside: OutsideAltitude | None = None,
    ) -> None:
        self.now_s = 0.0
        self.range_sensor = range_sensor or RangeSensor()
        self.barometer = barometer or Barometer()
        self.imu, self.land_detector, self.outside = imu, land_detector, outside
        self.more_ranges = tuple(more_ranges)
        self._seed, self._rng = seed, np.random.default_rng(seed)
        self._altitude_m, self._motors = Profile(start_m), Profile(float(start_m > 0.0))
        self._terrain_m, self._tilt_rad, self._weather_pa = Profile(), Profile(), Profile()
        self._surface, self._surfaces = Profile(), [Surface()]
        self._faults: list[Fault] = []

    def wait(self, duration_s: float) -> Simulation:
        """Stay put; on the ground the motors stop."""
        self._run_motors(self._altitude_m.final > self._terrain_m.final + 1e-9)
        return self._advance(duration_s)

    def climb(self, rise_m: float, speed_mps: float = 0.5) -> Simulation:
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

    def climb_to(self, altitude_m: float, speed_mps: float = 0.5) -> Simulation:
        """Climb or descend to an altitude above the first surface."""
        return self.climb(altitude_m - self._altitude_m.final, speed_mps)

    def take_off(self, height_m: float = 1.5, speed_mps: float = 0.5) -> Simulation:
        """Stand for 2 s, then climb."""
        return self.wait(2.0).climb(height_m, speed_mps)

    def hover(self, duration_s: float, wander_m: float = 0.0) -> Simulation:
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

    def land(self, speed_mps: float = 0.3) -> Simulation:
        """Descend to the surface below."""
        return self.climb_to(self._terrain_m.final, speed_mps)

    def terrain(
        self, rise_m: float, over_s: float = 0.0, *, duration_s: float = math.inf
    ) -> Simulation:
        """Raise the ground, at once or as a ramp; it falls back after `duration_s`."""
        return self._shift(self._terrain_m, rise_m, over_s, duration_s)

    def tilt(
        self, tilt_rad: float, over_s: float = 0.5, *, duration_s: float = math.inf
    ) -> Simulation:
        """Lean to this angle; the vehicle leans back after `duration_s`."""
        return self._shift(self._tilt_rad, tilt_rad - self._tilt_rad.final, over_s, duration_s)

    def surface(self, surface: Surface) -> Simulation:
        """Fly over this surface from now on."""
        if surface not in self._surfaces:
            self._surfaces.append(surface)
        self._surface.ramp(self.now_s, 0.0, self._surfaces.index(surface) - self._surface.final)
        return self

    def weather(
        self, rise_pa: float, over_s: float = 0.0, *, duration_s: float = math.inf
    ) -> Simulation:
        """Shift the pressure, at once or as a ramp; it shifts back after `duration_s`."""
        return self._shift(self._weather_pa, rise_pa, over_s, duration_s)

    def overwrite(
        self,
        channel: Channel,
        value: float | Change,
        duration_s: float = math.inf,
        every_s: float = math.inf,
    ) -> Simulation:
        """Replace readings by a constant, or by `value(seconds_into_the_window, readings)`."""
        change = value if callable(value) else lambda since_s, readings: value
        self._faults.append(Fault(_COLUMNS[channel], change, self.now_s, duration_s, every_s))
        return self

    def drop(
        self, channel: Channel, duration_s: float = math.inf, every_s: float = math.inf
    ) -> Simulation:
        """Send nothing."""
        return self.overwrite(channel, math.nan, duration_s, every_s)

    def freeze(
        self, channel: Channel, duration_s: float = math.inf, every_s: float = math.inf
    ) -> Simulation:
        """Repeat the window's first reading."""
        return self.overwrite(channel, lambda _, readings: readings[0], duration_s, every_s)

    def offset(
        self,
        channel: Channel,
        amount: float,
        duration_s: float = math.inf,
        every_s: float = math.inf,
    ) -> Simulation:
        """Add to the readings."""
        return self.overwrite(channel, lambda _, readings: readings + amount, duration_s, every_s)

    def garble(
        self, channel: Channel, low: float, high: float, duration_s: float = math.inf
    ) -> Simulation:
        """Replace readings by uniform noise."""
        seed = self._rng.integers(2**32)

        def noise(since_s: Floats, readings: Floats) -> Floats:
            return np.random.default_rng(seed).uniform(low, high, len(readings))

        return self.overwrite(channel, noise, duration_s)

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

    def flight(self, name: str = "simulated") -> Flight:
        """The log of everything scripted so far, with the true height as `truth_m`."""
        sensors = (self.range_sensor, *self.more_ranges)
        rangers = dict(zip(RANGE_NAMES[: len(sensors)], sensors, strict=True))
        others = self.barometer, self.imu, self.land_detector, self.outside
        first, *more = rangers.items()
        channels = [first, *(("", it) for it in others), *more]
        streams = [self._stream(at, name, it) for at, (name, it) in enumerate(channels) if it]
        rows = pd.concat(streams, axis=1, sort=True).dropna(how="all")
        rows = rows.rename_axis("time_s").reset_index()
        rows.insert(3, "truth_m", self.truth(rows.time_s).height_m)
        for channel, sensor in rangers.items():
            min_m, max_m = sensor.declared_limits_m or (sensor.min_m, sensor.max_m)
            ranged = np.where(rows[f"{channel}_m"].notna(), 1.0, math.nan)
            rows[f"{channel}_min_m"], rows[f"{channel}_max_m"] = min_m * ranged, max_m * ranged
        return Flight(name, rows, simulated=True)

    def _stream(self, index: int, range_name: str, sensor: Sensor) -> pd.DataFrame:
        stamps_s = sensor.stamps_s(self.now_s)
        truth = self.truth(times_s := stamps_s[:: sensor.repeats] - sensor.delay_s)
        truth["surface_number"] = numbers = self._surface(times_s).astype(int)
        truth["ground"] = np.array(self._surfaces)[numbers]
        truth["weather_pa"] = self._weather_pa(times_s)
        # A generator for each sensor, so that changing one leaves the others' noise alone.
        measured = sensor.measure(truth, np.random.default_rng([self._seed, index + 1]))
        sent = np.arange(len(stamps_s)) // sensor.repeats
        columns = {name.replace("range", range_name): it[sent] for name, it in measured.items()}
        for fault in self._faults:
            if fault.column in columns:
                fault.apply(stamps_s, columns[fault.column])
        return pd.DataFrame(columns, index=stamps_s)

    def _shift(
        self, profile: Profile, amount: float, over_s: float, duration_s: float
    ) -> Simulation:
        profile.ramp(self.now_s, over_s, amount)
        if duration_s < math.inf:
            profile.ramp(self.now_s + duration_s, over_s, -amount)
        return self

    def _run_motors(self, running: bool) -> None:
        if running != self._motors.final:
            self._motors.ramp(self.now_s, _SPOOL_S, running - self._motors.final)

    def _advance(self, duration_s: float) -> Simulation:
        if not 0.0 <= duration_s < math.inf:
            raise ValueError(f"a leg can't last {duration_s} s")
        self.now_s = round(self.now_s + duration_s, 6)
        return self
