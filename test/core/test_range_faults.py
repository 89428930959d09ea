"""Simulated faults of the range sensor, with default settings."""

import math

import numpy as np
import pytest
from flying import blunders, fly

from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.core.records import Verdict


def hovering(seed, *sensors, **named):
    simulation = Simulation(*sensors, seed=seed, **named).take_off().hover(10)
    return simulation, simulation.now_s


@pytest.mark.parametrize("imu", [None, Imu()], ids=["no imu", "imu"])
@pytest.mark.parametrize(("duration_s", "steps"), [(2.0, 2), (math.inf, 1)])
def test_height_follows_a_table_and_the_step_is_counted(seed, imu, duration_s, steps):
    simulation, at = hovering(seed, imu=imu)
    rows, estimator = fly(simulation.terrain(0.75, duration_s=duration_s).hover(10))
    assert rows.loc[at + 0.5 : at + 1.99].error_m.max() < 0.08
    assert rows.loc[at + 2.5 :].error_m.max() < 0.08
    assert rows.loc[at:].speed_mps.abs().max() < 0.3
    assert np.ptp(rows.loc[at - 1 :].altitude_m) < 0.15
    assert rows.terrain_steps.iloc[-1] == steps
    assert estimator.learning().pressure_scale == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("imu", [None, Imu()], ids=["no imu", "imu"])
@pytest.mark.parametrize("duration_s", [2.0, math.inf])
def test_a_tables_edge_is_covered_at_once(seed, imu, duration_s):
    simulation, at = hovering(seed, imu=imu)
    rows, _ = fly(simulation.terrain(0.75, duration_s=duration_s).hover(10))
    assert blunders(rows.loc[at + 0.06 : at + 1.99]).empty


def stairs(simulation):
    for _ in range(5):
        simulation.hover(1.0).terrain(0.18)


def ramp(simulation):
    simulation.terrain(1.0, over_s=3).hover(3)


def flicker(simulation):
    for on_s in (0.1, 0.3, 0.05, 0.5, 0.15, 0.25):
        simulation.terrain(0.75, duration_s=on_s).hover(2 * on_s)
    simulation.terrain(0.75)


def changed_in_an_outage(simulation):
    simulation.drop("range", 4).hover(2).terrain(0.75).hover(2)


@pytest.mark.parametrize("terrain", [stairs, ramp, flicker, changed_in_an_outage])
def test_height_is_back_a_second_after_the_terrain_settles(seed, terrain):
    simulation, _ = hovering(seed)
    terrain(simulation)
    settled = simulation.now_s
    rows, _ = fly(simulation.hover(5))
    assert rows.loc[settled + 1 :].error_m.max() < 0.08


@pytest.mark.parametrize("readings", [1, 2, 3])
def test_bursts_of_long_echoes_are_ignored(seed, readings):
    simulation, at = hovering(seed)
    rows, _ = fly(simulation.offset("range", 2.0, readings / 20, every_s=1.0).hover(10))
    assert rows.loc[at:].error_m.max() < 0.08
    assert rows.terrain_steps.iloc[-1] == 0


@pytest.mark.parametrize("before_climb_s", [0, 4])
def test_a_frozen_range_is_dropped_and_named(seed, before_climb_s):
    simulation, at = hovering(seed)
    rows, estimator = fly(simulation.freeze("range").hover(before_climb_s).climb(5.0, 0.5))
    assert rows.loc[at:].error_m.max() < 0.8
    assert rows.loc[at + before_climb_s + 5 :].error_m.max() < 0.4
    assert estimator.range.verdict is Verdict.FROZEN
    assert blunders(rows).empty


def test_a_coarse_range_that_freezes_is_caught_by_the_barometer(seed):
    simulation, at = hovering(seed, RangeSensor(noise_m=0.0, step_m=0.05))
    rows, estimator = fly(simulation.freeze("range").climb(5.0, 0.5))
    assert rows.loc[at + 5 :].error_m.max() < 0.5
    assert estimator.range.verdict is Verdict.FROZEN


def test_over_rising_ground_height_follows_range_and_altitude_pressure(seed):
    simulation, at = hovering(seed)
    simulation.hover(0.25).terrain(5.0, over_s=10)
    simulation.now_s -= 0.25
    rows, _ = fly(simulation.climb(5.0, 0.5).hover(8))
    assert rows.loc[at:].error_m.max() < 0.1
    assert rows.loc[at + 4 : at + 10].sensors_disagree.all()
    assert not rows.sensors_disagree.iloc[-1]
    assert rows.altitude_error_m.iloc[-1] < 0.5
    assert rows.loc[at:].altitude_m.diff().abs().max() < 0.1


