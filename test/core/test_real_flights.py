"""The default estimator against its targets, on the cases of the real flights' scorer."""

import importlib.util
import json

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


@pytest.mark.parametrize(("sensors", "most"), [("no_imu", 0.83), ("imu", 0.65)])
def test_it_beats_the_fixed_ekf_with_an_honest_variance(flights, scorer, sensors, most):
    rows = []
    for name, entry in json.loads((flights / "baselines.json").read_text()).items():
        for case in scorer.cases(flights, name, entry["airborne_s"], sensors == "imu"):
            estimates = replay(Flight(name, case.log.reset_index(drop=True)))
            score = scorer.measure(case, *estimates.iloc[:, :3].to_numpy().T)
            labels = {"vehicle": entry["vehicle"], "case": case.kind}
            rows.append(labels | score | entry[sensors][case.kind])
            if (name, case.kind) == ("ardrone_paper", "logged"):
                assert score["mae"] <= 0.115
                assert 0.90 <= score["coverage"] <= 0.99
    summary = scorer.summarise(pd.DataFrame(rows))
    assert summary["vs_fixed_ekf"] <= most, summary
    assert summary["worst_vs_fixed_ekf"] <= 4.0
    assert 0.90 <= summary["coverage"] <= 0.99
    assert summary["width"] <= 1.6
    assert summary["blunders"] <= 0.005


def test_a_crowd_of_false_echoes_does_not_lift_a_vehicle_off_the_ground(flights):
    rows = replay(read_flight(flights / "csv" / "tum_tf1_long.csv"))
    assert rows[rows.time_s.between(43, 68)].height_m.max() < 1.0


@pytest.mark.parametrize("start_s", [50, 100, 157])
def test_a_cold_start_in_the_air_soon_beats_the_sonar(flights, start_s):
    log = pd.read_csv(flights / "csv" / "ardrone_paper.csv")[start_s:].reset_index(drop=True)
    error_m = (replay(Flight("part", log)).height_m - log.truth_m).abs().mean()
    assert error_m < 0.65 * (log.range_m - log.truth_m).abs().mean()
