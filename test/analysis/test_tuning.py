from dataclasses import replace

import numpy as np
import pytest

from ssl_height_fusion.analysis.graph_fit import Point, Prior, descend
from ssl_height_fusion.analysis.graph_model import Model
from ssl_height_fusion.analysis.graph_nodes import RANGE
from ssl_height_fusion.analysis.leo import LOSSES, leo
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.analysis.smoother_echoes import reshaped
from ssl_height_fusion.analysis.tuning import fit, learn, tune
from ssl_height_fusion.analysis.tuning_check import error_ratio, errors, folds, trials
from ssl_height_fusion.analysis.tuning_data import training
from ssl_height_fusion.core.adaptive.dynamics import BY_IMU
from ssl_height_fusion.core.adaptive.surfaces import features
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.read import read_flight

SONAR = RangeSensor(10.0, noise_m=0.03, noise_per_m=0.04)
BAROMETER = Barometer(20.0, noise_pa=1.5, scale=0.8)


def flown(duration_s, seed=0, sensors=(SONAR, BAROMETER)):
    simulation, rng = Simulation(*sensors, seed=seed).take_off(), np.random.default_rng(seed)
    while simulation.now_s < duration_s:
        simulation.hover(rng.uniform(3, 6), 0.1).climb_to(rng.uniform(0.8, 3.3))
    return simulation.flight(f"flight {seed}")


def without_truth(flight):
    return replace(flight, rows=flight.rows.drop(columns="truth_m"))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_gradient_is_that_of_the_exact_loss(loss):
    flight = flown(20, sensors=(SONAR, BAROMETER, Imu(50.0)))
    objective, prior = LOSSES[loss](training([flight]).nodes), Prior.around(Model())
    vector = Model(scale=0.9).vector() + np.random.default_rng(0).normal(0, 0.1, len(prior.centre))
    prior = prior._replace(precision=0 * prior.precision)
    differences = [
        (Point(objective, vector + step, prior).loss - Point(objective, vector - step, prior).loss)
        / 2e-3
        for step in 1e-3 * np.eye(len(vector))
    ]
    gradient = Point(objective, vector, prior).gradient()
    assert np.count_nonzero(np.abs(gradient) > 0.1) >= 10
    assert gradient == pytest.approx(differences, rel=1e-3, abs=0.01)


def range_noise_m(surfaces, model, heights_m):
    behaviour = reshaped(surfaces, model.shape).behaviour(features(heights_m, 0 * heights_m))
    return np.sqrt(surfaces.shares @ behaviour.variance_m2)


def test_leo_recovers_known_noise():
    data, heights_m = training([flown(300)]), np.array([1.2, 2.0, 3.0])
    model, known_m = fit(data, "leo"), pytest.approx(0.03 + 0.04 * heights_m, rel=0.15)
    assert range_noise_m(data.start.surfaces, model, heights_m) == known_m
    assert model.noise.pressure_m == pytest.approx(0.8 * 1.5 / 12.0, rel=0.15)
    assert model.scale == pytest.approx(0.8, rel=0.03)

    wrong = Model(shape=np.append(np.full(len(model.shape) - 1, -3.0), 0.0))
    alone = descend(leo(data.nodes), Prior.around(wrong), wrong)
    assert range_noise_m(data.start.surfaces, alone, heights_m) == known_m
    assert alone.scale == pytest.approx(0.8, rel=0.05)


def test_self_supervision_hides_a_third_of_the_ranges_and_all_of_the_truth():
    flight = flown(30)
    nodes = training([flight]).nodes
    (_, whole), (_, gapped) = LOSSES["self"](nodes)
    assert not whole.precisions[:, 3:].any()
    heard = [np.mean(each.precisions[:, RANGE] > 0) for each in (whole, gapped)]
    assert heard[1] == pytest.approx(heard[0] * 2 / 3, abs=0.1)


@pytest.mark.parametrize("loss", LOSSES)
def test_tuning_on_one_flight_helps_the_live_estimator_early_in_another(loss):
    flight = flown(70)
    values = learn([without_truth(flight) if loss == "self" else flight], {}, loss)
    moments = errors([flown(25, seed) for seed in (1, 2)], {}, values)
    assert error_ratio(moments[moments.early]) < 0.9
    assert values["model_noise"][BY_IMU:] == (0.0, 0.0, 0.0)
    assert "range_delay_s" not in values


def test_either_half_of_the_papers_flight_helps_on_the_other(flights):
    halves = folds([read_flight(flights / "csv" / "ardrone_paper.csv")], {})
    assert halves[0][0].rows.time_s.max() < halves[1][0].rows.time_s.min()
    for taught, held_out in (halves, halves[::-1]):
        assert error_ratio(errors(trials(held_out, {}), {}, learn(taught, {}, "leo"))) < 0.9


def test_learns_how_late_the_range_is():
    sensors = RangeSensor(delay_s=0.15), BAROMETER
    values, other = learn([flown(40, 0, sensors)], {}, "leo"), flown(20, 1, sensors)
    assert values["range_delay_s"] == pytest.approx(0.15, abs=0.021)
    before_m, after_m = (
        (replay(other, each).height_m - other.rows.truth_m).abs().mean() for each in ({}, values)
    )
    assert after_m < 0.8 * before_m


def test_truth_chooses_leo_and_a_log_without_it_is_named():
    tuning = tune([flown(40), without_truth(flown(20, 1))])
    assert (tuning.loss, tuning.helps) == ("leo", True)
    assert set(tuning.moments.hidden) == {False, True}
    assert tuning.warnings[0].startswith("flight 1 has no truth")


def test_without_truth_it_is_judged_on_hidden_range_of_the_other_flight():
    tuning = tune([without_truth(flown(30, seed)) for seed in (0, 1)])
    assert (tuning.loss, tuning.helps) == ("self", True)
    assert tuning.moments.hidden.all()


@pytest.mark.parametrize(
    ("flight", "loss", "fix"),
    [
        (without_truth(flown(10)), "leo", "use --loss self"),
        (flown(10), "adam", "choose one of leo, surrogate, self"),
        (Simulation().wait(10).flight(), "", "give a longer flight"),
        (Simulation(start_m=1.0).hover(0.7).flight(), "", "give a longer flight"),
    ],
)
def test_what_cant_be_tuned_is_refused_with_the_fix(flight, loss, fix):
    with pytest.raises(HeightFusionError, match=fix):
        tune([flight], loss=loss)
