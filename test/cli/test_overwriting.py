import os
import shutil
from pathlib import Path

import pytest

from ssl_height_fusion.cli.output import Output
from ssl_height_fusion.core.errors import HeightFusionError


def files():
    return {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()}


def refused(run, line):
    before = files()
    code, _, errors = run(*line.split())
    assert (code, files()) == (1, before)
    return errors


@pytest.mark.parametrize(
    "line",
    [
        "replay --out other.csv log.csv",
        "replay --out other.BIN log.csv",
        "replay --out other.mcap log.csv",
        "smooth --out other.csv log.csv",
        "tune --out other.BIN log.csv",
        "tune --out other.yaml log.csv",
        "evaluate --report other.html log.csv",
        "convert log.csv other.mcap",
        "convert log.csv other.csv",
        "simulate hover other.csv --duration 5",
        "dataset ardrone other.db3 --from log.csv",
        "paper --flight log.csv --report other.html",
    ],
)
def test_no_command_replaces_a_file_of_the_users(run, line):
    name = next(word for word in line.split() if word.startswith("other"))
    Path(name).write_text("time_s,range_m,pressure_pa\n0,1,101325\n" if "csv" in name else "mine")
    assert "--force" in refused(run, line)


@pytest.mark.parametrize("name", ["bag", "a.mcap", "a.db3", "a.csv"])
def test_a_flight_log_of_ours_gives_way_only_to_the_same_flight_or_to_force(run, name):
    assert run("simulate", "hover", "other.csv", "--duration", "3")[0] == 0
    for _ in range(2):
        assert run("convert", "other.csv", name)[0] == 0
    assert "holds another flight" in refused(run, f"convert log.csv {name}")
    assert "--force" in refused(run, f"replay other.csv --out {name}")
    before = files()
    assert run("convert", "log.csv", name, "--force")[0] == 0
    assert files() != before


@pytest.mark.parametrize(
    "line",
    ["replay log.csv --out a.csv", "replay log.csv --out a.mcap", "smooth log.csv --out a.csv"],
)
def test_a_command_replaces_its_own_result(run, line):
    assert run(*line.split())[0] == 0
    before = files()
    assert run(*line.split(), "--set", "range_max_m=1")[0] == 0
    assert files() != before


@pytest.mark.parametrize("text", ["<!doctype html>", "/**: {}"])
def test_a_report_or_a_parameter_file_belongs_to_the_command_that_wrote_it(tmp_path, text):
    (path := tmp_path / "out").touch()
    for _ in range(2):
        Output(path, "tune").write_text(text, "it")
    with pytest.raises(HeightFusionError, match="not an earlier result of evaluate"):
        Output(path, "evaluate")


@pytest.mark.parametrize("out", ["in/log.csv", "in/../in/log.csv", "soft.csv", "hard.csv", "in"])
def test_an_input_is_never_overwritten_under_any_name(tmp_path, out):
    log = tmp_path / "in" / "log.csv"
    log.parent.mkdir()
    log.touch()
    (tmp_path / "soft.csv").symlink_to(log)
    os.link(log, tmp_path / "hard.csv")
    with pytest.raises(HeightFusionError, match="would overwrite the input"):
        Output(tmp_path / out, "replay", [log], force=True)


def test_no_part_of_an_input_bag_is_replaced_and_no_folder_with_other_files(run):
    run("convert", "log.csv", "run #1?/bag")
    shutil.move("run #1?/bag", "bag")
    for log in ("bag", "bag/metadata.yaml"):
        for out in ("bag", "bag/flight.db3", "bag/metadata.yaml", "bag/more.mcap"):
            assert "overwrite the input" in refused(run, f"replay {log} --out {out} --force")
    Path("bag/notes.txt").write_text("mine")
    assert "other files" in refused(run, "convert log.csv bag --force")
