import json
from pathlib import Path

import pytest

from ssl_height_fusion.analysis.replay import flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.logs.write import save_flight
from ssl_height_fusion.messages.recording import FORMAT, VERSION

STORED = Path(__file__).parents[1] / "stored" / "recording_v1.jsonl"


def test_a_recording_of_version_1_is_replayed_whole_with_its_mounting():
    flight, lines = read_flight(STORED), STORED.read_text().splitlines()
    assert len(flight.rows) == len(lines) - 1 and not flight.warnings
    assert flight_parameters(flight).range_position_m == (0.0, 0.0, -0.05)
    assert replay(flight).index[-1] == len(flight.rows) - 1


def test_a_recording_gives_every_input_and_its_mounting_survives_a_conversion(tmp_path):
    lines = [
        {"format": FORMAT, "version": VERSION, "parameters": {}},
        ["landed", 1.0, True],
        ["command", 1.0, {"range2_position_m": [0.0, 0.0, -0.5]}],
        ["outside_altitude", 1.0, 440.0],
        ["pressure", 1.0, 101325.0],
        ["range", 1.1, 2.0, 0.2, 4.0],
        ["range2", 1.1, 1.5, 0.1, 40.0],
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flight, expected = read_flight(path), {"landed": 1, "outside_altitude_m": 440, "range2_m": 1.5}
    assert flight.rows[list(expected)].max().to_dict() == expected
    save_flight(flight, tmp_path / "a.mcap")
    assert read_flight(tmp_path / "a.mcap").parameters == {"range2_position_m": (0.0, 0.0, -0.5)}
    assert "range2_m" not in read_flight(path, ReadOptions({"range2": "none"})).rows
    with pytest.raises(HeightFusionError, match="leave out --use range"):
        read_flight(path, ReadOptions({"range": "range2"}))


def test_a_mounting_found_before_the_first_sample_is_the_flights_and_adds_no_time(tmp_path):
    start_s, mounting = 1_700_000_000, {"range_position_m": [0.0, 0.0, -0.5]}
    lines = [
        {"format": FORMAT, "version": VERSION, "parameters": {"range_position_m": [0.0] * 3}},
        ["command", 0.0, mounting],
        ["range", start_s, 2.0, 0.2, 4.0],
        ["command", start_s, "pause_learning"],
        ["pressure", start_s + 1, 101325.0],
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flight = read_flight(path)
    assert flight.duration_s == 1.0 and flight.mounting == mounting
    save_flight(flight, tmp_path / "a.csv")
    assert read_flight(tmp_path / "a.csv").parameters == mounting
