"""The model file and the parameter file that 0.1.0 wrote still do what they did."""

import json
from pathlib import Path

import pytest

from ssl_height_fusion import HeightEstimator, Parameters
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.parameter_file import read_parameter_file
from ssl_height_fusion.ros.model_file import ModelFile

STORED = Path(__file__).with_name("stored")


def test_a_model_file_of_version_1_gives_a_warm_start():
    model = ModelFile(STORED / "model_v1.json")
    model.close()
    stored = json.loads((STORED / "model_v1.json").read_text())["model"]
    assert json.loads(json.dumps(model.values)) == stored
    warm, cold = (HeightEstimator(Parameters(**each)).learning() for each in (model.values, {}))
    assert warm.pressure_scale == pytest.approx(0.9722)
    assert warm.range_noise_m == pytest.approx(0.023, rel=0.2)
    assert cold.range_noise_m > 2 * warm.range_noise_m


def test_a_tuned_file_still_helps_in_the_first_flight_in_the_air(flights):
    flight = read_flight(flights / "csv" / "ardrone_paper.csv")
    errors_m = [
        (replay(flight, values).height_m - flight.rows.truth_m)[flight.rows.time_s.between(35, 80)]
        for values in (read_parameter_file(STORED / "tuned_0.1.yaml"), {})
    ]
    assert errors_m[0].abs().mean() < errors_m[1].abs().mean()
