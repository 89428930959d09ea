"""Topics, diagnostics, services and parameters of the live node."""

import math

import pytest

pytest.importorskip("rclpy")

from rcl_interfaces.srv import DescribeParameters
from rig import looking_down, tilted_imu, values
from sensor_msgs.msg import LaserScan, NavSatFix, NavSatStatus, Range
from std_msgs.msg import Bool


def test_outputs_are_fit_for_robot_localization(start):
    rig = start(odom_frame="map")
    rig.hover(2)
    height, odometry = rig.heard["height"][-1], rig.heard["height/odometry"][-1]
    assert (height.header.frame_id, odometry.header.frame_id) == ("surface", "map")
    assert odometry.child_frame_id == "base_link_level"
    assert height.pose.pose.orientation.w == odometry.pose.pose.orientation.w == 1.0
    for part in (height.pose, odometry.pose, odometry.twist):
        assert list(part.covariance[[0, 7, 21, 28, 35]]) == [1e6] * 5
        assert 0.0 < part.covariance[14] <= 1e6
    assert not rig.heard["height/range"]
    assert not rig.node.count_publishers("/tf")


def test_a_table_steps_the_height_and_not_the_altitude(start):
    rig = start()
    rig.hover(6)
    for _ in range(30):
        rig.hover(0.05, range_m=0.75 + rig.random.gauss(0.0, 0.02))
    assert rig.heights_m[-1] == pytest.approx(0.75, abs=0.05)
    assert rig.heard["height/odometry"][-1].pose.pose.position.z == pytest.approx(1.5, abs=0.15)
    assert rig.status["terrain_steps"] == "1"


def test_the_virtual_range_is_the_slant_distance(start):
    rig = start(virtual_range=True)
    slant_m = 1.5 / math.cos(0.5)
    for _ in range(40):
        rig.send("imu", tilted_imu(0.5))
        rig.hover(0.05, range_m=slant_m + rig.random.gauss(0.0, 0.01))
    assert rig.heights_m[-1] == pytest.approx(1.5, rel=0.03)
    last = rig.heard["height/range"][-1]
    assert last.range == pytest.approx(slant_m, rel=0.03)
    assert last.min_range < last.range < last.max_range


def test_the_virtual_range_is_silent_once_too_uncertain(start):
    rig = start(virtual_range=True, virtual_range_max_sigma_m=0.05)
    rig.hover(3)
    assert rig.heard["height/range"]
    rig.hover(3, range_m=math.inf)
    ranges, heights = len(rig.heard["height/range"]), len(rig.heights_m)
    rig.hover(1, range_m=math.inf)
    assert (len(rig.heard["height/range"]), len(rig.heights_m)) == (ranges, heights + 60)


def test_the_virtual_range_stays_positive_on_the_ground(start):
    rig = start(virtual_range=True, range_position_m=[0.0, 0.0, 0.3])
    for _ in range(40):
        rig.hover(0.05, 0.0, range_m=0.3 + rig.random.gauss(0.0, 0.01))
    assert min(int(each.range * 100) for each in rig.heard["height/range"]) >= 1


def test_a_laser_scan_serves_as_the_range(start):
    rig = start()
    for _ in range(30):
        rig.advance(0.05)
        beams = [math.inf, 1.2 + rig.random.gauss(0.0, 0.01), math.nan, 1.4]
        rig.send("range/scan", LaserScan(ranges=beams, range_min=0.1, range_max=10.0))
    rig.assert_sound(1.2)


def test_diagnostics_show_rates_rejections_and_what_was_learned(start):
    rig = start(use_sim_time=True)
    rig.hover(5)
    rig.send_range(math.nan)
    report = rig.diagnostic("range")
    assert (report.name, report.level) == (f"{rig.namespace[1:]}/height_fusion: range", b"\0")
    assert float(values(report)["rate_hz"]) == pytest.approx(20.0, rel=0.1)
    assert values(report)["rejected: invalid"] == "1"
    assert values(report).keys() >= {"age_s", "noise_m"}
    learned = values(rig.reports("learning")[-1])
    assert learned.keys() >= {"buffer_fill", "pressure_scale", "fusion_pays"}
    assert rig.reports("imu")[-1].message == "not used"


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("range", {"range_m": math.inf}, "no echo: fly lower"),
        ("pressure", {"pascals_per_unit": math.inf}, "readings are invalid"),
    ],
)
def test_diagnostics_name_a_failed_sensor(start, name, fault, words):
    rig = start(use_sim_time=True)
    rig.hover(2)
    rig.wait_for_advice(name, words, lambda: rig.hover(0.2, **fault))
    assert rig.reports(name)[-1].level == b"\1"
    assert rig.status["mode"] == {"range": "pressure only", "pressure": "range only"}[name]


