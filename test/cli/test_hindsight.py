from pathlib import Path

import pandas as pd
import pytest

from ssl_height_fusion.analysis.simulator import Barometer, RangeSensor, Simulation
from ssl_height_fusion.logs.write import save_flight
from ssl_height_fusion.messages.parameter_file import read_parameter_file


@pytest.fixture
def run(run):
    """With a longer log.csv, and the command as one line."""
    save_flight(flown(0), Path("log.csv"))
    return lambda line: run(*line.split())


def flown(seed):
    sensors = RangeSensor(10.0, noise_m=0.03), Barometer(20.0, noise_pa=1.5, scale=0.7)
    simulation = Simulation(*sensors, seed=seed).take_off()
    for rise_m in (1.5, -1.5) * 5:
        simulation.hover(4, 0.1).climb(rise_m)
    return simulation.flight()


def test_smooth_writes_the_rows_of_a_replay(run):
    run("smooth log.csv --out smooth.csv")
    run("replay log.csv --out live.csv")
    smoothed, live = pd.read_csv("smooth.csv"), pd.read_csv("live.csv")
    assert list(smoothed)[:3] == ["time_s", "height_m", "variance_m2"]
    assert smoothed.time_s.equals(live.time_s)
    assert smoothed.notna().all(axis=None)


def test_tune_writes_a_parameter_file_that_keeps_the_given_values(run):
    Path("own.yaml").write_text("/**: {ros__parameters: {odom_frame: 'yes', range_max_m: 4}}")
    save_flight(flown(1), Path("next.csv"))
    _, out, err = run("tune log.csv next.csv --out tuned.yaml --params own.yaml")
    assert "[5/5]" in err
    assert "Learned by LEO" in out
    assert "range hidden, first 20 s" in out
    values = read_parameter_file(Path("tuned.yaml"))
    assert (values["odom_frame"], values["range_max_m"]) == ("yes", 4.0)
    assert len(values["model_noise"]) == 12
    for name, options in (("a", "--params own.yaml"), ("b", "--params tuned.yaml")):
        run(f"replay log.csv --out {name}.csv {options}")
    assert not pd.read_csv("a.csv").height_m.equals(pd.read_csv("b.csv").height_m)


def test_a_result_that_is_no_better_is_said_and_not_written(run, monkeypatch):
    monkeypatch.setattr(
        "ssl_height_fusion.analysis.tuning.learn", lambda *_: {"range_delay_s": 0.5}
    )
    assert "No better than the defaults" in run("tune log.csv --out tuned.yaml")[1]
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
def test_a_refusal_names_the_fix_and_leaves_the_folder_alone(run, line, fix):
    before = Path("log.csv").read_bytes()
    code, _, err = run(line)
    assert code == 1 and fix in err
    assert [(each.name, each.read_bytes()) for each in Path().iterdir()] == [("log.csv", before)]
