"""Simulated sensors: what each one reads, given the truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
# A constant, or a function of height (m) and tilt (rad).
Curve = float | Callable[[Floats, Floats], Floats]

_SCALE_HEIGHT_M = 8434.5


@dataclass(frozen=True)
class Surface:
    """How a range sensor fares over one kind of ground. Echoes and dropouts are probabilities."""

    name: str = "floor"
    noise_factor: Curve = 1.0
    short_echoes: Curve = 0.0
    long_echoes: Curve = 0.0
    dropouts: Curve = 0.0


@dataclass(frozen=True)
class Sensor:
    """When a sensor measures. Each measurement is sent `repeats` times, stamped `delay_s` late."""

    rate_hz: float
    delay_s: float = 0.0
    repeats: int = 1

    def stamps_s(self, duration_s: float) -> Floats:
        """The stamps of its messages; every `repeats`-th carries a new measurement."""
        message_hz = self.rate_hz * self.repeats
        return np.round(np.arange(math.ceil(round(duration_s * message_hz, 6))) / message_hz, 6)


@dataclass(frozen=True)
class RangeSensor(Sensor):
    """`too_close` and `no_echo` are what it writes past its limits; NaN sends nothing."""

    rate_hz: float = 20.0
    noise_m: float = 0.02
    noise_per_m: float = 0.0
    step_m: float = 0.0
    min_m: float = 0.2
    max_m: float = 4.0
    too_close: float = -math.inf
    no_echo: float = math.inf
    declared_limits_m: tuple[float, float] | None = None  # when its messages give other limits

    def measure(
        self, height_m: Floats, tilt_rad: Floats, surface: Surface, rng: np.random.Generator
    ) -> Floats:
        """Slant ranges over one surface."""

        def here(curve: Curve) -> Floats | float:
            return curve(height_m, tilt_rad) if callable(curve) else curve

        slant_m = height_m / np.cos(tilt_rad)
        sigma_m = (self.noise_m + self.noise_per_m * slant_m) * here(surface.noise_factor)
        range_m = slant_m + sigma_m * rng.standard_normal(len(slant_m))
        kind, size, lost = rng.random((3, len(slant_m)))
        short = (kind < here(surface.short_echoes)) & (slant_m > self.min_m)
        range_m = np.where(short, self.min_m + size * (slant_m - self.min_m), range_m)
        long = 1.0 - kind <= here(surface.long_echoes)
        range_m = _quantised(np.where(long, slant_m + 0.5 + 2.0 * size, range_m), self.step_m)
        unheard = (range_m > self.max_m) | (lost < here(surface.dropouts))
        return np.select([range_m < self.min_m, unheard], [self.too_close, self.no_echo], range_m)


@dataclass(frozen=True)
class Barometer(Sensor):
    """`scale` is metres of height per metre of pressure altitude; `unit_pa` is 100 for hPa."""

    rate_hz: float = 50.0
    noise_pa: float = 3.0
    coloured_pa: float = 0.0
    coloured_s: float = 2.0
    drift_pa_per_root_s: float = 0.0
    step_pa: float = 0.0
    scale: float = 1.0
    ground_effect_pa: float = 0.0  # on the ground with the motors on
    ground_effect_m: float = 0.5  # where it has faded out
    ground_pa: float = 101_325.0
    unit_pa: float = 1.0

    def measure(
        self,
        altitude_m: Floats,
        height_m: Floats,
        motors: Floats,
        weather_pa: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Pressures at consecutive sample times; `motors` runs from 0 to 1."""
        white, coloured, drift = rng.standard_normal((len(altitude_m), 3)).T
        memory = math.exp(-1.0 / (self.rate_hz * self.coloured_s))
        coloured[1:] *= math.sqrt(1.0 - memory**2)
        nearness = np.clip(1.0 - height_m / self.ground_effect_m, 0.0, 1.0)
        pressure_pa = (
            self.ground_pa * np.exp(-altitude_m / (self.scale * _SCALE_HEIGHT_M))
            + weather_pa
            + self.ground_effect_pa * nearness * motors
            + self.noise_pa * white
            + self.coloured_pa * lfilter([1.0], [1.0, -memory], coloured)
            + self.drift_pa_per_root_s / math.sqrt(self.rate_hz) * np.cumsum(drift)
        )
        return _quantised(pressure_pa, self.step_pa) / self.unit_pa


@dataclass(frozen=True)
class Imu(Sensor):
    """Vertical acceleration in the world frame, and tilt."""

    rate_hz: float = 100.0
    noise_mps2: float = 0.2
    bias_mps2: float = 0.0
    motor_bias_mps2: float = 0.0  # added while the motors run
    tilt_noise_rad: float = 0.005

    def measure(
        self, accel_z_mps2: Floats, tilt_rad: Floats, motors: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Accelerations and tilts."""
        shake, wobble = rng.standard_normal((len(motors), 2)).T
        error_mps2 = self.bias_mps2 + self.motor_bias_mps2 * motors + self.noise_mps2 * shake
        return accel_z_mps2 + error_mps2, np.abs(tilt_rad + self.tilt_noise_rad * wobble)


def _quantised(values: Floats, step: float) -> Floats:
    return np.round(values / step) * step if step else values