@pytest.mark.parametrize("step_m", [0.01, 0.05, 0.1])
def test_a_coarse_sensor_that_repeats_itself_is_still_used(seed, step_m):
    simulation = Simulation(RangeSensor(noise_m=0.0, step_m=step_m, min_m=0.0), seed=seed)
    simulation.terrain(-0.1).wait(10).climb(1.4).hover(30)
    rows, estimator = fly(simulation)
    assert set(estimator.range.rejections) <= {Verdict.OUTLIER}
    assert rows.loc[20:].error_m.max() < 0.02
    assert rows.loc[20:].sigma_m.max() < 0.2
    assert set(rows.loc[20:]["mode"]) == {"fusing"}
    assert not rows.sensors_disagree.any()


@pytest.mark.parametrize("too_close", [-math.inf, 0.1, 0.2])
def test_take_off_from_the_blind_zone(seed, too_close):
    simulation = Simulation(RangeSensor(too_close=too_close), seed=seed)
    rows, _ = fly(simulation.wait(8).take_off().hover(2))
    assert rows.time_s.iloc[0] < 0.1
    assert rows.loc[:10].height_m.between(0.0, 0.2).all()
    assert rows.loc[:10].valid.all()
    assert rows.loc[11.2:].error_m.max() < 0.08
    assert rows.terrain_steps.iloc[-1] == 0


def test_take_off_from_an_undeclared_floor_value(seed):
    sensor = RangeSensor(min_m=0.3, too_close=0.3, declared_limits_m=(0.0, 1000.0))
    rows, estimator = fly(Simulation(sensor, seed=seed).wait(8).take_off().hover(2))
    assert rows.loc[1:10].height_m.between(0.0, 0.31).all()
    assert rows.loc[11.5:].error_m.max() < 0.08
    assert Verdict.FROZEN not in estimator.range.rejections


@pytest.mark.parametrize("too_close", [-math.inf, 0.0])
@pytest.mark.parametrize("effect_pa", [30.0, -30.0])
def test_landing_through_the_blind_zone_in_ground_effect(seed, effect_pa, too_close):
    sensors = RangeSensor(min_m=0.3, too_close=too_close), Barometer(ground_effect_pa=effect_pa)
    simulation, at = hovering(seed, *sensors)
    landed = simulation.land(0.3).now_s
    rows, _ = fly(simulation.wait(5).take_off().hover(3))
    assert rows.loc[at:].error_m.max() < 0.2
    assert rows.height_m.min() >= 0.0
    assert set(rows.loc[landed : landed + 7]["mode"]) == {"too close"}
    assert rows.terrain_steps.iloc[-1] == 0


def test_a_sensor_stuck_on_too_close_does_not_pin_a_climbing_vehicle(seed):
    simulation = Simulation(seed=seed).overwrite("range", -math.inf).take_off(8.0, 1.0).hover(3)
    rows, _ = fly(simulation)
    assert rows.error_m.iloc[-1] < 2 * rows.sigma_m.iloc[-1] < 5.0
    assert len(blunders(rows)) < 0.1 * len(rows)


@pytest.mark.parametrize(
    ("no_echo", "declared_m"),
    [(0.0, None), (math.inf, None), (4.0, None), (6.5, None), (3.4e38, (0, 1000)), (0, (0, 1000))],
)
def test_pressure_carries_on_above_the_ceiling(seed, no_echo, declared_m):
    simulation, at = hovering(seed, RangeSensor(no_echo=no_echo, declared_limits_m=declared_m))
    top = simulation.climb_to(20.0, 1.0).hover(5).now_s
    rows, _ = fly(simulation.climb_to(1.5, 1.0).hover(5))
    high = rows[rows.true_height_m > 4.2]
    assert (high.error_m < 0.05 * high.true_height_m + 0.15).all()
    assert (high.error_m < 2 * high.sigma_m).all()
    assert set(high[high.true_height_m > 5]["mode"]) == {"pressure only"}
    returned = rows.loc[top:].query("range_verdict == 'fused'").time_s.iloc[0]
    assert rows.altitude_m.diff().loc[returned:].abs().max() < 0.1
    assert rows.loc[at:].valid.all()
    assert rows.error_m.iloc[-1] < 0.08


def test_no_echo_in_a_hover_is_not_taken_for_a_climb(seed):
    simulation, at = hovering(seed)
    rows, _ = fly(simulation.overwrite("range", math.inf).hover(5).climb(-1.0).hover(3))
    assert rows.loc[at : at + 5].error_m.mean() < 0.08
    assert rows.loc[at + 8 :].error_m.mean() < 0.15


