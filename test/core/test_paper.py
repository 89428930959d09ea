import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor

from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.analysis.simulator import Barometer, RangeSensor, Simulation
from ssl_height_fusion.core.paper.cues import BUFFER_SIZE, Pairs
from ssl_height_fusion.core.paper.model import fit_model
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Verdict

both_primaries = pytest.mark.parametrize("primary", ["range", "pressure"])


def paper(**settings):
    return HeightEstimator(Parameters(method="paper", **settings))


def run(estimator, rows):
    """Each row's last estimate, with its error."""
    estimates = {}
    for row in rows.itertuples():
        if not math.isnan(row.pressure_pa):
            estimates[row.Index] = estimator.add_pressure(row.time_s, row.pressure_pa)
        if not math.isnan(row.range_m):
            estimates[row.Index] = estimator.add_range(row.time_s, row.range_m)
    estimates = {index: estimate for index, estimate in estimates.items() if estimate}
    table = pd.DataFrame(estimates.values(), index=estimates.keys())
    return table.assign(
        error_m=(table.height_m - rows.truth_m).abs(), sigma_m=table.variance_m2**0.5
    )


def up_and_down(range_sensor=None, barometer=None):
    simulation = Simulation(range_sensor, barometer, start_m=1.0)
    return simulation.climb(2.0).climb(-2.0).climb(2.0).climb(-1.5).hover(3, 0.1)


@both_primaries
def test_beats_the_sonar_on_the_papers_flight(flights, primary):
    rows = pd.read_csv(flights / "csv" / "ardrone_paper.csv")
    fused = run(paper(primary=primary), rows)
    assert len(fused) == 314
    assert fused.error_m.mean() <= 0.175
    assert 0.7 < fused.sigma_m.mean() * math.sqrt(2 / math.pi) / fused.error_m.mean() < 1.4


def test_finds_the_sonars_noise_without_truth(flights):
    estimator = paper()
    run(estimator, pd.read_csv(flights / "csv" / "ardrone_paper.csv"))
    assert estimator.learning().range_noise_m == pytest.approx(0.288, abs=0.002)
    assert estimator.learning().fusion_pays


def test_publishes_the_primary_cue_until_trained():
    estimator = paper(primary_noise_m=0.05)
    assert estimator.add_pressure(0.0, 101_000.0) is None
    estimate = estimator.add_range(0.0, 1.2)
    assert estimate.height_m == estimate.altitude_m == 1.2
    assert estimate.variance_m2 == pytest.approx(0.05**2)
    assert estimator.learning().fusion_pays is None


def test_pressure_alone_starts_at_zero_and_doubts_it():
    estimate = paper(primary="pressure").add_pressure(0.0, 95_000.0)
    assert estimate.height_m == 0.0
    assert estimate.variance_m2 > 4.0


@both_primaries
@pytest.mark.parametrize(("range_hz", "pressure_hz"), [(20, 50), (47, 9)])
def test_fusion_beats_either_noisy_cue_at_unequal_rates(primary, range_hz, pressure_hz):
    simulation = up_and_down(RangeSensor(range_hz, noise_m=0.25), Barometer(pressure_hz))
    fused = run(paper(primary=primary), simulation.flight().rows).query("time_s > 9")
    assert fused.error_m.mean() < 0.9 * 0.25 * math.sqrt(2 / math.pi)
    assert (fused.error_m < 1.96 * fused.sigma_m).mean() > 0.85
    speed_error = fused.speed_mps.to_numpy() - simulation.truth(fused.time_s).speed_mps.to_numpy()
    assert 0.3 < np.mean(speed_error**2 / fused.speed_variance_m2ps2) < 1.5


@pytest.mark.parametrize("hover_s", [None, 1, 20])
@pytest.mark.parametrize("gone", [math.inf, math.nan])
def test_variance_admits_that_the_mapping_cannot_extrapolate(hover_s, gone):
    simulation = Simulation(start_m=1.5).hover(hover_s) if hover_s else up_and_down()
    gone_s = simulation.now_s
    rows = simulation.overwrite("range", gone).climb(10.0, 1.0).flight().rows
    fused = run(paper(), rows).query(f"time_s > {gone_s}")
    assert fused.error_m.iloc[-1] > 8.0
    assert (fused.error_m < 4 * fused.sigma_m).all()
    assert fused.sigma_m.iloc[-1] < 1.5 * fused.error_m.iloc[-1]


