import json
import subprocess
import sys

import pandas as pd
import pytest
from rosbags.highlevel import AnyReader

from ssl_height_fusion.cli.options import Setup
from ssl_height_fusion.core.errors import HeightFusionError

PARAMS = """
other_node:
  ros__parameters: {speed: 3}
/drone/height_fusion:
  ros__parameters:
    use_sim_time: true
    odom_frame: map
    range_max_m: 4
    max_sigma_m: 5e-1
    range_position_m: [0, 0, -0.1]
"""


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


def test_a_log_and_its_bag_replay_alike(run):
    assert run("convert", "log.csv", "bag") == (0, "", "Wrote 15 s of simulated flight to bag\n")
    assert run("replay", "log.csv", "--out", "a.csv")[:2] == (0, "")
    assert run("replay", "bag", "--out", "b.csv")[:2] == (0, "")
    direct, converted = (pd.read_csv(name).iloc[:, :3] for name in ("a.csv", "b.csv"))
    assert len(direct) > 500
    pd.testing.assert_frame_equal(direct, converted, atol=1e-3)


def test_replay_writes_a_bag_with_inputs_and_estimates(run, tmp_path):
    run("replay", "log.csv", "--out", "a.csv")
    run("replay", "log.csv", "--out", "a.mcap")
    with AnyReader([tmp_path / "a.mcap"]) as reader:
        assert set(reader.topics) == {
            "/range",
            "/pressure",
            "/truth",
            "/height",
            *(f"/height/{name}" for name in ("odometry", "status", "valid")),
            *(f"/height/{name}_innovation" for name in ("range", "pressure")),
        }
        seen = {it.topic: reader.deserialize(data, it.msgtype) for it, _, data in reader.messages()}
    pose, last = seen["/height"].pose, pd.read_csv("a.csv").ffill().iloc[-1]
    status = {each.key: each.value for each in seen["/height/status"].status[0].values}
    assert (status["valid"], status["mode"]) == ("true", last["mode"])
    assert status["explanation"] == last["explanation"] and seen["/height/valid"].data
    assert seen["/height/range_innovation"].data == pytest.approx(last["range_innovation_m"])
    assert pose.pose.position.z == pytest.approx(last["height_m"])
    assert pose.covariance[14] == pytest.approx(last["variance_m2"])
    assert run("replay", "a.mcap", "--out", "b.csv")[:2] == (0, "")


