"""Which mounting an offline command uses, when the log and the user both give one."""

import json
from pathlib import Path

import pandas as pd
import pytest

from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.logs.write import save_flight
from ssl_height_fusion.messages.recording import FORMAT, VERSION


@pytest.fixture
def recording(tmp_path):
    """A range of 2 m, from a sensor that /tf_static put 0.5 m under the vehicle."""
    lines = [
        {"format": FORMAT, "version": VERSION, "parameters": {}},
        ["command", 0.0, {"range_position_m": [0.0, 0.0, -0.5]}],
    ]
    for step in range(1, 60):
        lines.append(["pressure", step / 20, 101_325.0 + step % 3])
        lines.append(["range", step / 20, 1.99 + step % 3 / 100, 0.2, 4.0])
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return path


def last_height_m(run, line):
    assert run(*line.split(), "--out", "out.csv")[0] == 0
    return pd.read_csv("out.csv")["height_m"].iloc[-1]


@pytest.mark.parametrize("command", ["replay", "smooth"])
@pytest.mark.parametrize(
    ("options", "height_m"),
    [
        ("", 2.5),
        ("--set range_position_m=0,0,0", 2.0),
        ("--set range_position_m=0,0,-1", 3.0),
        ("--set range_rotation_rad=0,0,0", 2.5),
    ],
)
def test_set_wins_over_a_mounting_that_the_node_found(run, recording, command, options, height_m):
    assert last_height_m(run, f"{command} a.jsonl {options}") == pytest.approx(height_m, abs=0.03)


def test_a_recording_under_another_mounting_is_still_the_same_flight(run, recording):
    line = ["replay", "a.jsonl", "--out", "a.mcap"]
    assert (run(*line)[0], run(*line, "--set", "range_position_m=0,0,0")[0]) == (0, 0)


def test_a_bags_mounting_is_from_base_frame(run, recording):
    save_flight(read_flight(recording), Path("ours.db3"))
    data = Path("ours.db3").read_bytes().replace(b"base_link", b"uav1/base")
    Path("theirs.db3").write_bytes(data.replace(b"ssl_height_fusion", b"another_recorder_"))
    named = "--set base_frame=uav1/base"
    assert last_height_m(run, "replay theirs.db3") == pytest.approx(2.0, abs=0.03)
    assert last_height_m(run, f"replay theirs.db3 {named}") == pytest.approx(2.5, abs=0.03)
    assert last_height_m(run, f"replay ours.db3 {named}") == pytest.approx(2.5, abs=0.03)
