"""The recording and the model file."""

import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rosbags", reason="needs the offline commands' libraries")

from ssl_height_fusion.analysis.simulator.scenarios import simulate
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.ros.health import Health
from ssl_height_fusion.ros.model_file import FORMAT
from ssl_height_fusion.ros.session import Session

ROWS = simulate("demo").rows


def session_with(**values):
    return Session(NodeSettings(**values), "test", arrival_ns=lambda: 0)


def flown(seconds=60.0, **values):
    session = session_with(**values)
    for row in ROWS[ROWS.time_s < seconds].itertuples():
        stamp_ns = round((row.time_s + 1.0) * 1e9)
        if not math.isnan(row.pressure_pa):
            session.add_pressure(stamp_ns, row.pressure_pa)
        if not math.isnan(row.range_m):
            session.add_range(stamp_ns, row.range_m, 0.2, 4.0)
    session.close()
    return session


def files_report(session):
    return Health(session).reports(clock_missing=False)[-1]


def test_the_next_start_begins_from_what_was_learned(tmp_path):
    path = tmp_path / "new" / "vehicle.json"
    learned = flown(model_file=str(path)).estimator.learned()
    assert learned
    warm = flown(1.0, model_file=str(path), record=True, record_folder=str(tmp_path))
    assert files_report(warm).values["warm_start"]
    assert {name: getattr(warm.estimator.parameters, name) for name in learned} == learned
    recorded = NodeSettings().updated(read_flight(warm.recorder.path).parameters)
    assert recorded.changed().items() <= learned.items()
    assert recorded.changed()
    assert [each.name for each in path.parent.iterdir()] == ["vehicle.json"]


@pytest.mark.parametrize("standing_m", [-math.inf, 0.25, 0.9, math.inf])
def test_a_run_that_never_leaves_the_ground_keeps_the_model(tmp_path, standing_m):
    path = tmp_path / "vehicle.json"
    flown(model_file=str(path))
    saved, session, rng = path.read_bytes(), session_with(model_file=str(path)), random.Random(0)
    for tick in range(1, 1200):
        stamp_ns = tick * 50_000_000
        session.add_pressure(stamp_ns, rng.gauss(101_325.0 - 0.02 * tick, 1.0))
        session.add_range(stamp_ns, rng.gauss(standing_m, 0.003), 0.2, 4.0)
    session.close()
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"format": "ssl_height_fusion model", "version": 1, "mod',
        b"\x80\x04pickle",
        b"[1, 2]",
        b'{"format": "other", "version": 1, "model": {}}',
        json.dumps({"format": FORMAT, "version": 3, "model": {}}).encode(),
        json.dumps({"format": FORMAT, "version": 1, "model": {"model_unheard_of": 1}}).encode(),
        json.dumps({"format": FORMAT, "version": 1, "model": {"range_max_m": 1}}).encode(),
    ],
)
def test_an_unusable_model_gives_a_cold_start_and_is_kept(tmp_path, content):
    path = tmp_path / "vehicle.json"
    path.write_bytes(content)
    session = flown(30.0, model_file=str(path))
    assert session.estimator.learned()
    assert session.settings.changed() == {"model_file": str(path)}
    assert files_report(session).message.startswith("Cold start")
    assert path.read_bytes() == content


def test_the_draft_of_a_killed_save_is_cleared_away(tmp_path):
    kept = {".vehicle.json.old", ".other.json.4242", "vehicle.json.1"}
    for name in (".vehicle.json.4242", *kept):
        (tmp_path / name).write_text('{"form')
    session_with(model_file=str(tmp_path / "vehicle.json")).close()
    assert {each.name for each in tmp_path.iterdir()} == kept


def test_a_model_that_cannot_be_saved_is_reported(tmp_path):
    (tmp_path / "gone").symlink_to(tmp_path / "file" / "folder")
    session = session_with(model_file=str(tmp_path / "gone" / "vehicle.json"))
    (tmp_path / "file").touch()
    session.model_file.save({"model_example": 1.0})
    session.close()
    assert files_report(session).message.startswith("Can't save")


@pytest.mark.parametrize("tail", [b"", b"\0" * 100])
def test_a_recording_cut_by_power_loss_keeps_its_whole_lines(tmp_path, tail):
    path = flown(5.0, record=True, record_folder=str(tmp_path)).recorder.path
    whole = read_flight(path)
    path.write_bytes(path.read_bytes()[:-9] + tail)
    cut = read_flight(path)
    assert cut.rows.equals(whole.rows[:-1])
    assert (whole.warnings, len(cut.warnings)) == ((), 1)


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ('{"format": "ssl_height_fusion recording", "version": 3}', "newer version"),
        ('{"name": "something else"}', "not a recording"),
        ('{"format": "ssl_height_fusion recording", "version": 1, "parameters": {}}', "no range"),
    ],
)
def test_other_json_lines_are_refused(tmp_path, header, words):
    (tmp_path / "log.jsonl").write_text(header + "\n")
    with pytest.raises(HeightFusionError, match=words):
        read_flight(tmp_path / "log.jsonl")


stamps = st.one_of(st.integers(-(2**61), 2**61), st.integers(10**9, 3 * 10**9))
values = st.one_of(st.floats(), st.floats(0.0, 5.0), st.floats(101_000.0, 101_400.0))


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@given(st.lists(st.tuples(st.integers(0, 2), stamps, values, values, values), min_size=10))
def test_no_message_content_gives_a_non_finite_estimate(method, messages):
    session = session_with(method=method)
    for kind, stamp_ns, *numbers in messages:
        if kind == 0:
            estimate = session.add_range(stamp_ns, *numbers)
        elif kind == 1:
            estimate = session.add_pressure(stamp_ns, numbers[0])
        else:
            estimate = session.add_imu(stamp_ns, *numbers, 0.0)
        assert all(map(math.isfinite, estimate or ()))
    assert Health(session).reports(clock_missing=False)