def test_one_warning_names_the_pressure_unit(start, capfd):
    rig = start(use_sim_time=True)
    rig.hover(2, pascals_per_unit=100.0)
    rig.wait(lambda: sum("hPa" in each.message for each in rig.reports("pressure")) >= 2)
    assert capfd.readouterr().err.count("hPa") == 1
    rig.assert_sound()


def test_services_move_the_origin_and_reset(start):
    rig = start(use_sim_time=True)
    rig.hover(2)
    origins = {rig.status["origin"]}
    assert rig.call("zero_altitude").success
    rig.hover(0.5)
    assert rig.heard["height/odometry"][-1].pose.pose.position.z == pytest.approx(0.0, abs=0.1)
    origins.add(rig.status["origin"])
    assert rig.call("reset").success
    assert rig.status["mode"] == "waiting"
    rig.hover(1)
    assert len(origins | {rig.status["origin"]}) == 3
    rig.assert_sound(resets=2)


def test_learning_can_be_paused_and_resumed(start):
    rig = start(method="paper")
    refits = lambda: rig.fusion.session.estimator.learning().refits  # noqa: E731
    rig.call("pause_learning")
    rig.hover(6)
    assert (refits(), rig.diagnostic("learning").message) == (0, "paused")
    rig.call("resume_learning")
    rig.wait(refits, lambda: rig.hover(1))


def test_only_safe_parameters_change_in_flight(start):
    rig = start(use_sim_time=True)
    rig.hover(2)
    assert rig.set("range_max_m", 1).successful
    rig.hover(1)
    assert rig.status["mode"] == "pressure only"
    for name, value, reason in (
        ("range_min_m", 2.0, "not above range_min_m"),
        ("max_tilt_rad", 9, "from 0.05 to 1.4"),
        ("max_tilt_rad", math.nan, ""),
        ("method", "paper", "read-only"),
        ("use_sim_time", False, "can't change in flight"),
    ):
        result = rig.set(name, value)
        assert not result.successful
        assert reason in result.reason
    request = DescribeParameters.Request(names=["max_tilt_rad"])
    (described,) = rig.call("describe_parameters", DescribeParameters, request).descriptors
    assert described.description.endswith("[rad]")
    assert described.floating_point_range[0].to_value == 1.4


def test_drones_in_two_namespaces_do_not_hear_each_other(start):
    low, high = start(), start()
    for _ in range(4):
        low.hover(0.5, 1.0)
        high.hover(0.5, 3.0)
    high.call("zero_altitude")
    low.hover(0.1, 1.0)
    low.assert_sound(1.0)
    high.assert_sound(3.0, resets=1)
    assert low.diagnostic("state").hardware_id != high.diagnostic("state").hardware_id


def test_a_recording_replays_to_exactly_what_was_published(start, tmp_path):
    pytest.importorskip("rosbags", reason="needs the offline commands' libraries")
    from ssl_height_fusion.analysis.replay import replay
    from ssl_height_fusion.logs.read import read_flight

    rig = start(record=True, record_folder=tmp_path, range_min_m=0.3)
    rig.hover(3)
    rig.send("imu", tilted_imu(0.2))
    rig.send("landed", Bool(data=False))
    rig.send("gnss", NavSatFix(altitude=420.0, status=NavSatStatus(status=0)))
    rig.send("range2", Range(range=1.45, max_range=40.0))
    rig.fusion.session.add_transforms([looking_down("sonar", 0.3)])
    rig.fusion.session.set_frame("range", "sonar")
    rig.send_range(math.nan)
    rig.send_pressure(math.nan)
    rig.send_range(0.25)
    rig.send_range(1.5, rig.time_s + 1e5)
    for command in ("zero_altitude", "pause_learning", "resume_learning", "reset"):
        rig.call(command)
        rig.hover(1, range_stamp=lambda t: 0.0)
    rig.set("range_max_m", 1.0)
    rig.hover(1)
    rig.fusion.session.recorder.close()

    (path,) = tmp_path.glob("*.jsonl")
    flight = read_flight(path)
    rows = replay(flight)
    assert flight.rows[["landed", "outside_altitude_m"]].max().tolist() == [0.0, 420.0]
    assert {"invalid", "no echo", "fused"} <= set(rows.range_verdict)
    assert rows.range_innovation_m.notna().any()
    assert list(rows.range_verdict[flight.rows.range_m == 0.25]) in (["too close"], ["outlier"])
    rows = rows[rows["mode"] != "lost"]
    assert list(rows.height_m) == rig.heights_m
    assert list(rows.altitude_m) == [m.pose.pose.position.z for m in rig.heard["height/odometry"]]
