import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion import Parameters
from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.methods import METHODS, autopilot
from ssl_height_fusion.analysis.evaluation.phases import phase_scores
from ssl_height_fusion.analysis.evaluation.reference import (
    FAULTS,
    as_logged,
    main_case,
    stress_cases,
)
from ssl_height_fusion.analysis.evaluation.scores import score
from ssl_height_fusion.analysis.evaluation.summary import overall, summarise
from ssl_height_fusion.analysis.evaluation.tables import log_tables
from ssl_height_fusion.analysis.evaluation.verdict import GRADES, judge
from ssl_height_fusion.analysis.heights import range_alone
from ssl_height_fusion.analysis.simulator import Imu, LandDetector, RangeSensor, Simulation
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.read import read_flight

TIMES_S = np.arange(900) / 20


def wave(times_s):
    return 2.0 + np.sin(times_s)


def changed(flight, **columns):
    return replace(flight, rows=flight.rows.assign(**columns))


@pytest.fixture(scope="module")
def flight():
    """The range sensor sits 0.15 m above the point that the truth tracks."""
    noise = np.random.default_rng(0).normal(size=(2, len(TIMES_S)))
    rows = {
        "time_s": TIMES_S,
        "range_m": wave(TIMES_S) + 0.15 + 0.02 * noise[0],
        "pressure_pa": 101325 - 12 * wave(TIMES_S) + 2 * noise[1],
        "truth_m": wave(TIMES_S),
        "peer_height_m": wave(TIMES_S - 0.2) + 5.0,
    }
    return Flight("wave", pd.DataFrame(rows))


@pytest.fixture(scope="module")
def with_truth(flight):
    return evaluate(flight)


def test_with_truth_every_method_is_scored_and_offsets_are_reported(with_truth):
    scores = with_truth.scores
    assert set(scores) == set(METHODS)
    assert scores["range"].offset_m == pytest.approx(0.15, abs=0.005)
    assert scores["range"].mean_with_offset_m == pytest.approx(0.15, abs=0.005)
    assert scores["range"][1:4] == pytest.approx((0.016, 0.02, 0.039), abs=0.002)
    assert scores["autopilot"].offset_m == pytest.approx(5.0, abs=0.02)
    assert (scores["autopilot"].lag_s, scores["range"].lag_s) == pytest.approx(
        (0.2, 0.0), abs=0.011
    )
    assert (scores["range"].seconds, scores["range"].max_m) == pytest.approx((45, 0.07), abs=0.02)
    assert scores["ekf"].mean_m < 0.03 and scores["ekf"].speed_rms_mps < 0.25
    assert "0.15" in judge(with_truth).details[0]


def test_scores_tell_an_honest_variance_from_a_confident_one(flight):
    reference = main_case(as_logged(flight, Parameters()))
    errors_m = np.random.default_rng(1).normal(0, 0.5, len(TIMES_S))
    heights_m, speeds_mps = wave(TIMES_S) + 0.15 + errors_m, np.cos(TIMES_S) + 0.1
    track = pd.DataFrame({"time_s": TIMES_S, "height_m": heights_m, "speed_mps": speeds_mps})
    honest, confident = (score(track.assign(variance_m2=v), reference) for v in (0.25, 0.0001))
    assert (honest.coverage, honest.width, honest.blunders) == pytest.approx((0.95, 1, 0), abs=0.04)
    assert honest.speed_rms_mps == pytest.approx(0.1, abs=0.01)
    assert confident.coverage < 0.1 and confident.blunders == pytest.approx(0.55, abs=0.05)


def test_the_verdict_follows_the_scores(with_truth):
    def grade(**figures):
        ours = with_truth.scores["adaptive"]._replace(blunders=0.0, **figures)
        scores = with_truth.scores | {"adaptive": ours}
        return judge(replace(with_truth, scores=scores, phases={})).grade

    assert grade(mean_m=0.01, coverage=0.95) == "good"
    assert grade(mean_m=0.5, coverage=0.95) == "mixed"
    assert grade(mean_m=0.01, coverage=0.5) == "poor"
    assert grade(mean_m=0.01, coverage=0.95, seconds=10.0) == "unknown"


