"""Further range sensors, a land detector and an outside altitude, in simulation."""

import math

import pytest
from flying import blunders, fly

from ssl_height_fusion.analysis.simulator import (
    Barometer,
    Imu,
    LandDetector,
    OutsideAltitude,
    RangeSensor,
    Simulation,
)

SONAR = RangeSensor(noise_m=0.01, min_m=0.05, max_m=3.0)
LIDAR = RangeSensor(noise_m=0.03, min_m=1.0, max_m=40.0)
GUSTY = Barometer(25.0, coloured_pa=2.0, coloured_s=5.0, drift_pa_per_root_s=0.3)
READS_ZERO = RangeSensor(min_m=0.3, too_close=0.0, no_echo=0.0)


def up_and_down(seed, first, *more):
    simulation = Simulation(first, GUSTY, seed=seed, more_ranges=more).take_off(0.7).hover(5, 0.04)
    return simulation.climb_to(8.0, 0.8).hover(5, 0.04).climb_to(0.7, 0.8).hover(4, 0.04)


def test_a_sonar_and_a_lidar_hand_over_without_a_step_and_beat_either(seed):
    both, sonar, lidar = (
        fly(up_and_down(seed, *sensors))[0].loc[4:]
        for sensors in ([SONAR, LIDAR], [SONAR], [LIDAR])
    )
    assert both.error_m.mean() <= min(sonar.error_m.mean(), lidar.error_m.mean())
    assert (both.height_m - both.true_height_m).diff().abs().max() < 0.1
    assert both.valid.all()


@pytest.mark.parametrize("others", [1, 2])
@pytest.mark.parametrize(
    "fault",
    [
        lambda it: it.freeze("range"),
        lambda it: it.offset("range", -0.9),
        lambda it: it.garble("range", 0.25, 0.27),
        lambda it: it.overwrite("range", -math.inf),
        lambda it: it.drop("range"),
    ],
    ids=["frozen", "offset", "covered", "too close", "silent"],
)
def test_a_range_that_fails_or_lies_is_outvoted(seed, fault, others):
    simulation = Simulation(barometer=GUSTY, seed=seed, more_ranges=[RangeSensor()] * others)
    at = simulation.take_off(2.0).hover(8, 0.04).now_s
    rows, estimator = fly(fault(simulation).hover(3, 0.04).climb(1.2).hover(8, 0.04))
    assert rows.loc[at:].error_m.max() < 0.2
    assert blunders(rows.loc[at:]).empty
    assert estimator.ranges[0].accepted_s < at + 5.0 < estimator.ranges[1].accepted_s


@pytest.mark.parametrize(
    "aid",
    [{"land_detector": LandDetector()}, {"imu": Imu(noise_mps2=0.02)}],
    ids=["land detector", "still imu"],
)
def test_a_laser_that_reads_zero_when_parked_can_take_off(seed, aid):
    simulation = Simulation(READS_ZERO, GUSTY, seed=seed, **aid).wait(6)
    rows, _ = fly(simulation.take_off().hover(5, 0.04))
    assert rows.loc[3:].valid.all()
    assert set(rows.loc[3:7]["mode"]) == {"on ground"}
    assert "on ground" not in set(rows.loc[10:]["mode"])
    assert rows.loc[3:7].height_m.max() < 0.3


@pytest.mark.parametrize("aid", [{"land_detector": LandDetector()}, {"imu": Imu()}, {}])
def test_a_restart_in_mid_air_is_not_taken_for_the_ground(seed, aid):
    rows, _ = fly(Simulation(READS_ZERO, GUSTY, seed=seed, start_m=12.0, **aid).hover(15, 0.05))
    assert not rows.valid.any()
    assert "on ground" not in set(rows["mode"])


def test_an_outside_altitude_tells_a_slope_from_drift(seed):
    simulation = Simulation(barometer=GUSTY, seed=seed, outside=OutsideAltitude())
    at = simulation.take_off(2.0).hover(10, 0.04).terrain(20.0, over_s=100.5).now_s
    rows, _ = fly(simulation.climb(20.0, 0.2))
    assert rows.altitude_error_m.iloc[-1] < 1.0
    assert rows.loc[at + 20 : at + 100].speed_error_mps.mean() < 0.08


def test_a_jump_or_a_dropout_of_the_outside_altitude_moves_nothing(seed):
    simulation = Simulation(barometer=GUSTY, seed=seed, outside=OutsideAltitude())
    at = simulation.take_off(2.0).hover(15, 0.04).now_s
    simulation.offset("outside", 6.0).hover(5, 0.04).drop("outside", 4).hover(8, 0.04)
    rows, _ = fly(simulation)
    assert rows.loc[at:].error_m.max() < 0.08
    assert rows.loc[at:].altitude_error_m.max() < 0.3
