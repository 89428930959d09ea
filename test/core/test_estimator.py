import math

import numpy as np
import pytest
from flying import fly
from hypothesis import given
from hypothesis import strategies as st

from ssl_height_fusion import Estimate, HeightEstimator, Parameters
from ssl_height_fusion.analysis.simulator import Imu, RangeSensor, Simulation
from ssl_height_fusion.core.adaptive import schedule
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.records import Mode, Verdict

ANY = st.floats()
MESSAGES = st.lists(
    st.tuples(
        st.sampled_from(["add_range", "add_pressure", "add_imu"]),
        st.floats(-1.5, 3.0) | st.sampled_from([0.0, 0.05, 3600.0]) | ANY,
        st.floats(-2.0, 1000.0) | st.floats(2e4, 1.4e5) | ANY,
        st.floats(0.0, 3.0) | ANY,
        st.floats(0.0, 50.0) | ANY,
        st.sampled_from([1, 1, 7, 40]),
    ),
    max_size=25,
)


def hover(estimator, start_s=0.0, duration_s=3.0, range_m=1.5):
    rng = np.random.default_rng(0)
    for time_s in np.arange(start_s, start_s + duration_s, 0.05).tolist():
        estimator.add_pressure(time_s, 101_325.0 + rng.normal(0.0, 3.0))
        estimate = estimator.add_range(time_s, range_m + rng.normal(0.0, 0.02))
    return estimate


@given(MESSAGES, st.booleans())
def test_no_input_gives_an_error_or_a_value_that_is_not_finite(messages, flying):
    estimator, now_s = HeightEstimator(), 3.0
    if flying:
        hover(estimator)
    for name, gap_s, *fields, count in messages:
        for _ in range(count):
            arguments = fields[:1] if name == "add_pressure" else fields
            estimate = getattr(estimator, name)(now_s + gap_s, *arguments)
            now_s += gap_s if 0.0 < gap_s < 1e6 else 0.0
            if estimate:
                assert all(map(math.isfinite, estimate))
                assert min(estimate[2::2]) > 0.0
    assert math.isfinite(estimator.learning().range_noise_m)
    Parameters().updated(estimator.learned())


@pytest.mark.parametrize("size", [0.1, 3.0, 1e30])
def test_any_finite_weights_give_finite_output(monkeypatch, seed, size):
    rng, network = np.random.default_rng(seed), schedule.shipped()
    drawn = {
        name: rng.normal(0, size, getattr(network, name).shape) for name in network._fields[:4]
    }
    monkeypatch.setattr(schedule, "shipped", lambda: network._replace(**drawn))
    rows, _ = fly(Simulation(imu=Imu()).take_off().drop("range", 3, 6).hover(15, 0.2))
    estimates = rows[list(Estimate._fields)]
    assert len(estimates) > 1000
    assert np.isfinite(estimates).all(axis=None)
    assert (estimates.filter(like="variance") > 0).all(axis=None)


def test_later_input_never_changes_earlier_estimates():
    simulation = Simulation(imu=Imu()).take_off().hover(10, 0.2)
    early, _ = fly(simulation)
    whole, _ = fly(simulation.climb(1.0))
    assert np.allclose(early.height_m, whole.height_m.iloc[: len(early)], atol=1e-9)


def test_epoch_stamps_give_the_same_heights():
    assert hover(HeightEstimator(), 1.8e9).height_m == pytest.approx(
        hover(HeightEstimator()).height_m, abs=0.005
    )


@pytest.mark.parametrize("silence_s", [10.0, 3600.0])
def test_status_is_invalid_while_nothing_comes_and_recovers(silence_s):
    estimator = HeightEstimator()
    assert estimator.status(0.0).mode is Mode.WAITING
    hover(estimator)
    assert estimator.status(3.0).valid
    assert estimator.status(3.3).valid  # a short stall is no loss
    assert estimator.status(3.6)[:2] == (False, Mode.LOST)
    assert estimator.add_pressure(3.0 + silence_s, 0.0) is None
    estimate = hover(estimator, 3.0 + silence_s, 0.5, range_m=2.5)
    assert estimate.height_m == pytest.approx(2.5, abs=0.05)
    assert estimator.status(estimate.time_s).valid


def test_very_late_samples_are_dropped_and_a_new_timeline_restarts():
    estimator = HeightEstimator()
    hover(estimator, 100.0)
    assert estimator.add_range(50.0, 3.0) is None
    assert estimator.range.verdict is Verdict.LATE
    assert estimator.add_range(102.99, 1.5)
    for backlog_s in np.arange(101.0, 101.1, 0.001):
        estimator.add_imu(backlog_s, 0.0, 0.0)
    assert hover(estimator, 103.0, 0.2)
    assert estimator.status(103.2).resets == 0
    assert hover(estimator, 0.0, range_m=0.8).height_m == pytest.approx(0.8, abs=0.05)
    assert estimator.status(3.0).resets == 1


def test_zeroing_the_altitude_leaves_the_height():
    estimator = HeightEstimator()
    hover(estimator)
    estimator.zero_altitude()
    hover(estimator, 3.0, 1.0)
    estimator.zero_altitude()
    estimate = hover(estimator, 4.0, 1.0)
    assert (estimate.height_m, estimate.altitude_m) == pytest.approx((1.5, 0.0), abs=0.06)


def test_the_mounting_position_is_taken_out():
    estimator = HeightEstimator(Parameters(range_position_m=(0.4, 0.0, -0.1)))
    pitch_rad = 0.3  # nose down, so the sensor is lower than the centre
    estimator.add_imu(0.0, 0.0, pitch_rad, up_x=-math.sin(pitch_rad))
    sensor_m = 2.0 - 0.4 * math.sin(pitch_rad) - 0.1 * math.cos(pitch_rad)
    sighting = estimator.geometry.sight(0.0, sensor_m / math.cos(pitch_rad), 0.0, 4.0)
    assert sighting.height_m == pytest.approx(2.0)


def test_a_stall_is_invalid_once_the_vehicle_may_have_moved_too_far():
    estimator = HeightEstimator(Parameters(max_sigma_m=0.3))
    hover(estimator)
    assert estimator.status(3.0).valid
    assert not estimator.status(3.3).valid


def test_a_known_delay_is_made_up_for():
    simulation = Simulation(RangeSensor(delay_s=0.2, max_m=20.0)).take_off(12.0, 1.0)
    assert fly(simulation)[0].loc[6:12].error_m.mean() > 0.15
    assert fly(simulation, range_delay_s=0.2)[0].loc[6:12].error_m.mean() < 0.08


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"metod": "paper"}, "did you mean method"),
        ({"method": "ekf"}, "adaptive or paper"),
        ({"max_tilt_rad": 3}, "from 0.05 to 1.4 rad"),
        ({"range_delay_s": math.nan}, "range_delay_s"),
        ({"surface_model": "yes"}, "true or false"),
        ({"range_position_m": [1, 2]}, "list of 3"),
        ({"primary": "pressure"}, "method adaptive can't honour primary"),
        ({"method": "paper", "surface_model": False}, "can't honour surface_model"),
        ({"range_min_m": 2, "range_max_m": 1}, "not above"),
    ],
)
def test_a_bad_parameter_is_named_with_its_fix(values, message):
    with pytest.raises(HeightFusionError, match=message):
        Parameters().updated(values)