def test_without_truth_the_methods_bridge_range_that_they_cannot_see(flight):
    evaluation = evaluate(changed(flight, truth_m=np.nan))
    reference = evaluation.reference
    rows = reference.flight.rows
    assert len(reference.times_s) > 250
    assert rows["range_m"][rows["time_s"].isin(reference.times_s)].isna().all()
    np.testing.assert_allclose(reference.heights_m, wave(reference.times_s) + 0.15, atol=0.06)
    assert evaluation.scores["range"].mean_m > 0.5 > 2 * evaluation.scores["ekf"].mean_m
    assert (evaluation.replayed.estimates["range_verdict"] != "").all()


def test_dense_false_echoes_and_a_tipped_over_vehicle_are_no_reference(flight):
    false = (abs(TIMES_S - 10) < 4) & (np.random.default_rng(0).random(len(TIMES_S)) < 0.6)
    ranges_m = flight.rows["range_m"].mask(false | (TIMES_S > 35), 21.0)
    faulty = changed(flight, truth_m=np.nan, range_m=ranges_m, tilt_rad=1.2 * (TIMES_S > 35))
    reference = main_case(as_logged(faulty, Parameters()))
    assert len(reference.times_s) >= 100 and "erratic" in reference.warnings[0]
    np.testing.assert_allclose(reference.heights_m, wave(reference.times_s) + 0.15, atol=0.06)


def test_truth_that_points_down_is_not_used(flight):
    reference = main_case(as_logged(changed(flight, truth_m=-wave(TIMES_S)), Parameters()))
    assert not reference.is_truth and "doesn't follow" in reference.warnings[0]


def test_outages_of_the_truth_are_not_scored(flight):
    lost = (TIMES_S > 10) & (TIMES_S < 20)
    patchy = changed(flight, truth_m=np.where(lost, np.nan, wave(TIMES_S)))
    assert main_case(as_logged(patchy, Parameters())).times_s.tolist() == TIMES_S[~lost].tolist()


def test_a_log_too_short_to_judge_says_so(flight):
    evaluation = evaluate(replace(flight, rows=flight.rows.drop(columns="truth_m").head(100)))
    assert judge(evaluation).grade == "unknown" and not evaluation.scores


def test_baselines_forget_a_stale_tilt_and_know_the_mounting():
    rows = {"time_s": [0.0, 0.5, 5.0], "range_m": [np.nan, 2.0, 2.0], "pressure_pa": np.nan}
    flight = Flight("", pd.DataFrame(rows | {"tilt_rad": [np.pi / 6, np.nan, np.nan]}))
    assert range_alone(flight, Parameters())["height_m"].tolist() == pytest.approx([3**0.5, 2.0])
    leaning = Parameters(range_rotation_rad=(0.0, np.pi / 6, 0.0))
    assert range_alone(flight, leaning)["height_m"].iloc[-1] == pytest.approx(3**0.5)


def test_baselines_follow_a_mounting_and_a_limit_that_come_during_a_recording():
    changes = {1: {"range_position_m": [0, 0, -0.5]}, 3: {"range_max_m": 1.5, "record": True}}
    commands = pd.Series({row: json.dumps(it) for row, it in changes.items()} | {5: "reset"})
    rows = pd.DataFrame({"time_s": np.arange(6.0), "range_m": [2.0, np.nan] * 3})
    flight = Flight("", rows.assign(pressure_pa=np.nan, command=commands))
    assert range_alone(flight, Parameters())["height_m"].tolist() == [2.0, 2.5]


