"""A scriptable flight simulator. It shows mechanisms; only real flights show accuracy.

simulation = Simulation().take_off().hover(10).freeze("range").climb(2.0)
flight = simulation.flight()
truth = simulation.truth(flight.rows.time_s)
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.simulator.sensors import (
    Barometer,
    Imu,
    LandDetector,
    OutsideAltitude,
    RangeSensor,
    Sensor,
    Surface,
)
from ssl_height_fusion.analysis.simulator.world import Profile, World
from ssl_height_fusion.core.arrays import Floats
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
# From the seconds since the window opened and the readings in it, to the new readings.
Change = Callable[[Floats, Floats], Floats | float]
# From the truth at a sensor's sample times, to its columns.
Reader = Callable[[pd.DataFrame, np.random.Generator], dict[str, Floats]]

_RANGES = ("range", "range2", "range3", "range4")
_COLUMNS = {
    **{name: f"{name}_m" for name in _RANGES},
    "pressure": "pressure_pa",
    "accel": "accel_z_mps2",
    "tilt": "tilt_rad",
    "landed": "landed",
    "outside": "outside_altitude_m",
}


class _Fault(NamedTuple):
    column: str
    change: Change
    start_s: float
    duration_s: float
    every_s: float

    def apply(self, stamps_s: Floats, readings: Floats) -> None:
        since_s = np.round(stamps_s - self.start_s, 6)
        windows = np.floor(since_s / self.every_s + 1e-9)
        if self.every_s < math.inf:
            since_s = np.round(since_s - windows * self.every_s, 6)
        inside = np.flatnonzero((stamps_s >= self.start_s) & (since_s < round(self.duration_s, 6)))
        for window in np.split(inside, np.flatnonzero(np.diff(windows[inside])) + 1):
            if len(window):
                readings[window] = self.change(since_s[window], readings[window])


class Simulation(World):
    """A world with sensors in it. The same seed and script give the same flight.

    A fault starts at `now_s`, lasts `duration_s` (for good by default) and may recur `every_s`.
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
        super().__init__(seed, start_m)
        self.range_sensor = range_sensor or RangeSensor()
        self.barometer = barometer or Barometer()
        self.imu, self.land_detector, self.outside = imu, land_detector, outside
        self.more_ranges = tuple(more_ranges)
        self._seed = seed
        self._weather_pa = Profile()
        self._faults: list[_Fault] = []

    def weather(
        self, rise_pa: float, over_s: float = 0.0, *, duration_s: float = math.inf
    ) -> "Simulation":
        """Shift the pressure, at once or as a ramp; it shifts back after `duration_s`."""
        return self._shift(self._weather_pa, rise_pa, over_s, duration_s)

    def overwrite(
        self,
        channel: Channel,
        value: float | Change,
        duration_s: float = math.inf,
        every_s: float = math.inf,
    ) -> "Simulation":
        """Replace readings by a constant, or by `value(seconds_into_the_window, readings)`."""
        change = value if callable(value) else lambda since_s, readings: value
        self._faults.append(_Fault(_COLUMNS[channel], change, self.now_s, duration_s, every_s))
        return self

    def drop(
        self, channel: Channel, duration_s: float = math.inf, every_s: float = math.inf
    ) -> "Simulation":
        """Send nothing."""
        return self.overwrite(channel, math.nan, duration_s, every_s)

    def freeze(
        self, channel: Channel, duration_s: float = math.inf, every_s: float = math.inf
    ) -> "Simulation":
        """Repeat the window's first reading."""
        return self.overwrite(channel, lambda _, readings: readings[0], duration_s, every_s)

    def offset(
        self,
        channel: Channel,
        amount: float,
        duration_s: float = math.inf,
        every_s: float = math.inf,
    ) -> "Simulation":
        """Add to the readings."""
        return self.overwrite(channel, lambda _, readings: readings + amount, duration_s, every_s)

    def garble(
        self, channel: Channel, low: float, high: float, duration_s: float = math.inf
    ) -> "Simulation":
        """Replace readings by uniform noise."""
        seed = self._rng.integers(2**32)

        def noise(since_s: Floats, readings: Floats) -> Floats:
            return np.random.default_rng(seed).uniform(low, high, len(readings))

        return self.overwrite(channel, noise, duration_s)

    def flight(self, name: str = "simulated") -> Flight:
        """The log of everything scripted so far, with the true height as `truth_m`."""
        sensors = (self.range_sensor, *self.more_ranges)
        rangers = dict(zip(_RANGES[: len(sensors)], sensors, strict=True))
        first, *others = [(it, partial(self._ranges, f"{n}_m", it)) for n, it in rangers.items()]
        readers: list[tuple[Sensor | None, Reader]] = [
            first,
            (self.barometer, self._pressures),
            (self.imu, self._motion),
            (self.land_detector, self._landed),
            (self.outside, self._outside),
            *others,
        ]
        streams = [self._stream(at, it, read) for at, (it, read) in enumerate(readers) if it]
        rows = pd.concat(streams, axis=1, sort=True).dropna(how="all")
        rows = rows.rename_axis("time_s").reset_index()
        rows.insert(3, "truth_m", self.truth(rows.time_s).height_m)
        for channel, sensor in rangers.items():
            min_m, max_m = sensor.declared_limits_m or (sensor.min_m, sensor.max_m)
            ranged = np.where(rows[f"{channel}_m"].notna(), 1.0, math.nan)
            rows[f"{channel}_min_m"], rows[f"{channel}_max_m"] = min_m * ranged, max_m * ranged
        return Flight(name, rows, simulated=True)

    def _stream(self, index: int, sensor: Sensor, read: Reader) -> pd.DataFrame:
        stamps_s = sensor.stamps_s(self.now_s)
        truth = self.truth(stamps_s[:: sensor.repeats] - sensor.delay_s)
        # A generator for each sensor, so that changing one leaves the others' noise alone.
        measured = read(truth, np.random.default_rng([self._seed, index + 1]))
        sent = np.arange(len(stamps_s)) // sensor.repeats
        columns = {column: readings[sent] for column, readings in measured.items()}
        for fault in self._faults:
            if fault.column in columns:
                fault.apply(stamps_s, columns[fault.column])
        return pd.DataFrame(columns, index=stamps_s)

    def _ranges(
        self, column: str, sensor: RangeSensor, truth: pd.DataFrame, rng: np.random.Generator
    ) -> dict[str, Floats]:
        times_s, height_m, tilt_rad = truth[["time_s", "height_m", "tilt_rad"]].to_numpy().T
        range_m, below = np.empty(len(truth)), self._surface(times_s)
        for index, surface in enumerate(self._surfaces):
            over = below == index
            range_m[over] = sensor.measure(height_m[over], tilt_rad[over], surface, rng)
        return {column: range_m}

    def _pressures(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        needed = truth[["time_s", "altitude_m", "height_m", "motors"]]
        times_s, altitude_m, height_m, motors = needed.to_numpy().T
        weather_pa = self._weather_pa(times_s)
        return {
            "pressure_pa": self.barometer.measure(altitude_m, height_m, motors, weather_pa, rng)
        }

    def _motion(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        assert self.imu
        accel_mps2, tilt_rad, motors = truth[["accel_z_mps2", "tilt_rad", "motors"]].to_numpy().T
        accel_mps2, tilt_rad = self.imu.measure(accel_mps2, tilt_rad, motors, rng)
        return {"accel_z_mps2": accel_mps2, "tilt_rad": tilt_rad}

    def _landed(self, truth: pd.DataFrame, _: np.random.Generator) -> dict[str, Floats]:
        assert self.land_detector
        return {"landed": self.land_detector.measure(*truth[["time_s", "height_m"]].to_numpy().T)}

    def _outside(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        assert self.outside
        return {"outside_altitude_m": self.outside.measure(truth["altitude_m"].to_numpy(), rng)}
