"""The default estimator against its targets, on the cases of the real flights' scorer."""

import importlib.util
import json

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.read import read_flight


@pytest.fixture(scope="module")
def scorer(flights):
    spec = importlib.util.spec_from_file_location("score", flights / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module", params=["no_imu", "imu"])
def scores(request, flights, scorer):
    rows, sensors = [], request.param
    for name, entry in json.loads((flights / "baselines.json").read_text()).items():
        for case in scorer.cases(flights, name, entry["airborne_s"], sensors == "imu"):
            estimates = replay(Flight(name, case.log.reset_index(drop=True)))
            score = scorer.measure(case, *estimates.iloc[:, :3].to_numpy().T)
            labels = {"vehicle": entry["vehicle"], "case": case.kind}
            rows.append(labels | score | entry[sensors][case.kind])
    return sensors, scorer.summarise(pd.DataFrame(rows))


def test_it_beats_the_fixed_ekf_with_an_honest_variance(scores):
    sensors, summary = scores
    assert summary["vs_fixed_ekf"] <= {"no_imu": 0.77, "imu": 0.58}[sensors], summary
    assert summary["worst_vs_fixed_ekf"] <= 3.0
    assert 0.92 <= summary["coverage"] <= 0.985
    assert summary["blunders"] <= 0.003


def test_its_interval_is_not_too_wide(scores):
    assert scores[1]["width"] <= 1.6


def test_it_reaches_the_accuracy_that_we_aim_for(scores):
    sensors, summary = scores
    assert summary["vs_fixed_ekf"] <= {"no_imu": 0.68, "imu": 0.54}[sensors]


@pytest.fixture(scope="module")
def on_the_papers_flight(flights, scorer):
    entry = json.loads((flights / "baselines.json").read_text())["ardrone_paper"]
    case = next(scorer.cases(flights, "ardrone_paper", entry["airborne_s"], False))
    return scorer.measure(case, *replay(Flight("logged", case.log)).iloc[:, :3].to_numpy().T)


def test_it_beats_the_papers_method_on_the_papers_flight(on_the_papers_flight):
    assert on_the_papers_flight["mae"] < 0.157
    assert 0.90 <= on_the_papers_flight["coverage"] <= 0.99


def test_the_papers_flight_is_within_its_target(on_the_papers_flight):
    assert on_the_papers_flight["mae"] <= 0.105


def test_a_crowd_of_false_echoes_does_not_lift_a_vehicle_off_the_ground(flights):
    rows = replay(read_flight(flights / "csv" / "tum_tf1_long.csv"))
    assert rows[rows.time_s.between(43, 68)].height_m.max() < 1.0


@pytest.mark.parametrize("start_s", [50, 100, 157])
def test_a_cold_start_in_the_air_soon_beats_the_sonar(flights, start_s):
    log = pd.read_csv(flights / "csv" / "ardrone_paper.csv")[start_s:].reset_index(drop=True)
    error_m = (replay(Flight("part", log)).height_m - log.truth_m).abs().mean()
    assert error_m < 0.65 * (log.range_m - log.truth_m).abs().mean()


def confidently_off(rows, reference_m, least_m):
    off_m = (rows.height_m - reference_m).abs()
    return rows.valid & (off_m > np.maximum(least_m, 4 * np.sqrt(rows.variance_m2)))


def test_a_sonars_false_echoes_above_its_reach_are_not_believed(flights):
    log = pd.read_csv(flights / "csv" / "inav_3dr_sonar.csv").query("time_s < 130")
    barometer_m = -8434.5 * np.log(log.pressure_pa.ffill())
    barometer_m -= (barometer_m - log.range_m)[log.time_s < 10].median()
    rows = replay(Flight("sonar", log)).query("time_s > 30")
    assert confidently_off(rows, barometer_m[rows.index], 6.0).mean() <= 0.03


@pytest.mark.parametrize("number", ["083", "088", "090", "096", "116", "130"])
def test_short_echoes_above_a_ceiling_are_not_believed(flights, number):
    log, name = pd.read_csv(flights / "csv" / f"quiver_{number}.csv"), f"quiver_{number}"
    airborne_s = json.loads((flights / "baselines.json").read_text())[name]["airborne_s"]
    rng, above = np.random.default_rng(0), log.range_m > 8.0
    echoes_m = np.where(rng.random(len(log)) < 0.1, rng.uniform(0.4, 4.0, len(log)), np.inf)
    rows = replay(Flight(name, log.assign(range_m=log.range_m.mask(above, echoes_m))))
    rows, true_m = (
        rows[rows.time_s.between(*airborne_s)],
        log.range_m * np.cos(log.tilt_rad.ffill()),
    )
    assert confidently_off(rows, true_m.ffill()[rows.index], 2.0).mean() <= 0.03


def test_a_vehicle_that_sits_still_in_ground_effect_has_no_confident_speed(flights):
    rows = replay(read_flight(flights / "csv" / "tum_tf1_short.csv")).query("time_s < 14")
    assert (rows.speed_mps.abs() < np.maximum(0.3, 4 * np.sqrt(rows.speed_variance_m2ps2))).all()


def test_a_false_range_on_the_ground_leaves_no_confident_error_in_the_altitude(flights):
    rows = replay(read_flight(flights / "csv" / "quiver_096.csv")).query("15 < time_s < 95")
    off_m = (rows.altitude_m - rows.height_m).abs()
    assert (off_m > np.maximum(0.3, 4 * np.sqrt(rows.altitude_variance_m2))).mean() < 0.03


def test_the_height_stays_sure_through_a_touchdown(flights):
    pytest.importorskip("pymavlink")
    rows = replay(read_flight(flights / "raw" / "quiver_083.BIN")).query("height_m < 0.5")
    assert (rows.query("time_s > time_s.min() + 60").variance_m2 <= 0.3**2).mean() > 0.97