def test_the_parameter_file_has_a_mounting_that_came_during_a_recording(flight):
    command = pd.Series(['{"range_position_m": [0.25, 0.0, 0.0]}'])
    recorded = replace(flight, rows=flight.rows.head(100).assign(command=command))
    assert "range_position_m:\n    - 0.25\n" in summarise(evaluate(recorded))["parameter_file"]


def test_a_second_range_sensor_extends_the_reference_and_is_hidden_too():
    simulation = Simulation(more_ranges=[RangeSensor(min_m=1.0, max_m=40.0)])
    flight = simulation.take_off(8.0, 1.0).hover(20).flight()
    reference = main_case(as_logged(changed(flight, truth_m=np.nan), Parameters()))
    truth_m = simulation.truth(reference.times_s)["height_m"]
    np.testing.assert_allclose(reference.heights_m, truth_m, atol=0.06)
    assert truth_m.max() == 8.0 and not reference.ranges["time_s"].isin(reference.times_s).any()


def test_the_autopilots_altitude_is_tied_to_the_range_at_each_gap(flight):
    drifting_m = wave(TIMES_S) + 50.0 + 0.1 * TIMES_S
    evaluation = evaluate(changed(flight, truth_m=np.nan, peer_altitude_m=drifting_m))
    its = evaluation.scores["autopilot"]
    assert (its.mean_m, its.max_m, its.offset_m) == pytest.approx((0.275, 0.525, 0.0), abs=0.04)
    assert (
        f"the autopilot ({evaluation.scores['adaptive'].mean_m:.3f} m against"
        in judge(evaluation).headline
    )
    assert overall([summarise(evaluation)])["methods"]["autopilot"]["logs"] == 1


def test_an_autopilot_that_had_the_hidden_range_is_not_ranked(flight):
    evaluation = evaluate(changed(flight, truth_m=np.nan))
    assert "autopilot" not in evaluation.scores
    assert "no fair comparison with the autopilot" in judge(evaluation).headline


def test_a_better_autopilot_makes_the_verdict_mixed(with_truth):
    ours = with_truth.scores["adaptive"]._replace(mean_m=0.01, coverage=0.95, blunders=0.0)
    scores = with_truth.scores | {"adaptive": ours, "autopilot": ours._replace(mean_m=0.001)}
    verdict = judge(replace(with_truth, scores=scores, phases={}))
    assert verdict.grade == "mixed" and "behind the autopilot" in verdict.headline


def test_stress_gaps_hide_every_moment_once_and_ceilings_score_above_them(flight):
    logged = as_logged(changed(flight, peer_altitude_m=wave(TIMES_S)), Parameters())
    *gaps, low, high, faults = stress_cases(logged)
    assert sorted(np.concatenate([it.times_s for it in gaps])) == TIMES_S[160:].tolist()
    for case, ceiling_m in ((low, 0.45 * 3.14), (high, 0.75 * 3.14)):
        assert case.ranges["height_m"].max() == pytest.approx(ceiling_m, abs=0.02)
        assert case.heights_m.min() + 0.15 == pytest.approx(ceiling_m, abs=0.02)
    assert faults.name == FAULTS and (faults.flight.rows["range_m"] == 0).sum() == 40
    assert len(autopilot(low)) and autopilot(faults).empty


def test_stress_adds_evidence_and_reports_its_progress(flight):
    shares, blind = [], changed(flight, truth_m=np.nan)
    summary = summarise(evaluate(blind, stress=True, progress=shares.append))
    assert len(summary["stress"]) == 6 and "over 37 s in 5 cases" in summary["verdict"]["headline"]
    assert summary["stress"]["gaps from 8 s"] == summary["scores"]
    assert summary["verdict"]["grade"] != "unknown" == judge(evaluate(blind)).grade
    assert "to the plain EKF" in log_tables(summary)[-1].note
    assert shares == sorted(shares) and shares[-1] == 1.0


