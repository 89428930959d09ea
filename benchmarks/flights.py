"""The flights and the plumbing that the benchmarks share."""

import os
import sys
from pathlib import Path

import numpy as np

from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.read import read_flight

_BESIDE_THE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "flights"
FLIGHTS = Path(os.environ.get("SSL_HEIGHT_FLIGHTS", _BESIDE_THE_CHECKOUT))
SSL_HEIGHT = str(Path(sys.executable).with_name("ssl-height"))
VEHICLES: dict[str, tuple[RangeSensor, Barometer, Imu | None]] = {
    "laser, gusty barometer": (
        RangeSensor(noise_m=0.008),
        Barometer(noise_pa=6.0, coloured_pa=4.0, drift_pa_per_root_s=0.5),
        None,
    ),
    "sonar, barometer off scale": (
        RangeSensor(10.0, noise_m=0.03, noise_per_m=0.04),
        Barometer(25.0, noise_pa=1.5, coloured_pa=0.4, drift_pa_per_root_s=0.1, scale=0.75),
        None,
    ),
    "sonar, shaky IMU": (
        RangeSensor(noise_m=0.015, noise_per_m=0.01),
        Barometer(25.0, coloured_pa=1.5, drift_pa_per_root_s=0.2),
        Imu(50.0, noise_mps2=0.8, bias_mps2=0.1),
    ),
}


def flown(sensors: tuple[RangeSensor, Barometer, Imu | None], seed: int, span_s: float) -> Flight:
    """Climbs, descents and hovers at random between 0.8 and 3.3 m."""
    simulation, rng = Simulation(*sensors, seed=seed).take_off(), np.random.default_rng(seed)
    while simulation.now_s < span_s:
        simulation.hover(rng.uniform(3, 8), 0.1)
        simulation.climb_to(rng.uniform(0.8, 3.3), rng.uniform(0.3, 0.8))
    return simulation.flight()


def real(name: str) -> Flight:
    return read_flight(FLIGHTS / "csv" / f"{name}.csv")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
