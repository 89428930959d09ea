from dataclasses import replace

import numpy as np
import pytest

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.analysis.smoothing.chain import RANGE, TRUTH
from ssl_height_fusion.analysis.tuning import LOSSES, clamped, learn, leo, tune
from ssl_height_fusion.analysis.tuning.check import aloft, error_ratio, errors, folds, trials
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
    chain = clamped(aloft(flown(14, sensors=(SONAR, BAROMETER, Imu(50.0))), {}), {}, loss)
    at = np.random.default_rng(0).normal(0, 0.2, len(leo.ENTRIES))

    def value(step):
        return leo.loss(chain, at + step, loss == "surrogate")

    differences = [(value(step)[0] - value(-step)[0]) / 2e-3 for step in 1e-3 * np.eye(len(at))]
    assert np.count_nonzero(np.abs(value(0)[1]) > 0.01) >= 4
    assert value(0)[1] == pytest.approx(differences, rel=1e-3, abs=1e-3)


def test_leo_raises_a_noise_that_the_chain_has_too_low():
    chain = clamped(aloft(flown(100), {}), {}, "leo")

    def learned(ratio):
        for link in chain:
            link.factors[:] = [
                each._replace(variance_m2=each.variance_m2 * ratio) if each.kind == RANGE else each
                for each in link.factors
            ]
        return leo.model_noise(chain, False)[0]

    ample = learned(2.0)  # so that the answer has room under its limit
    assert learned(1 / 4) > 1.2 * ample


def test_self_supervision_never_has_a_range_as_both_target_and_evidence():
    kinds = [
        {each.kind for each in link.factors} for link in clamped(aloft(flown(40), {}), {}, "self")
    ]
    assert sum(TRUTH in each for each in kinds) > 20
    assert not any({RANGE, TRUTH} <= each for each in kinds)


@pytest.mark.parametrize("loss", LOSSES)
def test_tuning_on_one_flight_helps_the_live_estimator_early_in_another(loss):
    flight = flown(70)
    values = learn([without_truth(flight) if loss == "self" else flight], {}, loss)
    moments = errors([flown(25, seed) for seed in (1, 2)], {}, values)
    assert error_ratio(moments[moments.early]) < 0.9
    assert values["model_pressure_scale"] == pytest.approx(0.8, rel=0.1)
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
    tuning = tune([flown(70), without_truth(flown(20, 1))])
    assert (tuning.loss, tuning.helps) == ("leo", True)
    assert set(tuning.moments.hidden) == {False, True}
    assert tuning.warnings[0].startswith("flight 1 has no truth")


def test_without_truth_it_is_judged_on_hidden_range_of_the_other_flight():
    tuning = tune([without_truth(flown(40, seed)) for seed in (0, 1)])
    assert (tuning.loss, tuning.helps) == ("self", True)
    assert tuning.moments.hidden.all()


@pytest.mark.parametrize(
    ("flight", "loss", "fix"),
    [
        (without_truth(flown(10)), "leo", "use --loss self"),
        (flown(10), "adam", "choose one of leo, surrogate, self"),
        (flown(40), "", "too little to tune on"),
        (Simulation().wait(10).flight(), "", "give a longer flight"),
        (Simulation(start_m=1.0).hover(0.7).flight(), "", "give a longer flight"),
    ],
)
def test_what_cant_be_tuned_is_refused_with_the_fix(flight, loss, fix):
    with pytest.raises(HeightFusionError, match=fix):
        tune([flight], loss=loss)
