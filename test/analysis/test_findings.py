from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion import Parameters
from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.findings import find_faults
from ssl_height_fusion.analysis.evaluation.reference import as_logged
from ssl_height_fusion.analysis.evaluation.summary import summarise
from ssl_height_fusion.analysis.simulator import (
    Barometer,
    Imu,
    OutsideAltitude,
    RangeSensor,
    Simulation,
)
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.parameter_file import read_parameter_file

RANGE, BAROMETER, IMU = RangeSensor(max_m=12.0), Barometer(coloured_pa=1.0), Imu()
seeds = pytest.mark.parametrize("seed", range(3))


def flown(seed, sensor=RANGE, barometer=BAROMETER, imu=IMU, saturates_m=np.inf, **more):
    simulation = Simulation(sensor, barometer, imu, seed=seed, **more)
    simulation.overwrite("range", lambda _, ranges_m: np.minimum(ranges_m, saturates_m))
    simulation.wait(3).take_off(2).hover(20, 0.3).climb_to(10, 1.5).hover(8, 0.2)
    flight = simulation.climb_to(2, 1.5).hover(20, 0.3).land().wait(4).flight()
    return replace(flight, rows=flight.rows.drop(columns="truth_m"))


def found(flight, **parameters):
    return {it.name: it for it in find_faults(as_logged(flight, Parameters(**parameters)))}


@seeds
def test_a_healthy_vehicle_has_nothing_to_fix(seed):
    assert not found(flown(seed)) and not found(flown(seed, imu=None))


@seeds
def test_a_late_range_is_measured_and_its_setting_cures_it(seed):
    flight = flown(seed, replace(RANGE, delay_s=0.15))
    (finding,) = found(flight).values()
    assert finding.settings == {"range_delay_s": pytest.approx(0.15, abs=0.021)}
    assert not found(flight, **finding.settings)


@seeds
def test_without_an_imu_a_range_far_behind_the_barometer_is_late(seed):
    (finding,) = found(flown(seed, replace(RANGE, delay_s=0.35), imu=None)).values()
    assert finding.settings == {"range_delay_s": pytest.approx(0.35, abs=0.08)}


def test_each_range_sensor_gets_its_own_setting():
    (finding,) = found(flown(0, more_ranges=[replace(RANGE, delay_s=0.2)])).values()
    assert finding.settings == {"range2_delay_s": pytest.approx(0.2, abs=0.021)}


@seeds
def test_a_saturated_range_gets_a_limit_that_cures_it(seed):
    flight = flown(seed, saturates_m=6.4)
    (finding,) = found(flight).values()
    assert finding.settings == {"range_max_m": 6.0} and "limit of 12.0 m" in finding.text
    assert not found(flight, **finding.settings)


@seeds
@pytest.mark.parametrize("silent_s", [0.0, 1.0])
def test_scattered_false_echoes_above_the_reach_get_a_limit_that_cures_them(seed, silent_s):
    simulation = Simulation(RANGE, BAROMETER, seed=seed).take_off(2).hover(10, 0.3).climb_to(4, 1.5)
    simulation.garble("range", 3.0, 4.7, 32).overwrite("range", np.inf, silent_s, every_s=2.5)
    flight = simulation.climb_to(30, 2).hover(4).climb_to(4, 2).climb_to(2).hover(5).flight()
    flight = replace(flight, rows=flight.rows.drop(columns="truth_m"))
    settings = found(flight)["range saturates"].settings
    assert 2.7 < settings["range_max_m"] < 3.2
    assert "range saturates" not in found(flight, **settings)


@seeds
def test_a_range_that_says_it_has_no_echo_does_not_saturate(seed):
    assert not found(flown(seed, replace(RANGE, max_m=3.0)))


def test_a_fault_is_found_hours_into_a_log():
    flight = flown(0, saturates_m=6.4)
    rows = pd.concat([flight.rows.head(200), flight.rows.assign(time_s=flight.rows.time_s + 1e4)])
    assert "range saturates" in found(replace(flight, rows=rows.reset_index(drop=True)))


def test_a_hover_under_a_drifting_barometer_is_no_saturation():
    simulation = Simulation(imu=IMU).take_off(3.0).weather(-120, 45).hover(45).land()
    assert "range saturates" not in found(simulation.flight())


@seeds
@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ({"barometer": replace(BAROMETER, low_pass_s=0.7)}, "barometer lags", "low-pass"),
        ({"barometer": replace(BAROMETER, ground_effect_pa=30)}, "barometer wash", "foam"),
        ({"imu": Imu(motor_bias_mps2=1.0)}, "accelerometer biased", "+1.0 m/s²"),
        ({"sensor": replace(RANGE, rate_hz=1)}, "range slow", "only 1.0 Hz"),
    ],
)
def test_each_fault_is_named_alone(seed, fault, name, words):
    findings = found(flown(seed, **fault))
    assert list(findings) == [name] and words in findings[name].text


def test_a_slow_px4_log_names_the_logging_profile():
    flight = replace(flown(0, replace(RANGE, rate_hz=1)), sources={"range": "distance_sensor.0"})
    assert "SDLOG_PROFILE" in found(flight)["range slow"].text


def test_the_known_faults_of_real_flights_are_found(flights):
    short, dipping = (
        found(read_flight(flights / "csv" / f"tum_{it}.csv")) for it in ("tf1_short", "tf2")
    )
    assert short["range late"].settings == {"range_delay_s": pytest.approx(0.12, abs=0.03)}
    assert "accelerometer biased" in short and "barometer wash" in dipping
    echoing = read_flight(flights / "csv" / "inav_3dr_sonar.csv")
    assert found(echoing)["range saturates"].settings == {"range_max_m": 2.5}
    assert not found(echoing, range_max_m=2.5) and not found(echoing, range_max_m=2.4)


@pytest.mark.parametrize(
    ("sources", "words"),
    [
        ({"range": "RFND.0"}, "preset:=mavros_ardupilot gnss:=mavros/global_position/raw/fix"),
        (
            {"range": "distance_sensor.0", "outside_altitude": "odometry.0"},
            "preset:=mavros_px4 visual_odometry:=/your/visual_odometry",
        ),
        (
            {"range": "/a; rm b", "pressure": "/baro"},
            "'range:=/a; rm b' gnss:=/your/gnss pressure:=/baro",
        ),
    ],
)
def test_the_parameter_file_and_launch_line_fit_the_vehicle(sources, words, tmp_path):
    simulation = Simulation(
        replace(RANGE, delay_s=0.2), start_m=2.0, outside=OutsideAltitude()
    ).hover(20, 0.3)
    mounted = {"range_position_m": (0.1, 0.0, 0.0)}
    summary = summarise(evaluate(replace(simulation.flight(), sources=sources, parameters=mounted)))
    (path := tmp_path / "vehicle.yaml").write_text(summary["parameter_file"])
    parameters = Parameters().updated(read_parameter_file(path))
    assert parameters.range_position_m == mounted["range_position_m"]
    assert parameters.range_delay_s == pytest.approx(0.2, abs=0.021)
    assert summary["launch"].endswith(f"fusion.launch.py {words} params:=vehicle.yaml")
