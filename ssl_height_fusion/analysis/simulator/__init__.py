"""A scriptable flight simulator. It shows mechanisms; only real flights show accuracy.

simulation = Simulation().take_off().hover(10).freeze("range").climb(2.0)
flight = simulation.flight()
truth = simulation.truth(flight.rows.time_s)
"""

import math
from collections.abc import Callable, Sequence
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
# From the seconds since the window opened and the readings in it, to the new readings.
Change = Callable[[Floats, Floats], Floats | float]

_COLUMNS = {
    **{name: f"{name}_m" for name in RANGE_NAMES},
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
