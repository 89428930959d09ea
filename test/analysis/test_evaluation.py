from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion import Parameters
from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.reference import find_reference
from ssl_height_fusion.analysis.evaluation.scores import score
from ssl_height_fusion.analysis.evaluation.verdict import judge
from ssl_height_fusion.analysis.replay import replay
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
    assert scores["ekf"].mean_m < 0.03 and scores["ekf"].speed_rms_mps < 0.25
    assert "0.15" in judge(with_truth).details[0]


def test_scores_tell_an_honest_variance_from_a_confident_one(flight):
    reference = find_reference(flight, Parameters())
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
        return judge(replace(with_truth, scores=with_truth.scores | {"adaptive": ours})).grade

    assert grade(mean_m=0.01, coverage=0.95) == "good"
    assert grade(mean_m=0.5, coverage=0.95) == "mixed"
    assert grade(mean_m=0.01, coverage=0.5) == "poor"


def test_without_truth_the_methods_bridge_range_that_they_cannot_see(flight):
    evaluation = evaluate(changed(flight, truth_m=np.nan))
    reference = evaluation.reference
    rows = reference.flight.rows
    assert len(reference.times_s) > 250
    assert rows["range_m"][rows["time_s"].isin(reference.times_s)].isna().all()
    np.testing.assert_allclose(reference.heights_m, wave(reference.times_s) + 0.15, atol=0.06)
    assert evaluation.scores["range"].mean_m > 0.5 > 2 * evaluation.scores["ekf"].mean_m
    assert (evaluation.estimates["range_verdict"] != "").all()


def test_dense_false_echoes_and_a_tipped_over_vehicle_are_no_reference(flight):
    false = (abs(TIMES_S - 10) < 4) & (np.random.default_rng(0).random(len(TIMES_S)) < 0.6)
    ranges_m = flight.rows["range_m"].mask(false | (TIMES_S > 35), 21.0)
    faulty = changed(flight, truth_m=np.nan, range_m=ranges_m, tilt_rad=1.2 * (TIMES_S > 35))
    reference = find_reference(faulty, Parameters())
    assert len(reference.times_s) >= 100 and "erratic" in reference.warnings[0]
    np.testing.assert_allclose(reference.heights_m, wave(reference.times_s) + 0.15, atol=0.06)


def test_truth_that_points_down_is_not_used(flight):
    reference = find_reference(changed(flight, truth_m=-wave(TIMES_S)), Parameters())
    assert not reference.is_truth and "doesn't follow" in reference.warnings[0]


def test_outages_of_the_truth_are_not_scored(flight):
    lost = (TIMES_S > 10) & (TIMES_S < 20)
    patchy = changed(flight, truth_m=np.where(lost, np.nan, wave(TIMES_S)))
    assert find_reference(patchy, Parameters()).times_s.tolist() == TIMES_S[~lost].tolist()


def test_a_log_too_short_to_judge_says_so(flight):
    evaluation = evaluate(replace(flight, rows=flight.rows.drop(columns="truth_m").head(100)))
    assert judge(evaluation).grade == "unknown" and not evaluation.scores


def test_thinning_the_imu_changes_nothing_for_the_papers_method(flight):
    times_s = np.arange(2000) / 200 + 0.001
    imu = pd.DataFrame({"time_s": times_s, "accel_z_mps2": 0.0, "tilt_rad": wave(times_s) / 10})
    rows = pd.concat([flight.rows.head(200), imu]).sort_values("time_s", ignore_index=True)
    tilting, paper = replace(flight, rows=rows), Parameters(method="paper")
    thinned = METHODS["paper"].run(tilting, paper)
    assert thinned["height_m"].tolist() == replay(tilting, paper)["height_m"].tolist()


def test_processes_change_no_score(flight, with_truth):
    idle = pd.DataFrame({"time_s": np.linspace(1, 40, 10_000)})
    long = replace(flight, rows=pd.concat([flight.rows, idle]).sort_values("time_s"))
    assert evaluate(long, jobs=2).scores == with_truth.scores


def test_the_papers_flight_gives_its_published_sonar_error(flights):
    scores = evaluate(read_flight(flights / "raw" / "ardrone_paper.mat")).scores
    assert (scores["range"].moments, round(scores["range"].mean_m, 2)) == (314, 0.22)
    assert scores["paper"].mean_m < 0.175
