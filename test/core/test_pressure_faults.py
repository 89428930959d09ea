"""Simulated faults of the barometer and the IMU, with default settings."""

import numpy as np
import pytest
from flying import blunders, fly

from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.core.records import Verdict


@pytest.mark.parametrize("effect_pa", [30.0, -30.0])
def test_ground_effect_is_not_taken_for_terrain(seed, effect_pa):
    simulation = Simulation(barometer=Barometer(ground_effect_pa=effect_pa), seed=seed)
    at = simulation.take_off().hover(5).now_s
    rows, _ = fly(simulation.climb_to(0.28, 0.3).hover(5).climb_to(1.5, 0.3).hover(5))
    assert rows.loc[at:].error_m.max() < 0.08
    assert rows.loc[at:].altitude_error_m.max() < 0.15
    assert rows.terrain_steps.iloc[-1] == 0


@pytest.fixture(
    params=[(150, 180, np.inf), (30, 0, np.inf), (-40, 0.2, 1.0)], ids=["warm-up", "door", "slam"]
)
def disturbed(request, seed):
    rise_pa, over_s, lasts_s = request.param
    simulation = Simulation(seed=seed).take_off().hover(5)
    at = simulation.now_s
    rows, _ = fly(simulation.weather(rise_pa, over_s, duration_s=lasts_s).hover(over_s + 10))
    return rows.loc[at:]


def test_warm_up_and_doors_leave_the_height_alone_and_the_altitude_honest(disturbed):
    assert disturbed.error_m.max() < 0.08
    assert disturbed.terrain_steps.iloc[-1] == 0
    sigmas_m = np.sqrt(disturbed.altitude_variance_m2)
    assert (disturbed.altitude_error_m < np.maximum(0.3, 4 * sigmas_m)).all()


def test_warm_up_and_doors_are_not_taken_for_terrain(disturbed):
    assert disturbed.altitude_error_m.max() < 0.1
    assert not disturbed.sensors_disagree.any()


def test_a_steady_drift_is_carried_through_an_outage(seed):
    simulation = Simulation(seed=seed).weather(150, 90).take_off().hover(60)
    at = simulation.now_s
    rows, _ = fly(simulation.drop("range").hover(5))
    assert rows.loc[at:].error_m.max() < 0.3  # the barometer alone is off by 0.7 m


@pytest.mark.parametrize(("unit_pa", "name"), [(100.0, "hPa"), (0.01, "Pa x 100")])
def test_other_units_give_the_same_heights(unit_pa, name):
    def heights(unit_pa):
        simulation = Simulation(barometer=Barometer(unit_pa=unit_pa)).take_off().hover(5)
        return fly(simulation.drop("range").climb(2.0))

    (expected, _), (rows, estimator) = heights(1.0), heights(unit_pa)
    assert np.allclose(rows.height_m, expected.height_m, atol=1e-6)
    assert estimator.pressure_unit == name


@pytest.mark.parametrize("well_s", [0, 5])
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (lambda simulation: simulation.overwrite("pressure", 0.0), Verdict.INVALID),
        (lambda simulation: simulation.freeze("pressure"), Verdict.FROZEN),
        (lambda simulation: simulation.drop("pressure"), None),
    ],
    ids=["zeros", "frozen", "silent"],
)
def test_range_carries_on_alone(seed, well_s, fault, verdict):
    simulation = fault(Simulation(seed=seed, start_m=1.5).hover(well_s))
    rows, estimator = fly(simulation.hover(3).climb(1.5).hover(5))
    assert rows.loc[well_s + 1 :].error_m.max() < 0.08
    assert set(rows.loc[well_s + 2 :]["mode"]) == {"range only"}
    assert verdict in (None, estimator.pressure.verdict)


@pytest.mark.parametrize("first_s", [0.0, 0.5])
def test_single_readings_kilometres_off_have_no_effect(seed, first_s):
    def flown(glitch_pa):
        simulation = Simulation(seed=seed, start_m=1.5).hover(first_s)
        simulation.offset("pressure", glitch_pa, 0.02, every_s=2.0).hover(10 - first_s)
        return fly(simulation.drop("range").climb(2.0).hover(2))[0]

    rows, clean = flown(-30_000.0), flown(0.0)
    assert (rows.height_m - clean.height_m).loc[1:10].abs().max() < 0.01
    assert (rows.height_m - clean.height_m).loc[10:].abs().max() < 0.1


def test_a_bad_accelerometer_is_no_worse_than_none(seed):
    def error_m(imu):
        simulation = Simulation(RangeSensor(min_m=0.0), imu=imu, seed=seed).wait(3)
        if imu:
            simulation.overwrite("accel", lambda since_s, _: 2.5 + 1.5 * np.sin(1.3 * since_s))
        simulation.take_off().hover(10, 0.2).drop("range", 5, every_s=15).hover(45, 0.2)
        rows, _ = fly(simulation)
        assert blunders(rows.loc[8:]).empty
        return rows.loc[8:].error_m.mean()

    assert error_m(Imu()) < 1.1 * error_m(None)


def test_a_good_imu_bridges_outages_better(seed):
    def error_m(imu):
        simulation = Simulation(barometer=Barometer(coloured_pa=5.0), imu=imu, seed=seed)
        simulation.take_off().hover(20, 0.3).drop("range", 4, every_s=15).hover(60, 0.3)
        return fly(simulation)[0].loc[20:].error_m.mean()

    assert error_m(Imu(noise_mps2=0.1, bias_mps2=0.3)) < 0.5 * error_m(None)


def test_a_glitch_that_creeps_in_is_not_the_new_origin(seed):
    simulation = Simulation(seed=seed).take_off().hover(10).drop("range").hover(2)
    simulation.offset("pressure", -72.0, 0.04).hover(0.02).offset("pressure", -72.0, 0.02)
    assert fly(simulation.hover(5))[0].error_m.iloc[-100:].max() < 0.6


@pytest.mark.parametrize("effect_pa", [36.0, -36.0])
def test_deep_ground_effect_and_drift_teach_neither_terrain_nor_scale(seed, effect_pa):
    sensor = RangeSensor(noise_m=0.008, min_m=0.1, too_close=0.1, declared_limits_m=(0.0, 1000.0))
    barometer = Barometer(noise_pa=1.2, ground_effect_pa=effect_pa, ground_effect_m=0.8)
    simulation = Simulation(sensor, barometer, seed=seed).weather(-80, 45).wait(8).hover(5)
    rows, estimator = fly(simulation.climb(1.5).hover(10).land().hover(5).climb(1.5).hover(5))
    assert rows.error_m.max() < 0.15
    assert rows.altitude_error_m.iloc[-1] < 0.15
    assert estimator.learning().pressure_scale == pytest.approx(1.0, abs=0.1)
