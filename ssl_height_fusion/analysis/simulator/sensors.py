"""Simulated sensors: what each one reads, given the truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ssl_height_fusion.core.arrays import Floats

# A constant, or a function of height (m) and tilt (rad).
Curve = float | Callable[[Floats, Floats], Floats]

_SCALE_HEIGHT_M = 8434.5  # of the standard atmosphere at sea level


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

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        """Its columns of the log, from the truth at consecutive sample times."""
        raise NotImplementedError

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

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        range_m = np.empty(len(truth))
        for _, below in truth.groupby("surface_number"):
            range_m[below.index] = self._over(below["ground"].iloc[0], below, rng)
        return {"range_m": range_m}

    def _over(self, surface: Surface, truth: pd.DataFrame, rng: np.random.Generator) -> Floats:
        height_m, tilt_rad = truth[["height_m", "tilt_rad"]].to_numpy().T

        def here(curve: Curve) -> Floats | float:
            return curve(height_m, tilt_rad) if callable(curve) else curve

        slant_m = height_m / np.cos(tilt_rad)
        sigma_m = (self.noise_m + self.noise_per_m * slant_m) * here(surface.noise_factor)
        range_m = slant_m + sigma_m * rng.standard_normal(len(slant_m))
        kind, size, lost = rng.random((3, len(slant_m)))
        short = (kind < here(surface.short_echoes)) & (slant_m > self.min_m)
        range_m = np.where(short, self.min_m + size * (slant_m - self.min_m), range_m)
        long = 1.0 - kind <= here(surface.long_echoes)
        range_m = np.where(long, slant_m + 0.5 + 2.0 * size, range_m)
        if self.step_m:
            range_m = np.round(range_m / self.step_m) * self.step_m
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
    scale: float = 1.0
    ground_effect_pa: float = 0.0  # on the ground with the motors on
    ground_effect_m: float = 0.5  # where it has faded out
    ground_pa: float = 101_325.0
    unit_pa: float = 1.0
    low_pass_s: float = 0.0  # the time constant of its driver's filter, which smooths noise too

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        needed = truth[["altitude_m", "height_m", "motors", "weather_pa"]]
        altitude_m, height_m, motors, weather_pa = needed.to_numpy().T
        white, coloured, drift = rng.standard_normal((len(altitude_m), 3)).T
        nearness = np.clip(1.0 - height_m / self.ground_effect_m, 0.0, 1.0)
        pressure_pa = (
            self.ground_pa * np.exp(-altitude_m / (self.scale * _SCALE_HEIGHT_M))
            + weather_pa
            + self.ground_effect_pa * nearness * motors
            + self.noise_pa * white
            + self.coloured_pa * _coloured(coloured, self.rate_hz * self.coloured_s)
            + self.drift_pa_per_root_s / math.sqrt(self.rate_hz) * np.cumsum(drift)
        )
        if self.low_pass_s and len(pressure_pa):
            kept = math.exp(-1.0 / (self.rate_hz * self.low_pass_s))
            first_pa = pressure_pa[0]
            pressure_pa = first_pa + lfilter([1.0 - kept], [1.0, -kept], pressure_pa - first_pa)
        return {"pressure_pa": pressure_pa / self.unit_pa}


@dataclass(frozen=True)
class Imu(Sensor):
    """Vertical acceleration in the world frame, and tilt."""

    rate_hz: float = 100.0
    noise_mps2: float = 0.2
    bias_mps2: float = 0.0
    motor_bias_mps2: float = 0.0  # added while the motors run
    tilt_noise_rad: float = 0.005

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        accel_mps2, tilt_rad, motors = truth[["accel_z_mps2", "tilt_rad", "motors"]].to_numpy().T
        shake, wobble = rng.standard_normal((len(motors), 2)).T
        error_mps2 = self.bias_mps2 + self.motor_bias_mps2 * motors + self.noise_mps2 * shake
        tilt_rad = np.abs(tilt_rad + self.tilt_noise_rad * wobble)
        return {"accel_z_mps2": accel_mps2 + error_mps2, "tilt_rad": tilt_rad}


@dataclass(frozen=True)
class LandDetector(Sensor):
    """An autopilot's: it says 1 once the vehicle has rested on the ground for `settle_s`."""

    rate_hz: float = 5.0
    settle_s: float = 1.0

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        times_s, height_m = truth[["time_s", "height_m"]].to_numpy().T
        last_aloft_s = np.maximum.accumulate(np.where(height_m > 1e-6, times_s, -math.inf))
        return {"landed": 1.0 * (times_s - last_aloft_s > self.settle_s)}


@dataclass(frozen=True)
class OutsideAltitude(Sensor):
    """GNSS or visual odometry. It reads `origin_m` at altitude 0, and its error wanders slowly."""

    rate_hz: float = 5.0
    origin_m: float = 120.0
    noise_m: float = 0.1
    coloured_m: float = 0.3
    coloured_s: float = 30.0

    def measure(self, truth: pd.DataFrame, rng: np.random.Generator) -> dict[str, Floats]:
        white, coloured = rng.standard_normal((len(truth), 2)).T
        wander_m = self.coloured_m * _coloured(coloured, self.rate_hz * self.coloured_s)
        error_m = self.origin_m + self.noise_m * white + wander_m
        return {"outside_altitude_m": truth["altitude_m"].to_numpy() + error_m}


def _coloured(white: Floats, memory_samples: float) -> Floats:
    """First-order Gauss-Markov noise of unit variance."""
    kept = math.exp(-1.0 / memory_samples)
    shocks = np.concatenate([white[:1], white[1:] * math.sqrt(1.0 - kept**2)])
    return np.asarray(lfilter([1.0], [1.0, -kept], shocks))
