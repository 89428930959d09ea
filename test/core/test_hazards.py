"""Simulated hazards: the height is right, or its variance or the status says that it may not be."""

import math

import numpy as np
import pytest
from flying import fly

from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation

GUSTY = Barometer(25.0, coloured_pa=1.2, coloured_s=5.0, drift_pa_per_root_s=0.15)
UNDECLARED = RangeSensor(max_m=6.0, declared_limits_m=(0.2, 40.0))


def started(seed, imu, sensor=UNDECLARED, barometer=GUSTY):
    simulation = Simulation(sensor, barometer, Imu(50.0) if imu else None, seed=seed).take_off()
    return simulation.hover(5, 0.04).climb_to(3.5, 0.7).hover(4, 0.04).climb_to(2.0, 0.7)


def high(simulation, during=lambda it: it):
    during(simulation.climb_to(20.0, 2.0).hover(3, 0.04))
    return simulation.hover(15, 0.04).climb_to(2.0, 1.5).hover(3, 0.04)


def beyond_reach(readings):
    def change(since_s, ranges_m):
        return np.where(np.isinf(ranges_m), readings(len(ranges_m)), ranges_m)

    return lambda *given: high(started(*given).overwrite("range", change))


def covered(seed, imu):
    simulation = Simulation(RangeSensor(min_m=0.03), GUSTY, Imu(50.0) if imu else None, seed=seed)
    return high(simulation.garble("range", 0.09, 0.11).wait(3).take_off(3.0, 1.0))


def slope(seed, imu):
    simulation = started(seed, imu).hover(3, 0.04)
    return simulation.terrain(12.0, over_s=30.5).climb(12.0, 0.4).hover(5, 0.04)


RNG = np.random.default_rng
# The script, and the explanation that the status must give at some time.
HAZARDS = {
    "false echoes above reach": (
        beyond_reach(lambda n: RNG(0).uniform(2.5, 5.5, n)),
        "range blocked",
    ),
    "saturation": (
        beyond_reach(lambda n: 6.0 - 0.02 * (RNG(0).random(n) < 0.2)),
        "range saturated",
    ),
    "a burst of echoes": (
        lambda *given: high(started(*given), lambda it: it.garble("range", 1.17, 1.23, 3).hover(3)),
        "",
    ),
    "a covered lens": (covered, "range blocked"),
    "a filtered barometer": (
        lambda *given: high(started(*given, barometer=Barometer(25.0, low_pass_s=1.0))),
        "barometer lags",
    ),
    "a slope": (slope, "ground changed"),
}


@pytest.mark.parametrize("imu", [False, True], ids=["no imu", "imu"])
@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_output_is_confidently_wrong_and_the_cause_is_named(seed, hazard, imu):
    script, explanation = HAZARDS[hazard]
    rows, _ = fly(script(seed, imu))
    valid = rows[rows.valid & (rows.time_s > 9.0)]
    for error, variance in (
        (valid.error_m, valid.variance_m2),
        (valid.altitude_error_m, valid.altitude_variance_m2),
        (valid.speed_error_mps, valid.speed_variance_m2ps2),
    ):
        wrong = error > np.maximum(0.3, 4.0 * np.sqrt(variance))
        assert wrong.sum() / len(rows) * rows.time_s.iloc[-1] <= 1.5, error.name
    assert explanation in ("", *rows.explanation)


@pytest.mark.parametrize("imu", [False, True], ids=["no imu", "imu"])
def test_a_healthy_flight_is_not_doubted(seed, imu):
    rows, _ = fly(high(started(seed, imu)))
    assert rows.valid.loc[1:].all()
    assert rows.loc[1:].sigma_m.max() < 2.5
    assert (rows.explanation == "all agree").mean() > 0.97


def test_a_range_in_feet_is_named_once_the_vehicle_has_moved(seed):
    simulation = Simulation(RangeSensor(max_m=6.0, declared_limits_m=(0.2, 40.0)), GUSTY, seed=seed)
    simulation.overwrite("range", lambda _, ranges_m: 3.281 * ranges_m).take_off()
    for height_m in (4.0, 1.0, 4.0, 1.5):
        simulation.hover(3, 0.04).climb_to(height_m, 0.8)
    late = fly(simulation.hover(10, 0.04))[0].loc[30:]
    assert (~late.valid | (late.error_m < 4.0 * late.sigma_m)).all()
    assert (late.explanation == "range in the wrong unit").mean() > 0.5


def test_a_barometer_step_that_the_imu_does_not_feel_is_the_barometers_own(seed):
    simulation = started(seed, True).climb_to(12.0, 1.5).hover(4, 0.04)
    at = simulation.now_s
    rows, _ = fly(simulation.weather(-60.0).hover(8, 0.04))
    assert rows.loc[at:].error_m.max() < rows.loc[:at].error_m.iloc[-1] + 1.0
    assert "barometer stepped" in set(rows.loc[at:].explanation)


def test_fog_leaves_no_doubt_and_no_height_of_zero(seed):
    simulation = started(seed, False).climb_to(20.0, 2.0)
    for length_s in (0.4, 1.2, 0.3, 0.8, 1.5, 0.5):
        simulation.garble("range", 1.3, 1.9, length_s).hover(2.0 * length_s, 0.02)
    clear = simulation.now_s
    rows, _ = fly(simulation.hover(4, 0.04).climb_to(2.0, 1.5).hover(2))
    assert rows.loc[clear + 1 :].valid.all()
    assert rows.loc[clear + 1 :].error_m.max() < 2.0
    assert rows.loc[clear:].height_m.min() > 1.0
    assert math.isclose(rows.height_m.iloc[-1], 2.0, abs_tol=0.08)