def test_set_goes_on_top_of_the_nodes_own_file(tmp_path):
    (path := tmp_path / "params.yaml").write_text(PARAMS)
    assert Setup(params=path, set_=["range_max_m=3", "surface_model:=False"]).settings == {
        "range_max_m": 3.0,
        "max_sigma_m": 0.5,
        "range_position_m": (0.0, 0.0, -0.1),
        "surface_model": False,
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replay gone.csv --out a.csv", "gone.csv: no such file"),
        ("replay log.csv --out log.csv", "would overwrite the input"),
        ("replay log.csv --out a.csv --set rang_max_m=3", "did you mean range_max_m"),
        ("replay log.csv --out a.csv --set max_tilt_rad=9", "from 0.05 to 1.4"),
        ("replay log.csv --out a.csv --set primary=pressure", "can't honour primary"),
        ("replay log.csv --out a.csv --set method", "--set method=VALUE"),
        ("replay log.csv --out a.csv --params gone.yaml", "gone.yaml: No such file"),
        ("replay log.csv --out a.csv --params log.csv", "nothing for this node"),
        ("replay log.csv --out a.csv --unit range=yards", "use one of m, cm"),
        ("replay log.csv --out log.csv/a.csv", "log.csv"),
        ("replay log.csv --out a.csv --use range=a --use range=b", "gives range twice"),
        ("replay log.csv --out a.csv --unit range=m --unit range=cm", "gives range twice"),
        ("replay log.csv --out a.csv --use range=a --use range2=a", "as two range sensors"),
        ("replay log.csv --out a.csv --use imu=a", "leave out --use imu"),
        ("evaluate log.csv --use sonar=x", "--use doesn't know sonar"),
        ("evaluate gone.csv --report a.html", "gone.csv: no such file"),
        ("evaluate --report log.csv other.csv", "end its name in .html"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_nothing(run, tmp_path, words, message):
    before = (tmp_path / "log.csv").read_bytes()
    code, out, errors = run(*words.split())
    assert (code, out, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_evaluate_prints_names_as_they_are(run, tmp_path):
    (tmp_path / "log.csv").rename("[red]:bell:\x1b[2J.csv")
    code, out, _ = run("evaluate", "[red]:bell:\x1b[2J.csv")
    assert code == 0 and "[red]:bell:\\x1b[2J.csv" in out
    assert all(name in out for name in ("range alone", "plain EKF", "paper's method", "coverage"))


def test_one_bad_log_does_not_stop_the_rest(run, tmp_path):
    (tmp_path / "bad.ulg").write_text("junk")
    code, out, errors = run("evaluate", "bad.ulg", "log.csv", "--json", "--report", "a.html")
    (bad, good), totals = json.loads(out).values()
    assert code == 1 and "not a ULog" in bad["error"] and "bad.ulg" in errors
    assert good["scores"]["range"]["mean_m"] < 0.5
    assert (totals["evaluated"], totals["failed"]) == (1, 1)
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "not a ULog" in html and "Error against the truth" in html


def test_options_may_stand_between_logs_and_a_wrong_line_exits_with_2(run):
    code, out, _ = run("evaluate", "log.csv", "--json", "log.csv")
    assert (code, len(json.loads(out)["logs"])) == (0, 2)
    for line in ("fly", "replay log.csv", "replay log.csv --ou a.csv", "evaluate a --fail-on bad"):
        assert run(*line.split())[0] == 2


def test_help_loads_no_heavy_library():
    done = python(
        "import sys; import ssl_height_fusion.cli.main, ssl_height_fusion.cli.offline;"
        "print(*{'numpy', 'pandas', 'sklearn', 'rclpy', 'yaml'} & set(sys.modules))"
    )
    assert (done.returncode, done.stdout) == (0, "\n")


def without(modules, *words, before=""):
    return python(
        f"import sys; sys.modules.update(dict.fromkeys({modules.split()}))\n"
        f"sys.argv[1:] = {words}\n"
        f"from ssl_height_fusion.cli.main import main\n{before}\nmain()"
    )


def test_all_the_missing_libraries_are_named_in_one_message():
    done = without("pandas pyulog plotly", "replay", "a", "--out", "b")
    message = "error: this command needs pandas: pip install pandas pyulog plotly\n"
    assert (done.returncode, done.stderr) == (1, message)


def test_a_missing_reader_is_named_by_evaluate(tmp_path):
    (log := tmp_path / "a.BIN").write_bytes(b"\xa3\x95")
    assert "pip install pymavlink" in without("pymavlink", "evaluate", str(log)).stderr


@pytest.mark.parametrize("line", ["--help", "doctor --help", "play --help", "--version"])
def test_help_and_the_version_need_no_library(line):
    done = without("rich pandas numpy", *line.split())
    assert done.returncode == 0 and "ssl-height" in done.stdout


def test_a_bag_is_read_with_the_libraries_of_package_xml_alone(run):
    run("convert", "log.csv", "bag")
    read = "from ssl_height_fusion.logs.read import read_flight as r; f = r('bag');"
    show = "sys.exit(print(f.rows['range_m'].count(), f.warnings))"
    done = without("rich rosbags lz4 backports pyulog", before=read + show)
    assert done.stdout == f"{pd.read_csv('log.csv')['range_m'].count()} ()\n"


def test_pkg_resources_is_not_made_to_insist_on_the_offline_libraries():
    pytest.importorskip("pkg_resources")
    script = "import atexit; __requires__ = 'absent'; atexit.register(__import__, 'pkg_resources')"
    assert "absent" not in without("", "--help", before=script).stderr
    assert "absent" in python(script).stderr


@pytest.mark.parametrize(
    "text",
    [
        "/**:\n  ros__parameters:\n  range_max_m: 4\n",
        "/**:\n  ros__parameters:\n    max_sigma_m: 1\n  range_max_m: 4\n",
        "/**:\n  ros__parameters:\n    max_sigma_m: 1\nrange_max_m: 4\n",
    ],
)
def test_a_parameter_outside_its_section_is_refused_as_by_the_node(tmp_path, text):
    (path := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(HeightFusionError, match="range_max_m is not under 'ros__parameters:'"):
        Setup(params=path)


def test_a_terminal_is_shown_progress(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "Replaying" in run("replay", "log.csv", "--out", "a.csv")[2]