def hop(**sensors):
    simulation = Simulation(**sensors).wait(3).take_off(2.0, 1.0).hover(15, 0.2).land(1.0).wait(5)
    return simulation.flight()


def steady(flight, heights_m, valid=True):
    """An estimate that claims 5 cm."""
    return flight.rows[["time_s"]].assign(height_m=heights_m, variance_m2=0.0025, valid=valid)


def test_take_off_and_landing_are_scored_on_their_own():
    flight = hop()
    times_s, truth_m = flight.rows["time_s"], flight.rows["truth_m"]
    wrong = steady(flight, truth_m + 1.0 * times_s.between(22, 24), ~times_s.between(6, 7))
    scores = phase_scores(as_logged(flight, Parameters()), wrong)
    assert {name: round(it.max_m) for name, it in scores.items()} == {
        "parked": 0,
        "take-off": 0,
        "in flight": 0,
        "landing": 1,
    }
    assert scores["take-off"].invalid == pytest.approx(0.2, abs=0.02)
    assert scores["landing"].seconds == pytest.approx(5.0, abs=0.1)


@pytest.mark.parametrize("evidence", ["landed", "armed", "still", "carried", "none"])
def test_a_false_height_while_parked_is_poor_where_the_log_shows_it_parked(evidence, with_truth):
    flight = hop(imu=Imu(), land_detector=LandDetector())
    rows = flight.rows
    before = rows["time_s"] < 4.0
    columns = {
        "landed": {"landed": rows["landed"]},
        "armed": {"armed": 1.0 - before, "accel_z_mps2": np.nan},
        "still": {"accel_z_mps2": rows["accel_z_mps2"] * np.where(before, 0.05, 1.0)},
        "carried": {"armed": 1.0 - before, "landed": rows["landed"]},
        "none": {},
    }[evidence]
    lying = changed(flight, **{"truth_m": np.nan, "landed": np.nan} | columns)
    logged = as_logged(lying, Parameters())
    phases = phase_scores(logged, steady(flight, rows["truth_m"].mask(before, 2.4)))
    headline = judge(replace(with_truth, logged=logged, phases=phases)).headline
    assert headline.startswith("Parked: for") == (evidence not in ("carried", "none"))
    assert headline.startswith("Parked: for") == ("wrong by up to 2.40 m" in headline)


@pytest.mark.parametrize(
    "columns",
    [
        {"range_m": np.nan},
        {"range2_m": np.nan, "peer_altitude_m": np.inf},
        {"range2_m": wave(TIMES_S), "range_m": np.nan},
        {"time_s": TIMES_S + 1e7 * (TIMES_S > 10)},
    ],
)
def test_missing_sensors_and_long_breaks_still_give_finite_json(flight, columns):
    odd = changed(flight, truth_m=np.nan, **columns)
    summary = summarise(evaluate(replace(odd, rows=odd.rows.head(300)), stress=True))
    assert json.loads(json.dumps(summary, allow_nan=False))["verdict"]["grade"] in GRADES


def test_given_settings_replace_the_logs_own_in_every_method(flight, with_truth):
    recorded = replace(flight, parameters={"method": "paper", "range_position_m": (0, 0, 0.5)})
    scores = evaluate(recorded, {"range_position_m": (0, 0, 0)}).scores
    assert scores == with_truth.scores


def test_processes_change_no_score(flight, with_truth):
    idle = pd.DataFrame({"time_s": np.linspace(1, 40, 10_000)})
    long = replace(flight, rows=pd.concat([flight.rows, idle]).sort_values("time_s"))
    assert evaluate(long, jobs=2).scores == with_truth.scores


def test_the_papers_flight_gives_its_published_sonar_error(flights):
    scores = evaluate(read_flight(flights / "raw" / "ardrone_paper.mat")).scores
    assert (scores["range"].moments, round(scores["range"].mean_m, 2)) == (314, 0.22)
    assert scores["paper"].mean_m < 0.175
