import math

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion.analysis.simulator import (
    Barometer,
    Imu,
    LandDetector,
    OutsideAltitude,
    RangeSensor,
    Simulation,
    Surface,
)
from ssl_height_fusion.analysis.simulator.scenarios import SCENARIOS, script, simulate
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.errors import HeightFusionError

EXACT = RangeSensor(noise_m=0.0), Barometer(noise_pa=0.0)


def readings(simulation, column):
    return simulation.flight().rows.set_index("time_s")[column].dropna()


def test_default_sensors_have_the_stated_rates_and_noise():
    rows = Simulation(start_m=1.5).hover(100).flight().rows
    assert (rows.range_m.count(), rows.pressure_pa.count()) == (2000, 5000)
    assert rows.range_m.std() == pytest.approx(0.02, rel=0.05)
    assert rows.pressure_pa.std() == pytest.approx(3.0, rel=0.05)
    assert (rows.truth_m == 1.5).all()
    assert "accel_z_mps2" not in rows


def test_the_path_is_smooth_and_the_imu_integrates_to_it():
    simulation = Simulation(imu=Imu(1000, noise_mps2=0.0)).take_off().hover(6, 0.2).land().wait(1)
    accel = readings(simulation, "accel_z_mps2")
    truth = simulation.truth(accel.index)
    assert accel.abs().max() < 2.0
    assert np.abs(accel.to_numpy().cumsum().cumsum() / 1e6 - truth.altitude_m).max() < 0.01
    assert truth.speed_mps[3500] == pytest.approx(0.5)
    assert truth.height_m.iloc[-1] == pytest.approx(0.0)


def test_terrain_changes_the_range_but_not_the_pressure():
    simulation = Simulation(*EXACT, start_m=1.5).hover(1).terrain(0.75, duration_s=2).hover(3)
    simulation.terrain(0.5, over_s=2).hover(3)
    ranges = readings(simulation, "range_m")[[0.95, 1.0, 2.95, 3.0, 5.0, 6.5]]
    assert ranges.tolist() == pytest.approx([1.5, 0.75, 0.75, 1.5, 1.25, 1.0])
    assert readings(simulation, "pressure_pa").nunique() == 1


def test_tilt_lengthens_the_range():
    simulation = Simulation(*EXACT, Imu(), start_m=1.5).tilt(math.pi / 3).hover(2)
    assert readings(simulation, "range_m")[1.0] == pytest.approx(3.0)
    assert readings(simulation, "tilt_rad")[1.0] == pytest.approx(math.pi / 3, abs=0.02)


def test_range_limits_give_the_sensors_codes():
    sensor = RangeSensor(too_close=0.1, no_echo=0.0, declared_limits_m=(0.0, 1000.0))
    rows = Simulation(sensor).take_off(6.0, 2.0).flight().rows.dropna()
    assert (rows.range_m.iloc[0], rows.range_m.iloc[-1], rows.range_max_m.iloc[0]) == (0.1, 0, 1000)


def test_range_is_delayed_quantised_and_repeated():
    sensor = RangeSensor(10, delay_s=0.2, repeats=5, noise_m=0.0, step_m=0.01)
    simulation = Simulation(sensor, start_m=1.0).climb(2.0)
    ranges = readings(simulation, "range_m")
    expected_m = round(simulation.truth(1.8).height_m[0] + 1e-9, 2)
    assert ranges.loc[2.0:2.09].tolist() == pytest.approx([expected_m] * 5, abs=0.0101)
    assert ranges.loc[2.0:2.09].nunique() == 1
    assert ranges[2.1] - ranges[2.0] == pytest.approx(0.05, abs=0.0101)
    assert np.allclose(ranges, ranges.round(2))


def test_each_surface_has_its_own_faults():
    rough = Surface("rough", 2.0, 0.1, 0.2, lambda height_m, tilt_rad: 0.15 * height_m)
    simulation = (
        Simulation(RangeSensor(200, max_m=9), start_m=2.0).hover(5).surface(rough).hover(50)
    )
    ranges = readings(simulation, "range_m")
    assert ranges.loc[:4.999].between(1.9, 2.1).all()
    assert np.isinf(ranges.loc[5.0:]).mean() == pytest.approx(0.3, abs=0.02)
    heard = ranges.loc[5.0:].replace(math.inf, math.nan).dropna()
    assert [(heard < 1.85).mean(), (heard > 2.2).mean()] == pytest.approx([0.09, 0.2], abs=0.02)
    assert simulation.truth([6.0, 1.0]).surface.tolist() == ["rough", "floor"]


def test_barometer_scale_and_unit():
    simulation = Simulation(barometer=Barometer(noise_pa=0.0, scale=0.5, unit_pa=100.0))
    pressures = readings(simulation.take_off(10.0).hover(1), "pressure_pa")
    assert pressure_altitude(pressures.iloc[-1]) == (pytest.approx(20.0, abs=0.02), "hPa")


def test_ground_effect_needs_motors_and_nearness():
    simulation = Simulation(barometer=Barometer(noise_pa=0.0, ground_effect_pa=30.0))
    pressures = readings(
        simulation.wait(1).hover(1).climb(1).hover(1).land().wait(1), "pressure_pa"
    )
    shifts_pa = [*pressures[[0.5, 1.5, 5.0]], pressures.iloc[-1]] - np.float64(101_325)
    assert shifts_pa == pytest.approx([0.0, 30.0, -12.0, 0.0], abs=0.05)


