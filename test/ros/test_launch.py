import runpy
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from examples.sandbox import running
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.messages.parameter_file import read_parameter_file
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.launching import ARGUMENTS, misspelt, node_arguments

ROOT = Path(__file__).parents[2]


def test_arguments_win_over_a_preset():
    given = {"preset": "mavros_px4", "range": "/sonar", "imu": "", "record": "True"}
    arguments = node_arguments(given | {"namespace": "uav1"})
    assert (arguments["namespace"], arguments["ros_arguments"]) == ("uav1", ["-p", "record:=true"])
    assert dict(arguments["remappings"]) == {
        "range": "/sonar",
        "pressure": "mavros/imu/static_pressure",
        "imu": "mavros/imu/data",
        "extended_state": "mavros/extended_state",
        "height/range": "mavros/laser_1_sub",
    }
    assert "range" not in dict(node_arguments({"preset": "mavros_px4", "scan": "/s"})["remappings"])


def test_every_parameter_is_an_argument_and_keeps_its_type():
    given = {"range2_position_m": "[0, 1, -0.1]", "range_max_m": "4", "odom_frame": "123"}
    arguments = node_arguments(given | {"respawn": "true", "log_level": "warn", "node_name": "n"})
    assert NodeSettings.declarations().keys() <= ARGUMENTS.keys()
    assert (arguments["respawn"], arguments["name"]) == (True, "n")
    assert arguments["ros_arguments"][1::2] == [
        "range_max_m:=4.0",
        "range2_position_m:=[0.0, 1.0, -0.1]",
        'odom_frame:="123"',
        "warn",
    ]


def test_a_logs_mounting_gives_way_to_what_the_user_sets(tmp_path):
    (tmp_path / "p.yaml").write_text("/**: {ros__parameters: {range_position_m: [0.0, 0.0, 0.0]}}")
    names = "range_position_m", "range_rotation_rad", "imu_rotation_rad"
    stated = dict.fromkeys(names, (0, 0, 1.0)) | {"method": "paper"}
    logged = Flight("", pd.DataFrame(), parameters=stated).mounting
    given = {"params": str(tmp_path / "p.yaml"), "imu_rotation_rad": "0,0,0"}
    assert node_arguments(given, logged)["ros_arguments"][3::2] == [
        "range_rotation_rad:=[0.0, 0.0, 1.0]",
        "imu_rotation_rad:=[0.0, 0.0, 0.0]",
    ]


def test_a_fleets_parameter_file_is_passed_on_for_ros_to_pick_from(tmp_path):
    section = "/{}/height_fusion: {{ros__parameters: {{method: {}, {}}}}}\n".format
    (path := tmp_path / "p.yaml").write_text(
        section("uav1", "paper", "primary: pressure")
        + section("uav2", "adaptive", "range_delay_s: 0.1")
    )
    arguments = node_arguments({"params": str(path), "namespace": "uav1"})
    assert arguments["ros_arguments"] == ["--params-file", str(path)]


def test_a_misspelt_argument_is_reported_but_a_parents_own_is_not():
    with pytest.raises(HeightFusionError, match="virtual_rnge: did you mean virtual_range"):
        list(misspelt(["range", "virtual_rnge"], ARGUMENTS, included=False))
    (complaint,) = misspelt(["world", "virtual_rnge"], ARGUMENTS, included=True)
    assert "virtual_rnge" in complaint


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"preset": "px4"}, "use one of mavros_px4"),
        ({"record": "flight.jsonl"}, "true or false"),
        ({"max_tilt_rad": "40"}, "from 0.05 to 1.4"),
        ({"log_level": "loud"}, "use one of debug"),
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
    assert [name for name in ARGUMENTS if f"`{name}`" not in reference] == []
    troubleshooting = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    for each in (*vars(advice).values(), *advice.EXPLAINED.values()):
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
