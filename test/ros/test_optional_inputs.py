"""Mountings, further ranges, the land detector and outside altitudes, on the live node."""

import math

import pytest

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from rig import looking_down, tilted_imu, values
from sensor_msgs.msg import NavSatFix, NavSatStatus, Range
from std_msgs.msg import Bool

from ssl_height_fusion.ros.runtime import latched_qos


@pytest.mark.parametrize(
    ("parameters", "height_m"),
    [
        ({}, 2.0 * math.cos(0.5) + 0.1),
        ({"range_rotation_rad": [0.0, 0.0, 0.0]}, 2.1),
        ({"base_frame": "other"}, 2.0),
    ],
)
def test_static_transforms_give_the_mountings_that_no_parameter_does(start, parameters, height_m):
    rig = start(**parameters)
    rig.fusion.session.add_transforms([looking_down("lidar", 0.5)])
    for _ in range(30):
        rig.advance(0.05)
        message = Range(range=rig.random.gauss(2.0, 0.005), max_range=10.0)
        message.header.frame_id = "lidar"
        rig.send("range", message)
    assert rig.heights_m[-1] == pytest.approx(height_m, abs=0.03)


def test_an_imu_with_z_down_leaves_the_range_in_use(start):
    rig = start(imu_rotation_rad=[math.pi, 0.0, 0.0])
    for _ in range(20):
        rig.send("imu", tilted_imu(math.pi))
        rig.hover(0.05)
    assert not rig.fusion.session.estimator.range.rejections
    rig.assert_sound()


def test_an_imu_without_orientation_is_used(start):
    rig = start(use_sim_time=True)
    message = tilted_imu(0.3)
    message.orientation_covariance[0] = -1.0
    for _ in range(20):
        rig.send("imu", message)
        rig.hover(0.05)
    assert rig.diagnostic("imu").message == "good"
    rig.assert_sound()


def test_a_second_range_has_its_own_mounting_and_diagnostics(start):
    rig = start(use_sim_time=True, range2_position_m=[0.0, 0.0, -0.5])
    for _ in range(60):
        rig.hover(0.05, 6.0, range_m=math.inf)
        rig.send("range2", Range(range=rig.random.gauss(5.5, 0.02), max_range=40.0))
    rig.assert_sound(6.0)
    assert values(rig.diagnostic("range2"))["position_m"] == "0, 0, -0.5"
    assert rig.reports("range2")[-1].message == "good"
    assert not any("no echo" in each.message for each in rig.reports("range"))
    assert not rig.reports("range3")


def test_a_land_detector_that_spoke_before_the_start_is_heard(start):
    other = start()
    latched = other.node.create_publisher(Bool, "word", latched_qos())
    latched.publish(Bool(data=True))
    rig = start(remaps=[f"landed:={other.namespace}/word"])
    rig.wait(lambda: rig.fusion.session.landed)
    assert rig.diagnostic("landed").message == "landed"


def test_one_outside_altitude_is_used_until_it_stops(start):
    rig = start(use_sim_time=True)
    record = rig.fusion.session.estimator.outside_altitude
    for _ in range(3):
        rig.hover(0.5)
        rig.send("gnss", NavSatFix(altitude=420.0, status=NavSatStatus(status=0)))
        rig.send("visual_odometry", Odometry())
    assert (rig.diagnostic("gnss").message, record.interval_s) == ("good", 0.5)
    for _ in range(12):
        rig.hover(0.5)
        rig.send("visual_odometry", Odometry())
    assert rig.diagnostic("visual_odometry").message == "good"
    rig.assert_sound()


def test_valid_is_latched_and_follows_the_status(start):
    rig, late = start(use_sim_time=True), []
    rig.hover(1)
    rig.node.create_subscription(Bool, "height/valid", late.append, latched_qos())
    assert rig.wait(lambda: late)[0].data
    rig.advance(1.0)
    rig.wait(lambda: not late[-1].data)
    assert not rig.heard["height/valid"][0].data