@pytest.mark.parametrize("rate_hz", [1, 50])
def test_slow_barometer_noise_does_not_depend_on_the_rate(rate_hz):
    def pressures(**noise):
        barometer = Barometer(rate_hz, noise_pa=0.0, **noise)
        return readings(Simulation(RangeSensor(1), barometer).wait(2000), "pressure_pa")[::rate_hz]

    coloured = pressures(coloured_pa=2.0, coloured_s=1.0)
    assert [coloured.std(), coloured.autocorr()] == pytest.approx([2.0, 1 / math.e], rel=0.15)
    assert pressures(drift_pa_per_root_s=0.5).diff().std() == pytest.approx(0.5, rel=0.1)


def test_faults_touch_only_their_windows():
    simulation = Simulation(start_m=1.0).hover(1).offset("range", 2.0, 0.15, every_s=1.0)
    simulation.freeze("pressure", 1.0).hover(2).drop("pressure", 0.5).hover(1)
    ranges, pressures = readings(simulation, "range_m"), readings(simulation, "pressure_pa")
    assert ranges.index[ranges > 2].tolist() == [1, 1.05, 1.1, 2, 2.05, 2.1, 3, 3.05, 3.1]
    assert pressures.loc[0.97:2.01].nunique() == 3
    assert pressures.loc[2.97:3.51].index.tolist() == [2.98, 3.5]


def test_garbage_and_weather():
    simulation = Simulation(*EXACT, start_m=1.0).garble("range", 2, 4, 1).weather(150, 10).hover(11)
    ranges, pressures = readings(simulation, "range_m"), readings(simulation, "pressure_pa")
    assert ranges.between(2, 4).sum() == ranges.loc[:0.99].nunique() == 20
    assert pressures[5.0] - pressures[0.0] == pytest.approx(75.0)


def test_more_range_sensors_have_their_own_limits_noise_and_faults():
    def rows(*more):
        simulation = Simulation(more_ranges=more, start_m=3.0).hover(1).freeze("range2", 1)
        return simulation.climb(3.0).flight().rows.set_index("time_s")

    both = rows(RangeSensor(10, max_m=40.0), RangeSensor())
    pd.testing.assert_series_equal(both.range_m, rows().range_m)
    assert both.range2_m.loc[1.0:1.99].nunique() == 1
    assert both.range3_m[0.0] != both.range_m[0.0]
    assert both.loc[7.4, ["range_m", "range2_m", "range2_max_m"]].tolist() == pytest.approx(
        [math.inf, 6.0, 40.0], abs=0.06
    )


def test_the_land_detector_needs_a_second_of_rest():
    simulation = Simulation(land_detector=LandDetector()).take_off(1.0).land(0.5).wait(3)
    landed = readings(simulation, "landed")
    assert landed[[0.0, 2.0, 2.2, 7.6, 8.2]].tolist() == [1, 1, 0, 0, 1]


def test_an_outside_altitude_has_its_own_origin_and_ignores_terrain():
    simulation = Simulation(outside=OutsideAltitude(noise_m=0.0, coloured_m=0.0), start_m=2.0)
    simulation.terrain(1.0).hover(1).offset("outside", 5.0).hover(1).drop("outside", 1).hover(2)
    altitudes = readings(simulation, "outside_altitude_m")
    assert altitudes[[0.8, 1.0, 3.0]].tolist() == [122, 127, 127]
    assert altitudes.loc[2.0:2.9].empty


def test_a_low_pass_filter_makes_the_barometer_trail_a_climb():
    def altitude_m(low_pass_s):
        barometer = Barometer(noise_pa=0.0, low_pass_s=low_pass_s)
        pressures = readings(Simulation(barometer=barometer).climb(10.0, 1.0), "pressure_pa")
        return pressure_altitude(pressures[8.0])[0]

    assert altitude_m(0.0) - altitude_m(0.8) == pytest.approx(0.8, abs=0.02)


def test_a_path_through_the_ground_is_refused():
    with pytest.raises(ValueError, match="underground"):
        Simulation(start_m=0.5).terrain(0.75).hover(1).flight()


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios_repeat_with_their_seed(name):
    flight = simulate(name, seed=3)
    pd.testing.assert_frame_equal(flight.rows, simulate(name, seed=3).rows)
    assert not flight.rows.equals(simulate(name, seed=4).rows)
    assert flight.simulated
    assert flight.rows.truth_m.iloc[[0, -1]].tolist() == pytest.approx([0.0, 0.0])


def test_a_duration_repeats_the_lap_and_cuts_it():
    assert script("demo").now_s == pytest.approx(60, abs=3)
    rows = simulate("demo", duration_s=150).rows
    assert rows.time_s.iloc[-1] == pytest.approx(150, abs=0.03)
    assert rows.query("time_s > 125").truth_m.max() > 2.5


@pytest.mark.parametrize(
    "arguments",
    [("moon",), ("demo", -1), ("demo", 0, 0.0), ("demo", 0, math.nan), ("demo", 0, 1e9)],
)
def test_bad_scenario_arguments_are_refused(arguments):
    with pytest.raises(HeightFusionError):
        simulate(*arguments)
