import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion import HeightEstimator, Parameters
from ssl_height_fusion.analysis.replay import flight_parameters, replay
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight


@pytest.fixture(scope="module")
def flight():
    return Simulation(RangeSensor(), Barometer(), Imu(), start_m=1.5).hover(8).flight()


def with_command(flight, time_s, command):
    rows = pd.concat([flight.rows, pd.DataFrame({"time_s": [time_s], "command": [command]})])
    return replace(flight, rows=rows.sort_values("time_s", kind="stable", ignore_index=True))


def test_replay_gives_the_estimators_own_numbers_a_row_for_each_reading(flight):
    estimator, expected = HeightEstimator(), {}
    for row in flight.rows.itertuples():
        if not math.isnan(row.tilt_rad):
            estimator.add_imu(row.time_s, row.accel_z_mps2, row.tilt_rad)
        if not math.isnan(row.pressure_pa):
            expected[row.Index] = estimator.add_pressure(row.time_s, row.pressure_pa)
        if not math.isnan(row.range_m):
            limits = row.range_min_m, row.range_max_m
            expected[row.Index] = estimator.add_range(row.time_s, row.range_m, *limits)
    table = replay(flight)
    assert list(table.columns[:3]) == ["time_s", "height_m", "variance_m2"]
    rows = {at: tuple(values) for at, *values in table.iloc[:, :7].itertuples()}
    assert rows == {at: estimate for at, estimate in expected.items() if estimate}


def test_a_lost_estimate_is_held_with_a_growing_variance(flight):
    rows = flight.rows.copy()
    for column in ("range_m", "pressure_pa"):
        rows.loc[(rows["time_s"] > 4) & rows[column].notna(), column] = 0.0
    table = replay(replace(flight, rows=rows))
    end = table.iloc[-1]
    assert end["time_s"] > 7.9 and end["variance_m2"] > 25
    assert (end["mode"], end["valid"], end["height_m"]) == (
        "lost",
        False,
        pytest.approx(1.5, abs=0.3),
    )
    assert np.isfinite(table.iloc[:, :7]).all(axis=None)


def test_recorded_commands_are_obeyed(flight):
    assert replay(with_command(flight, 4.0, "reset"))["resets"].iloc[[0, -1]].tolist() == [0, 1]
    zeroed = replay(with_command(flight, 4.0, "zero_altitude"))
    assert zeroed["altitude_m"].iloc[-1] == pytest.approx(0.0, abs=0.3)
    capped = replay(
        with_command(flight, 4.0, '{"range_max_m": 1.0, "virtual_range_max_sigma_m": 1}')
    )
    assert set(capped["range_verdict"][capped["time_s"] > 4.1]) == {"", "no echo"}
    with pytest.raises(HeightFusionError, match="unknown command"):
        replay(with_command(flight, 4.0, "dance"))


def test_learning_can_be_paused_and_resumed():
    def refits(flight):
        seen = []
        replay(flight, observe=lambda _, estimator: seen.append(estimator.learning().refits))
        return seen[-1]

    paused = with_command(Simulation(start_m=1.5).hover(20).flight(), -1.0, "pause_learning")
    assert refits(paused) == 0 < refits(with_command(paused, 1.0, "resume_learning"))


def test_settings_go_on_top_of_what_was_recorded(flight):
    recorded = replace(
        flight, parameters={"range_max_m": 3.0, "range_delay_s": 0.1, "record": True}
    )
    assert flight_parameters(recorded) == Parameters(range_max_m=3.0, range_delay_s=0.1)
    assert flight_parameters(recorded, {"range_max_m": 0.0}) == Parameters(range_delay_s=0.1)
    paper = Parameters(method="paper")
    assert flight_parameters(recorded, paper) == Parameters(method="paper", range_max_m=3.0)


def test_every_input_reaches_the_estimator_in_order(monkeypatch):
    calls = []

    def noting(add):
        return lambda self, *values: calls.append((add.__name__, *values)) or add(self, *values)

    for name in ("add_imu", "add_landed", "add_outside_altitude", "add_pressure", "add_range"):
        monkeypatch.setattr(HeightEstimator, name, noting(getattr(HeightEstimator, name)))
    first = {
        "time_s": 1.0,
        "range_m": 1.5,
        "pressure_pa": 1e5,
        "accel_z_mps2": 0.5,
        "tilt_rad": 0.1,
    }
    first |= {"landed": 0.0, "outside_altitude_m": 440.0, "range3_m": 1.5, "range3_max_m": 40.0}
    rows = [first, {"time_s": 1.1, "range3_m": math.inf}, {"time_s": 1.2, "landed": 1.0}]
    table = replay(Flight("all", pd.DataFrame(rows)))
    assert calls == [
        ("add_imu", 1.0, 0.5, 0.1, 0.0, 0.0),
        ("add_landed", 1.0, False),
        ("add_outside_altitude", 1.0, 440.0),
        ("add_pressure", 1.0, 1e5),
        ("add_range", 1.0, 1.5, 0.0, math.inf),
        ("add_range", 1.0, 1.5, 0.0, 40.0, 2),
        ("add_range", 1.1, math.inf, 0.0, math.inf, 2),
        ("add_landed", 1.2, True),
    ]
    assert list(table.index) == [0, 1] and table["range3_verdict"][1] == "no echo"
    assert (table.columns[-1], table["explanation"][0]) == ("explanation", "all agree")
