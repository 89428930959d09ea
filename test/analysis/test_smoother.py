import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation, Surface
from ssl_height_fusion.analysis.smoothing import smooth
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.read import read_flight


def errors_m(flight, track):
    return (track.height_m - flight.rows.truth_m[track.index]).abs()


def hovering(**sensors):
    return Simulation(**sensors).take_off().hover(8, 0.05)


@pytest.mark.parametrize("imu", [None, Imu(bias_mps2=0.3)], ids=["no IMU", "IMU"])
def test_bridges_outages_better_than_the_live_estimator_and_knows_how_well(imu):
    simulation = hovering(imu=imu, barometer=Barometer(coloured_pa=2.0)).drop("range", 4, 10)
    flight = simulation.climb(1.5).hover(15, 0.2).climb(-1.0).hover(15, 0.2).flight()
    track, live = smooth(flight), replay(flight)
    assert track.index.equals(live.index)
    assert errors_m(flight, track).mean() < 0.7 * errors_m(flight, live).mean()
    assert (errors_m(flight, track) < 1.96 * np.sqrt(track.variance_m2)).mean() > 0.9


FAULTS = {
    "table": (lambda it: it.terrain(0.75, duration_s=2).hover(5), 0.06),
    "drop-off": (lambda it: it.terrain(-1.0).hover(5), 0.06),
    "ramp": (lambda it: it.terrain(0.8, over_s=3).hover(5), 0.06),
    "step in an outage": (lambda it: it.drop("range", 2).hover(1).terrain(0.9).hover(5), 0.95),
    "long bursts": (lambda it: it.offset("range", 2.0, 0.15, 1.0).hover(5), 0.05),
    "echoes": (lambda it: it.surface(Surface("e", 1, 0.1, 0.1)).hover(10, 0.1), 0.08),
    "freeze": (lambda it: it.freeze("range", 4).climb(1.5).hover(4), 0.3),
    "garbage": (lambda it: it.garble("range", 0.2, 4.0, 1.0).hover(5), 0.15),
    "door": (lambda it: it.weather(40.0, duration_s=2).hover(5), 0.05),
    "glitch": (lambda it: it.overwrite("pressure", 60_000.0, 0.01, 1.0).hover(5), 0.05),
    "pressure jump": (lambda it: it.offset("pressure", 5000.0).hover(5), 0.05),
    "ceiling": (lambda it: it.climb_to(10.0, 1.0).hover(5).climb_to(2.0, 1.0).hover(2), 0.5),
    "dropout": (lambda it: it.overwrite("range", math.inf, 4).climb(-0.8).hover(5), 0.25),
    "landing": (lambda it: it.land().wait(4).take_off().hover(2), 0.2),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_little_and_never_passes_for_certainty(fault):
    script, most_m = FAULTS[fault]
    simulation = hovering()
    begun_s = simulation.now_s
    flight = script(simulation).flight()
    track = smooth(flight).query(f"time_s > {begun_s - 1}")
    # Between two ranges, nothing says on which side of a step a row is.
    if fault in ("table", "drop-off"):
        track = track[flight.rows.range_m[track.index].notna()]
    assert errors_m(flight, track).max() < most_m
    assert (errors_m(flight, track) < np.maximum(0.3, 4 * np.sqrt(track.variance_m2))).all()


def test_rows_at_a_step_say_that_they_may_be_on_either_side():
    flight = hovering().hover(0.01).terrain(0.75).hover(3).flight()
    track = smooth(flight)
    assert (errors_m(flight, track) < np.maximum(0.15, 4 * np.sqrt(track.variance_m2))).all()
    assert track.speed_mps[track.time_s > 12].abs().max() < 0.3


@pytest.mark.parametrize("seed", range(4))
def test_garbage_as_the_first_readings_is_overruled(seed):
    flight = Simulation(start_m=1.5, seed=seed).garble("range", 0.2, 4.0, 1.0).hover(8).flight()
    track = smooth(flight)
    assert (errors_m(flight, track) < np.maximum(0.1, 4 * np.sqrt(track.variance_m2))).all()


def test_a_coarse_sensor_in_a_true_hover_is_still_used():
    sensor = RangeSensor(noise_m=0.0, step_m=0.05)
    flight = hovering(range_sensor=sensor).hover(2).weather(20.0, 20).hover(20).flight()
    assert errors_m(flight, smooth(flight).query("time_s > 16")).max() < 0.05


def test_honours_the_sensors_delay_and_position():
    flight = hovering(range_sensor=RangeSensor(delay_s=0.2)).climb(2.0, 1.0).hover(2).flight()
    track = smooth(flight, {"range_delay_s": 0.2, "range_position_m": (0.0, 0.0, -0.3)})
    track = track.assign(height_m=track.height_m - 0.3).query("time_s > 5")
    assert errors_m(flight, track).max() < 0.05


@pytest.mark.parametrize("shift_s", [0.0, 3600.0], ids=["the log loops", "an hour of silence"])
def test_a_break_in_time_leaves_both_sides_right(shift_s):
    first, second = (Simulation(imu=Imu(), start_m=m).hover(6, 0.1).flight() for m in (1.0, 3.0))
    later = second.rows.assign(time_s=second.rows.time_s + shift_s)
    flight = replace(first, rows=pd.concat([first.rows, later], ignore_index=True))
    track = smooth(flight)
    assert track.index.equals(replay(flight).index)
    sigmas_m = np.sqrt(track.variance_m2)
    assert errors_m(flight, track).quantile(0.95) < 0.05
    assert (errors_m(flight, track) < np.maximum(0.1, 4 * sigmas_m)).mean() > 0.98


def test_without_pressure_the_range_carries_on():
    flight = Simulation(start_m=1.0).drop("pressure").hover(6, 0.1).flight()
    assert errors_m(flight, smooth(flight)).max() < 0.05


def test_without_range_the_height_is_unknown():
    flight = Simulation(start_m=1.0).overwrite("range", math.inf).hover(6).flight()
    assert smooth(flight).variance_m2.min() > 5.0**2


@pytest.mark.parametrize("rows", [1, 2, 5, 12])
def test_a_few_rows_are_enough(rows):
    flight = Simulation(imu=Imu(), start_m=1.0).hover(1).flight()
    flight = replace(flight, rows=flight.rows[:rows])
    assert errors_m(flight, smooth(flight)).max() < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_any_float_in_any_cell_leaves_the_result_finite(seed):
    rng, flight = np.random.default_rng(seed), Simulation(imu=Imu(), start_m=1.5).hover(6).flight()
    rows = flight.rows.copy()
    for name in ("range_m", "pressure_pa", "accel_z_mps2", "tilt_rad"):
        odd = [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e-30, 3.4e38, 150.0, 900.0, 50_000.0]
        spoilt = rng.random(len(rows)) < rng.choice([0.01, 0.1, 0.6])
        rows.loc[spoilt, name] = rng.choice(odd, spoilt.sum())
    rows.loc[rng.random(len(rows)) < 0.02, "time_s"] -= rng.choice([0.1, 0.9, 3.0])
    track = smooth(replace(flight, rows=rows))
    assert np.isfinite(track).all(axis=None)
    assert (track.variance_m2 > 0).all()


def test_the_published_method_is_refused():
    with pytest.raises(HeightFusionError, match="set method to adaptive"):
        smooth(hovering().flight(), {"method": "paper"})


def test_the_papers_flight_is_within_its_target_and_is_part_of_the_evaluation(flights):
    scores = evaluate(read_flight(flights / "csv" / "ardrone_paper.csv")).scores
    assert scores["smoother"].mean_m < min(0.095, scores["adaptive"].mean_m)
    assert scores["smoother"].coverage > 0.88
