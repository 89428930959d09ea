from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from ssl_height_fusion.analysis.simulator import Barometer, RangeSensor, Simulation
from ssl_height_fusion.cli.offline import app
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.write import save_flight
from ssl_height_fusion.messages.parameter_file import read_parameter_file


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_flight(flown(0), tmp_path / "log.csv")


def flown(seed):
    sensors = RangeSensor(10.0, noise_m=0.03), Barometer(20.0, noise_pa=1.5, scale=0.7)
    simulation = Simulation(*sensors, seed=seed).take_off()
    for rise_m in (1.5, -1.5) * 5:
        simulation.hover(4, 0.1).climb(rise_m)
    return simulation.flight()


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_smooth_writes_the_rows_of_a_replay():
    run("smooth log.csv --out smooth.csv")
    run("replay log.csv --out live.csv")
    smoothed, live = pd.read_csv("smooth.csv"), pd.read_csv("live.csv")
    assert list(smoothed)[:3] == ["time_s", "height_m", "variance_m2"]
    assert smoothed.time_s.equals(live.time_s)
    assert smoothed.notna().all(axis=None)


def test_tune_writes_a_parameter_file_that_keeps_the_given_values():
    Path("own.yaml").write_text("/**: {ros__parameters: {odom_frame: 'yes', range_max_m: 4}}")
    save_flight(flown(1), Path("next.csv"))
    result = run("tune log.csv next.csv --out tuned.yaml --params own.yaml")
    assert "[5/5]" in result.stderr
    assert "Learned by LEO" in result.stdout
    assert "range hidden, first 20 s" in result.stdout
    values = read_parameter_file(Path("tuned.yaml"))
    assert (values["odom_frame"], values["range_max_m"]) == ("yes", 4.0)
    assert len(values["model_noise"]) == 12
    for name, options in (("a", "--params own.yaml"), ("b", "--params tuned.yaml")):
        run(f"replay log.csv --out {name}.csv {options}")
    assert not pd.read_csv("a.csv").height_m.equals(pd.read_csv("b.csv").height_m)


def test_a_result_that_is_no_better_is_said_and_not_written(monkeypatch):
    monkeypatch.setattr(
        "ssl_height_fusion.analysis.tuning.learn", lambda *_: {"range_delay_s": 0.5}
    )
    assert "No better than the defaults" in run("tune log.csv --out tuned.yaml").stdout
    assert read_parameter_file(Path("tuned.yaml")) == {"method": "adaptive"}


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("smooth log.csv --out log.csv", "choose another output"),
        ("smooth log.csv --out new.mcap", "name the output new.csv"),
        ("smooth log.csv --out new.csv --set method=paper", "set method to adaptive"),
        ("tune log.csv --out log.csv", "choose another output"),
        ("tune log.csv --out new.yaml --set method=paper", "set method to adaptive"),
        ("tune log.csv --out new.yaml --loss adam", "choose one of"),
    ],
)
def test_a_refusal_names_the_fix_and_leaves_the_folder_alone(line, fix):
    before = Path("log.csv").read_bytes()
    with pytest.raises(HeightFusionError, match=fix):
        run(line)
    assert [(each.name, each.read_bytes()) for each in Path().iterdir()] == [("log.csv", before)]