@pytest.mark.parametrize("clean_s", [0, 10])
def test_a_second_of_garbage_is_forgotten(seed, clean_s):
    simulation = Simulation(seed=seed, start_m=1.5).hover(clean_s)
    rows, _ = fly(simulation.garble("range", 0.2, 4.0, 1.0).hover(8))
    assert rows.loc[clean_s + 3 :].error_m.max() < 0.08
    assert rows.altitude_error_m.iloc[-1] < 0.15
    assert blunders(rows).empty


def test_tilt_is_corrected_up_to_a_limit(seed):
    simulation, at = hovering(seed, imu=Imu())
    simulation.tilt(math.radians(30)).hover(5).tilt(math.radians(55)).hover(2)
    rows, estimator = fly(simulation)
    assert rows.loc[at : at + 5].error_m.max() < 0.03 * 1.5
    assert estimator.range.verdict is Verdict.TILTED
    assert rows.loc[at:].error_m.max() < 0.2


def test_without_any_range_the_height_is_never_valid(seed):
    rows, _ = fly(Simulation(seed=seed, start_m=10.0).hover(10))
    assert not rows.valid.any()
    assert blunders(rows).empty


def test_a_brief_echo_above_the_ceiling_is_taken_back(seed):
    simulation, _ = hovering(seed)
    at = simulation.climb_to(10.0, 1.0).hover(3).now_s
    rows, _ = fly(simulation.garble("range", 2.97, 3.03, 0.5).hover(6))
    assert rows.loc[at + 2 :].error_m.max() < 0.6
    assert blunders(rows).empty


@pytest.mark.parametrize("no_echo", [-math.inf, 0.2])
def test_too_far_written_as_too_close_does_not_ground_the_vehicle(seed, no_echo):
    simulation, at = hovering(seed, RangeSensor(no_echo=no_echo))
    rows, _ = fly(simulation.climb_to(10.0, 1.0).hover(10))
    assert rows.loc[at:].error_m.max() < 0.6


@pytest.mark.parametrize("hover_s", [0.0, 8.0], ids=["in the take-off", "in a low hover"])
def test_a_freeze_near_the_ground_is_not_taken_for_the_floor(seed, hover_s):
    simulation = Simulation(RangeSensor(min_m=0.1), seed=seed).take_off(0.45).hover(hover_s)
    frozen_s = simulation.now_s if hover_s else 3.0
    end_s, simulation.now_s = simulation.climb(3.0, 0.2).now_s, frozen_s
    simulation.freeze("range").now_s = end_s
    rows, estimator = fly(simulation)
    assert estimator.range.verdict is Verdict.FROZEN
    assert rows.error_m.iloc[-1] < 0.6


def test_landing_into_an_undeclared_blind_zone_that_reads_zero(seed):
    sensor = RangeSensor(10.0, min_m=0.44, too_close=0.0, declared_limits_m=(0.0, 1000.0))
    simulation, at = hovering(seed, sensor, Barometer(ground_effect_pa=-30.0))
    rows, _ = fly(simulation.land(0.7).hover(10))
    assert rows.loc[at:].error_m.max() < 0.6
    assert rows["mode"].iloc[-1] == "too close"


def test_an_undeclared_code_for_no_echo_at_the_start_is_not_a_height(seed):
    sensor = RangeSensor(too_close=65.35, declared_limits_m=(0.0, 1000.0))
    rows, _ = fly(Simulation(sensor, seed=seed).wait(5).take_off().hover(3))
    assert (rows.loc[0.3:7].query("valid").height_m < 0.3).all()
    assert rows.altitude_error_m.iloc[-1] < 0.1


def test_a_blocked_sensor_leaves_the_altitude_alone(seed):
    simulation, _ = hovering(seed)
    rows, _ = fly(simulation.overwrite("range", -math.inf, 5).hover(10))
    assert rows.altitude_error_m.iloc[-1] < 0.3
    assert len(blunders(rows)) < 10


def test_a_blurred_edge_is_a_step_to_a_fast_sensor(seed):
    simulation, _ = hovering(seed, RangeSensor(100.0))
    rows, _ = fly(simulation.terrain(0.75, over_s=0.1).hover(3))
    assert rows.terrain_steps.iloc[-1] == 1
    assert rows.altitude_error_m.iloc[-1] < 0.2


def test_one_stray_reading_in_an_outage_is_soon_forgotten(seed):
    simulation, _ = hovering(seed)
    at = simulation.drop("range").hover(8).now_s
    rows, _ = fly(simulation.overwrite("range", 1.85, 0.05).hover(6))
    assert rows.loc[at + 2 :].error_m.mean() < 0.15