def test_a_false_echo_widens_the_variance():
    rows = up_and_down().offset("range", 2.0, 0.1).hover(1).flight().rows
    fused = run(paper(), rows)
    assert fused.error_m.max() > 1.0
    assert (fused.error_m < np.maximum(0.3, 4 * fused.sigma_m)).all()


@both_primaries
def test_pressures_kilometres_off_do_no_harm(primary):
    def flown(glitch_pa):
        simulation = Simulation(start_m=1.0).overwrite("pressure", glitch_pa, 0.02, every_s=3.0)
        estimator = paper(primary=primary)
        fused = run(estimator, simulation.climb(2.0).climb(-2.0).hover(2).flight().rows)
        assert np.ptp(estimator.mapping().pressure_altitudes_m) < 4.0
        return fused.query("time_s > 1").error_m.mean(), estimator.pressure.rejections

    (error_m, rejections), (clean_error_m, _) = flown(70_000.0), flown(math.nan)
    assert error_m == pytest.approx(clean_error_m, rel=0.2)
    assert rejections[Verdict.OUTLIER] >= 3


@both_primaries
def test_constant_readings_give_a_positive_variance(primary):
    rows = pd.DataFrame({"time_s": np.arange(100) / 10, "range_m": 1.0, "pressure_pa": 1e5})
    fused = run(paper(primary=primary), rows.assign(truth_m=1.0))
    assert fused.error_m.iloc[-1] < 1e-6
    assert np.isfinite(fused.to_numpy()).all()
    assert (fused.variance_m2 > 0).all()


@both_primaries
def test_the_curve_follows_the_pairs(primary):
    estimator = paper(primary=primary)
    run(estimator, up_and_down(barometer=Barometer(noise_pa=0.5, scale=0.6)).flight().rows)
    mapping = estimator.mapping()
    slope = np.polyfit(mapping.curve_pressure_altitudes_m, mapping.curve_heights_m, 1)[0]
    assert slope == pytest.approx(0.6, abs=0.03)
    assert estimator.learning().pressure_scale == pytest.approx(0.6, abs=0.03)


def test_paused_learning_keeps_the_buffer():
    estimator, rows = paper(), up_and_down().flight().rows
    run(estimator, rows[:600])
    estimator.set_learning(False)
    before = estimator.mapping().heights_m
    assert run(estimator, rows[600:]).error_m.mean() < 0.05
    assert estimator.mapping().heights_m == before


@pytest.mark.parametrize("lag_s", [-0.3, 0.0, 0.3])
def test_pairs_are_nearest_in_time_whatever_the_order_of_arrival(lag_s):
    pairs = Pairs()
    events = [(t + lag_s, t, pairs.add_height) for t in np.arange(0.003, 100, 1 / 13)]
    events += [(t, t, pairs.add_altitude) for t in np.arange(0, 100, 1 / 50)]
    for _, time_s, add in sorted(events, key=lambda event: event[0]):
        add(time_s, time_s)
    assert len(pairs) == BUFFER_SIZE
    assert np.abs(np.subtract(pairs.altitudes_m, pairs.heights_m)).max() <= 0.0101


def test_the_table_is_the_knn_fitted_without_the_held_out_pairs():
    inputs, targets, queries = np.random.default_rng(0).normal(size=(3, 600))
    slices = fit_model(inputs, targets)
    with pytest.raises(StopIteration) as finished:
        while True:
            next(slices)
    kept = np.arange(600) % 4 != 1
    expected = (
        KNeighborsRegressor(3).fit(inputs[kept, None], targets[kept]).predict(queries[:, None])
    )
    assert [finished.value.value.predict(query) for query in queries] == pytest.approx(expected)


def test_importing_the_method_leaves_scikit_learn_unloaded():
    code = "import sys, ssl_height_fusion.core.paper.method; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60, check=False).returncode == 0


@both_primaries
@given(st.lists(st.tuples(st.floats(-2, 5) | st.floats(), st.floats(0, 1e3), st.floats(2e4, 1e5))))
def test_any_readings_after_training_give_finite_estimates(primary, readings):
    estimator, time_s = paper(primary=primary), 0.0
    training = [(0.1, 1.0 + step / 30, 1e5 - step / 3) for step in range(30)]
    for step_s, range_m, pressure_pa in training + readings:
        time_s += step_s
        pressured = estimator.add_pressure(time_s, pressure_pa)
        for estimate in filter(None, [pressured, estimator.add_range(time_s, range_m)]):
            assert np.isfinite(estimate).all()
            assert min(estimate.variance_m2, estimate.speed_variance_m2ps2) > 0
