"""Named simulated flights. Each is a lap, flown again for as long as is asked."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation, Surface
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight

MAX_DURATION_S = 4 * 3600.0

SONAR = RangeSensor(noise_m=0.015, noise_per_m=0.01, step_m=0.001)
BAROMETER = Barometer(coloured_pa=1.0, drift_pa_per_root_s=0.2, ground_effect_pa=10.0)

CONCRETE = Surface(
    "concrete", noise_factor=0.4, long_echoes=lambda _, tilt_rad: 0.01 + 0.2 * tilt_rad
)
CARPET = Surface(
    "carpet",
    noise_factor=lambda height_m, _: 2.0 * height_m,
    dropouts=lambda height_m, tilt_rad: np.clip(height_m - 2.0 + 2.0 * tilt_rad, 0.05, 1.0),
)
GRASS = Surface(
    "grass", noise_factor=3.0, short_echoes=lambda height_m, _: 0.1 + 0.1 * height_m, dropouts=0.03
)


class Scenario(NamedTuple):
    """A vehicle and the lap that it flies."""

    lap: Callable[[Simulation], object]
    range_sensor: RangeSensor = SONAR
    barometer: Barometer = BAROMETER
    imu: Imu | None = None


def _demo(flying: Simulation) -> None:
    flying.take_off().hover(4, 0.05).climb_to(3.0).hover(3, 0.05).climb_to(1.5).hover(3, 0.05)
    flying.terrain(0.75, duration_s=4).hover(7, 0.05)
    flying.surface(Surface("echoing floor", long_echoes=0.1)).hover(8, 0.1).surface(Surface())
    flying.hover(2).overwrite("range", math.inf, 5).climb_to(2.5).hover(6.5, 0.05)
    flying.climb_to(1.0).hover(2).land().wait(2)


def _surfaces(flying: Simulation) -> None:
    flying.take_off(1.0)
    for surface in (CONCRETE, CARPET, GRASS, CARPET, CONCRETE, GRASS):
        flying.surface(surface).hover(3, 0.1).climb_to(2.3).hover(4, 0.1)
        flying.tilt(0.2, duration_s=2).climb_to(1.0).hover(2, 0.1)
    flying.land().wait(2)


def _ceiling(flying: Simulation) -> None:
    flying.take_off(3.0).hover(5, 0.1).climb_to(1.0).hover(5, 0.1)
    flying.climb_to(20.0, 1.5).hover(10, 0.2).climb_to(2.0, 1.5).hover(5, 0.1).land().wait(2)


def _stairs(flying: Simulation) -> None:
    flying.take_off(2.5).hover(10, 0.05)
    for _ in range(8):
        flying.terrain(0.18).hover(1.5)
    flying.hover(5, 0.05).terrain(-8 * 0.18, over_s=8).hover(13, 0.05).land().wait(2)


def _hover(flying: Simulation) -> None:
    flying.take_off().hover(47, 0.1).land().wait(2)


SCENARIOS = {
    "demo": Scenario(_demo),
    "surfaces": Scenario(_surfaces, imu=Imu(bias_mps2=0.1)),
    "ceiling": Scenario(_ceiling),
    "stairs": Scenario(_stairs),
    "hover": Scenario(_hover, RangeSensor(), Barometer()),
}


def script(name: str, seed: int = 0, duration_s: float | None = None) -> Simulation:
    """One lap of a scenario, or enough laps to last `duration_s`."""
    if name not in SCENARIOS:
        raise HeightFusionError(f"no scenario {name!r}: choose one of {', '.join(SCENARIOS)}")
    if duration_s is not None and not 1.0 <= duration_s <= MAX_DURATION_S:
        raise HeightFusionError(
            f"a duration of {duration_s:g} s is out of bounds: give 1 to {MAX_DURATION_S:g} s"
        )
    if seed < 0:
        raise HeightFusionError(f"seed {seed} is negative: give 0 or more")
    scenario = SCENARIOS[name]
    simulation = Simulation(scenario.range_sensor, scenario.barometer, scenario.imu, seed=seed)
    while simulation.now_s < (duration_s or 1.0):
        scenario.lap(simulation)
    return simulation


def simulate(name: str, seed: int = 0, duration_s: float | None = None) -> Flight:
    """A scenario's log, cut at `duration_s` if that is given."""
    flight = script(name, seed, duration_s).flight(f"simulated {name}")
    return replace(flight, rows=flight.rows[flight.rows.time_s < (duration_s or math.inf)])
