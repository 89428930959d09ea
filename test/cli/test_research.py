import re
import shutil
import sys

import pytest

from ssl_height_fusion.analysis.simulator.scenarios import SCENARIOS, simulate
from ssl_height_fusion.cli.main import main
from ssl_height_fusion.logs.read import read_flight


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `ssl-height` in an empty folder, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["ssl-height", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", ["bag", "flight.csv"])
def test_simulate_writes_the_scenario(command, name):
    assert command("simulate", "demo", name, "--seed", 4, "--duration", 6)[0] == 0
    flight, expected = read_flight(name), simulate("demo", 4, 6).rows
    for column in ("range_m", "pressure_pa", "truth_m"):
        written = flight.rows[column].dropna().tolist()
        assert written == pytest.approx(expected[column].dropna().tolist(), abs=1e-5)
    assert flight.simulated


def test_help_names_every_scenario(command):
    _, out, _ = command("simulate", "--help")
    assert all(name in out for name in SCENARIOS)


def test_dataset_writes_a_bag_and_lets_paper_find_the_flight(command, flights, tmp_path):
    source = flights / "raw" / "ardrone_paper.mat"
    assert command("dataset", "ardrone", "bag", "--from", source)[0] == 0
    assert read_flight("bag").rows[["range_m", "pressure_pa", "truth_m"]].count().eq(314).all()
    code, out, _ = command("paper", "--report", "paper.html")
    assert code == 0
    assert re.search(r"sonar +0\.2\d\d \(0\.22\)", out)
    page = (tmp_path / "paper.html").read_text(encoding="utf-8")
    assert 'id="figure-3"' in page
    assert 'id="figure-4"' in page
    assert not re.search(r"<script[^>]* src=", page)


def test_the_source_is_never_overwritten(command, flights, tmp_path):
    source = flights / "raw" / "ardrone_paper.mat"
    copy = shutil.copyfile(source, tmp_path / "data.mat")
    assert command("dataset", "ardrone", copy, "--from", copy)[0] == 1
    assert command("paper", "--flight", copy, "--report", copy)[0] == 1
    assert copy.read_bytes() == source.read_bytes()


def test_paper_without_the_flight_gives_the_theory(command):
    code, out, _ = command("paper")
    assert code == 0
    for expected in ("0.49 (0.49)", "1.15 (1.15)", "11.57 (11.57)", "--flight data.mat"):
        assert expected in out


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        ("simulate moon out", "demo"),
        ("simulate demo out --duration -1", "give 1 to"),
        ("dataset mnist out --from missing.mat", "ardrone"),
        ("dataset ardrone out --from missing.mat", "download"),
        ("paper --flight missing.mat", "check the path"),
        ("paper --report out", "--flight"),
        ("paper --seed -1", "0 or more"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(command, tmp_path, words, fix):
    code, out, err = command(*words.split())
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert fix in err
    assert not (tmp_path / "out").exists()
