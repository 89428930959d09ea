"""`ssl-height node`, `play` and `doctor`, and the examples, as separate processes."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("rosbags", reason="needs the offline commands' libraries")

from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import FluidPressure, Range

from examples.sandbox import running, ssl_height
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.logs.write import save_flight

EXAMPLES = Path(__file__).parents[2] / "examples"
CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
OFFLINE_LIBRARIES = {"pandas", "rosbags", "rich", "plotly", "pooch", "pyulog", "pymavlink"}


def run(command):
    return subprocess.run(command, timeout=120, **CAPTURED)


@pytest.fixture
def ardrone_bag(flights, tmp_path):
    save_flight(read_flight(flights / "raw" / "ardrone_paper.mat"), tmp_path / "ardrone")
    return tmp_path / "ardrone"


def test_the_real_ardrone_flight_played_through_the_node_beats_the_sonar(start, ardrone_bag):
    rig = start(process=True, method="paper")
    options = ("--rate", "60", "--namespace", rig.namespace)
    for publisher in rig.inputs.values():
        rig.node.destroy_publisher(publisher)
    with running(ssl_height("play", str(ardrone_bag), *options)) as player:
        rig.wait(lambda: player.poll() is not None)
    rig.idle(0.3)
    assert player.returncode == 0
    rows = read_flight(ardrone_bag).rows
    by_second = dict(zip((each // 10**9 for each in rig.stamps_ns), rig.heights_m, strict=True))
    assert len(by_second) == len(rows) == 314
    assert np.abs(rows.range_m - rows.truth_m).mean() == pytest.approx(0.220, abs=0.001)
    assert np.abs(list(by_second.values()) - rows.truth_m).mean() <= 0.175


@pytest.mark.parametrize("method", ["paper", "adaptive"])
def test_live_heights_equal_the_replay_of_the_same_bag(start, ardrone_bag, method):
    rig, flight, live_m = start(method=method), read_flight(ardrone_bag), []
    for row in flight.rows.itertuples():
        rig.heard["height"].clear()
        rig.send_pressure(row.pressure_pa, row.time_s)
        rig.send("range", Range(range=row.range_m, max_range=np.inf), row.time_s)
        live_m += rig.heights_m[-1:]
    rows = replay(flight, {"method": method})
    assert live_m == list(rows.height_m[rows["mode"] != "lost"])
    assert len(live_m) > 300


def test_a_respawned_node_is_back_within_a_second_with_a_new_origin(start, tmp_path):
    rig = start(process=True, record=True, record_folder=tmp_path)
    rig.hover(2)
    rig.wait(lambda: sum(len(each.read_bytes()) for each in tmp_path.iterdir()) > 5000)
    origin = rig.status["origin"]
    rig.process.kill()
    rig.process.wait()
    assert len(replay(read_flight(next(tmp_path.iterdir())))) > 50  # the recording survived

    rig.spawn()
    rig.heard["height"].clear()
    rig.wait(lambda: rig.status["range_age_s"] != "unknown", lambda: rig.hover(0.05))  # discovery
    rig.hover(0.5)
    rig.wait(lambda: rig.heights_m)
    assert rig.heights_m[-1] == pytest.approx(1.5, abs=0.1)
    assert rig.status["origin"] != origin


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_node_cleanly(start, number):
    rig = start(process=True)
    rig.wait(lambda: rig.heard["height/valid"][-1].data, lambda: rig.hover(0.1))
    rig.process.send_signal(number)
    _, errors = rig.process.communicate(timeout=30)
    assert rig.process.returncode == 0
    assert "Traceback" not in errors
    rig.wait(lambda: not rig.heard["height/valid"][-1].data)


def test_a_stalled_subscriber_does_not_stall_the_node(start):
    rig = start()
    listen = f"""if True:
        import rclpy, nav_msgs.msg
        rclpy.init()
        node = rclpy.create_node("stalled")
        node.create_subscription(nav_msgs.msg.Odometry, "{rig.namespace}/height/odometry", id, 1)
        rclpy.spin(node)"""
    with running([sys.executable, "-c", listen]) as subscriber:
        rig.wait(lambda: rig.node.count_subscribers(f"{rig.namespace}/height/odometry") == 2)
        rig.hover(1)
        subscriber.send_signal(signal.SIGSTOP)
        before = len(rig.heights_m)
        rig.hover(20)
        subscriber.send_signal(signal.SIGCONT)
    assert len(rig.heights_m) - before == 1200


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-p metod:=paper", "did you mean method"),
        ("-p max_tilt_rad:=9.0", "from 0.05 to 1.4"),
        ("-p primary:=pressure", "can't honour primary"),
        ("--params-file absent.yaml", "absent.yaml"),
        ("--params-file {file} -r __ns:=/drone", "doesn't apply to /drone/height_fusion"),
        ("-r range:=height/range", "our own height/range"),
        ("-r range2:=range", "given twice"),
        ("-r visual_odometry:=height/odometry", "our own height/odometry"),
        ("-p record:=true -p record_folder:={file}", "set record_folder"),
    ],
)
def test_bad_arguments_get_one_line(graph, tmp_path, arguments, words):
    file = tmp_path / "params.yaml"
    file.write_text("height_fusion:\n  ros__parameters:\n    max_tilt_rad: 0.5\n")
    result = run(ssl_height("node", "--ros-args", *arguments.format(file=file).split()))
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert words in line


def test_the_node_loads_none_of_the_offline_libraries(graph):
    # scikit-learn takes pandas and rich if it finds them, so they are hidden, not looked for.
    program = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({OFFLINE_LIBRARIES}))
        import rclpy, ssl_height_fusion.cli.main, ssl_height_fusion.ros.launching
        from ssl_height_fusion.ros.node import HeightFusionNode
        rclpy.init()
        for method in ("paper", "adaptive"):
            HeightFusionNode(cli_args=["--ros-args", "-p", "method:=" + method]).destroy_node()"""
    result = run([sys.executable, "-c", program])
    assert result.returncode == 0, result.stderr


def test_play_refuses_a_topic_that_has_a_publisher(start, tmp_path):
    rig, log = start(), tmp_path / "log.csv"
    log.write_text("time_s,range_m,pressure_pa\n0,1.0,101300\n0.1,1.0,101300\n")
    result = run(ssl_height("play", str(log), "--namespace", rig.namespace))
    assert result.returncode == 1
    assert "already has a publisher" in result.stderr
    assert not rig.heights_m


def test_doctor_finds_the_sensors_and_not_our_own_output(start):
    rig = start(virtual_range=True)
    rig.node.create_publisher(FluidPressure, "silent", qos_profile_sensor_data)
    with running(ssl_height("doctor"), **CAPTURED) as doctor:
        rig.wait(
            lambda: doctor.poll() is not None,
            lambda: rig.hover(0.1, real_time=True, pascals_per_unit=100.0),
        )
        said = doctor.stdout.read()
    name = rig.namespace
    assert re.search(rf"{name}/pressure: pressure, [\d.]+ Hz, reliable, usable", said)
    assert f"{name}/silent: pressure, 0.0 Hz, best effort, unusable" in said
    assert "values are in hPa" in said
    assert "own output" in said
    assert (
        f"fusion.launch.py range:={name}/range pressure:={name}/pressure landed:={name}/landed\n"
        in said
    )


def test_a_vehicle_takes_off_flies_its_route_and_lands_on_our_output(graph):
    result = run([sys.executable, EXAMPLES / "closed_loop.py"])
    assert result.stdout.endswith("1 of 1 passed\n"), result.stdout + result.stderr
    assert result.returncode == 0
