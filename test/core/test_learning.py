"""What the adaptive method learns, on simulated vehicles."""

import numpy as np
import pytest
from flying import blunders, fly

from ssl_height_fusion import HeightEstimator, Parameters
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Barometer, RangeSensor, Simulation


def laps(simulation, count, low_m=1.0, high_m=3.0):
    for _ in range(count):
        simulation.climb_to(high_m).hover(3, 0.1).climb_to(low_m).hover(3, 0.02)
    return simulation


@pytest.mark.parametrize("rate_hz", [1, 10, 200])
@pytest.mark.parametrize("noise_m", [0.008, 0.05, 0.3])
def test_any_sensor_is_learned_and_the_interval_is_honest(seed, noise_m, rate_hz):
    sensors = RangeSensor(rate_hz, noise_m=noise_m, max_m=8.0), Barometer(min(rate_hz, 50))
    simulation = laps(Simulation(*sensors, seed=seed, start_m=2.0), 16 if rate_hz == 1 else 3, 2, 4)
    rows, estimator = fly(simulation)
    late = rows.loc[simulation.now_s / 2 :].query("range_verdict != ''")
    assert late.error_m.mean() < max(0.8 * noise_m, 0.06 if rate_hz == 1 else 0.01)
    assert (late.error_m < 1.96 * late.sigma_m).mean() > 0.9
    assert len(blunders(rows)) < 0.005 * len(rows)
    assert rows.terrain_steps.iloc[-1] == 0
    if rate_hz > 1 and noise_m > 0.01:
        assert estimator.learning().range_noise_m == pytest.approx(noise_m, rel=0.35)


def test_range_noise_that_grows_with_height_is_learned(seed):
    sensor = RangeSensor(noise_m=0.0, noise_per_m=0.04, max_m=8.0)
    simulation = laps(Simulation(sensor, seed=seed).take_off(), 3, high_m=4.0)
    assert fly(simulation)[1].learning().range_noise_m == pytest.approx(0.04, rel=0.35)
    high = fly(simulation.climb_to(4.0).hover(2))[1]
    assert high.learning().range_noise_m == pytest.approx(0.16, rel=0.35)


@pytest.mark.parametrize("range_noise_m", [0.02, 0.3])
@pytest.mark.parametrize("scale", [0.6, 1.0, 1.15])
def test_the_scale_is_learned_whatever_the_noise(seed, scale, range_noise_m):
    sensors = RangeSensor(noise_m=range_noise_m, max_m=6.0), Barometer(noise_pa=6.0, scale=scale)
    simulation = laps(Simulation(*sensors, seed=seed).take_off(), 8, 1.5, 4.0)
    rows, estimator = fly(simulation.climb_to(20.0, 1.0).hover(3))
    assert estimator.learning().pressure_scale == pytest.approx(scale, rel=0.06)
    assert rows.error_m.iloc[-1] < min(1.2, 2 * rows.sigma_m.iloc[-1])


def test_the_barometers_noise_is_learned(seed):
    barometer = Barometer(noise_pa=2.4, coloured_pa=6.0, coloured_s=6.0)
    _, estimator = fly(Simulation(barometer=barometer, seed=seed).take_off().hover(90, 0.1))
    assert estimator.learning().pressure_noise_m == pytest.approx(0.2, rel=0.25)
    assert estimator.mapping().secondary_variance_m2 ** 0.5 == pytest.approx(0.5 / 1.14, rel=0.4)


def test_ground_effect_is_learned_and_outlasts_a_long_hover(seed):
    barometer = Barometer(ground_effect_pa=12.0, ground_effect_m=1.2)
    simulation = laps(Simulation(barometer=barometer, seed=seed).take_off(), 7, 0.3, 2.0)
    simulation.climb_to(2.0).hover(150).drop("range").climb_to(0.4).hover(2)
    rows, _ = fly(simulation)
    assert rows.error_m.iloc[-50:].mean() < 0.3  # the barometer alone reads 0.67 m low


def test_no_correction_is_made_up_from_noise(seed):
    barometer = Barometer(coloured_pa=3.0, drift_pa_per_root_s=0.5)
    _, estimator = fly(laps(Simulation(barometer=barometer, seed=seed).take_off(), 8))
    mapping, scale = estimator.mapping(), estimator.learning().pressure_scale
    bends_m = np.array(mapping.curve_pressure_altitudes_m) - np.divide(
        mapping.curve_heights_m, scale
    )
    assert np.ptp(bends_m) < 0.15


def test_the_mapping_holds_the_pairs_and_a_curve_through_them(seed):
    _, estimator = fly(laps(Simulation(seed=seed).weather(24, 60).take_off(), 3))
    mapping = estimator.mapping()
    curve_m = np.interp(
        mapping.heights_m, mapping.curve_heights_m, mapping.curve_pressure_altitudes_m
    )
    assert np.median(np.abs(curve_m - mapping.pressure_altitudes_m)) < 0.3
    assert np.ptp(mapping.curve_heights_m) > 2.0


def test_rejected_readings_never_enter_the_buffer(seed):
    simulation = Simulation(seed=seed).take_off().hover(10, 0.05).offset("range", 2.0, 0.15, 1.0)
    simulation.hover(15, 0.05).freeze("range", 4).climb(-0.8).hover(10, 0.05)
    heights_m = fly(simulation)[1].mapping().heights_m
    assert len(heights_m) > 40
    assert max(heights_m) < 1.75


def test_a_parked_vehicle_has_no_model_to_save():
    assert not fly(Simulation(RangeSensor(min_m=0.0)).terrain(-0.2).wait(40))[1].learned()


def test_paused_learning_keeps_the_model():
    flight = laps(Simulation().take_off(), 3).flight()
    flight.rows["command"] = np.where(flight.rows.time_s == 20.0, "pause_learning", "")
    models = {}
    replay(flight, None, lambda time_s, estimator: models.update({time_s: estimator.learned()}))
    paused = [model for time_s, model in models.items() if time_s > 21.0]
    assert paused[0]
    assert all(model == paused[0] for model in paused)


def test_a_warm_start_knows_the_vehicle_but_not_the_weather(seed):
    def vehicle(ground_pa, seed):
        return Simulation(barometer=Barometer(scale=0.7, ground_pa=ground_pa), seed=seed)

    learned = fly(laps(vehicle(101_325.0, seed).take_off(), 4))[1].learned()
    next_day = vehicle(98_000.0, seed + 100).take_off(1.0).drop("range").climb(5.0, 1.0).hover(2)
    assert fly(next_day, **learned)[0].error_m.iloc[-1] < 0.5 < fly(next_day)[0].error_m.iloc[-1]
    assert HeightEstimator(Parameters().updated(learned)).learning().pressure_scale < 0.75


@pytest.mark.parametrize("over_s", [1.0, 4.0])
def test_uneven_ground_does_not_teach_a_scale(seed, over_s):
    simulation = Simulation(seed=seed).take_off().hover(5)
    for _ in range(4):
        simulation.terrain(0.8, over_s, duration_s=6).hover(12)
    rows, estimator = fly(simulation.drop("range").climb(10.0, 1.0).hover(2))
    assert estimator.learning().pressure_scale == pytest.approx(1.0, abs=0.1)
    assert blunders(rows.iloc[-500:]).empty
