import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.parameter_file import read_parameter_file
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.launching import ARGUMENTS, node_arguments
from ssl_height_fusion.ros.sandbox import running

ROOT = Path(__file__).parents[2]


def test_arguments_win_over_a_preset():
    given = {"preset": "mavros_px4", "range": "/sonar", "imu": "", "record": "True"}
    assert node_arguments(given | {"namespace": "uav1"}) == {
        "namespace": "uav1",
        "remappings": [
            ("range", "/sonar"),
            ("pressure", "mavros/imu/static_pressure"),
            ("imu", "mavros/imu/data"),
        ],
        "ros_arguments": ["-p", "record:=true"],
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"preset": "px4"}, "use one of mavros_px4"),
        ({"record": "flight.jsonl"}, "true or false"),
        ({"params": "absent.yaml"}, "absent.yaml"),
    ],
)
def test_a_bad_argument_fails_the_launch(given, words):
    with pytest.raises((HeightFusionError, FileNotFoundError), match=words):
        node_arguments(given)


def test_the_example_parameter_file_holds_the_defaults():
    values = read_parameter_file(ROOT / "config" / "params.yaml")
    assert values
    assert NodeSettings().updated(values) == NodeSettings()


def test_the_manual_has_every_parameter_argument_and_warning():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    current = runpy.run_path(ROOT / "docs" / "parameter_table.py")["current_reference"]()
    assert reference == current, "run make reference"
    assert all(f"| `{name}` |" in reference for name in (*NodeSettings.declarations(), *ARGUMENTS))
    troubleshooting = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    for each in vars(advice).values():
        if isinstance(each, advice.Advice):
            assert (
                each.text.partition(":")[0].format(sensor="…", unit="…", why="…") in troubleshooting
            )


@pytest.fixture
def ros2_launch(graph):
    pytest.importorskip("launch_ros", reason="needs a ROS distribution")
    from ament_index_python import get_packages_with_prefixes

    if not shutil.which("ros2") or "ssl_height_fusion" not in get_packages_with_prefixes():
        pytest.skip("needs the package built with colcon, and its workspace sourced")
    return ["ros2", "launch", "ssl_height_fusion"]


def test_the_fusion_launch_file_starts_the_node_on_a_presets_topics(ros2_launch):
    command = [*ros2_launch, "fusion.launch.py", "preset:=mavros_ardupilot", "namespace:=uav1"]
    with running(["timeout", "-s", "INT", "60", *command], stdout=subprocess.PIPE, text=True) as up:
        ready = next(line for line in up.stdout if "Ready" in line)
    assert "/uav1/mavros/rangefinder_pub" in ready


def test_the_replay_launch_file_plays_a_log_into_the_node_and_ends(ros2_launch, tmp_path):
    pytest.importorskip("rosbags", reason="needs the offline commands' libraries")
    rows = (f"{step / 20},1.{step % 3},{101_300 + step % 5}\n" for step in range(100))
    (tmp_path / "log.csv").write_text("time_s,range_m,pressure_pa\n" + "".join(rows))
    (tmp_path / "params.yaml").write_text(
        f"/**: {{ros__parameters: {{record_folder: {tmp_path}}}}}"
    )
    command = [*ros2_launch, "replay.launch.py", "rate:=5", "record:=true", "params:=params.yaml"]
    subprocess.run([*command, "log:=log.csv"], cwd=tmp_path, timeout=60, check=True)
    (recording,) = tmp_path.glob("replay_*.jsonl")
    assert len(recording.read_text().splitlines()) == 1 + 200
