import math

import pytest

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.ros.doctor import Graph, Heard, Sample, describe, examine, launch_command

NOW_NS = 1_800_000_000 * 10**9


def heard(topic, kind, values, rate_hz=20, late_s=0.0, stamp=int):
    times_s = [step / rate_hz for step in range(4 * rate_hz)]
    arrivals_ns = [NOW_NS + round((time_s + late_s) * 1e9) for time_s in times_s]
    samples = [Sample(ns, stamp(ns), values(t)) for t, ns in zip(times_s, arrivals_ns, strict=True)]
    return Heard(topic, kind, reliable=False, samples=samples)


def turned(topic, roll_rad):
    topic.rotation_rad = roll_rad, 0.0, 0.0
    return topic


def climb(time_s):
    return 1.0 + 0.4321 * time_s, 0.2, 4.0


def in_centimetres(time_s):
    return math.floor(climb(time_s)[0] * 100) / 100, 0.2, 4.0


def air(time_s):
    return (101_325.0 - time_s,)


def said(*topics):
    return "\n".join(describe(examine(Graph(list(topics), has_clock=False))))


def command(*topics, has_clock=False):
    graph = Graph(list(topics), has_clock)
    return launch_command(examine(graph), graph).partition("fusion.launch.py ")[2]


@pytest.mark.parametrize(
    ("topic", "words"),
    [
        (heard("/r", "range", climb), "20.0 Hz, best effort, good"),
        (heard("/r", "range", climb, rate_hz=2), "slow"),
        (heard("/r", "range", climb, stamp=lambda ns: 0), "stamps are zero"),
        (heard("/r", "range", climb, stamp=lambda ns: ns // 10**9 * 10**9), "repeat or go back"),
        (heard("/r", "range", climb, stamp=lambda ns: ns - 60 * 10**9), "60.0 s behind"),
        (heard("/r", "range", lambda t: (1.0, 0.0, 1000.0)), "set range_min_m"),
        (heard("/r", "range", lambda t: (math.inf, 0.3, 0.3)), "binary sensor"),
        (heard("/r", "range", lambda t: (1500.0, 0.0, math.inf)), "cm or mm"),
        (heard("/p", "pressure", lambda t: (1013.0 - t,)), "in hPa"),
        (heard("/p", "pressure", lambda t: (101_325.0,)), "frozen"),
        (heard("/i", "imu", lambda t: (math.nan, math.nan, 0.0, 0.0)), "no orientation"),
        (heard("/i", "imu", lambda t: (0.0, math.nan, 0.0, 0.0)), "usable\n  - it has no orient"),
        (heard("/i", "imu", lambda t: (0.0, math.pi, 0.0, 0.0)), "set imu_rotation_rad"),
        (turned(heard("/i", "imu", lambda t: (0.0, math.pi, 0.0, 0.0)), math.pi), "good"),
        (heard("/r", "range", climb), "if it doesn't, set range_rotation_rad"),
        (turned(heard("/r", "range", climb), math.pi / 6), "30° from straight down"),
        (heard("/g", "gnss", lambda t: (math.nan,)), "no fix"),
        (heard("/mavros/global_position/global", "gnss", air), "use the raw GNSS fix"),
        (heard("/i", "imu", lambda t: (-9.8, 0.0, 0.0, 0.0)), "+9.8"),
    ],
)
def test_each_problem_is_named(topic, words):
    assert words in said(topic)


def test_our_output_coming_back_through_an_autopilot_is_told_from_its_source():
    ours = heard("/height/range", "range", climb, late_s=0.001)
    back = heard("/mavros/back", "range", in_centimetres, late_s=0.05)
    source = heard("/sonar", "range", in_centimetres)
    assert "repeats the node's own" in said(ours, back)
    assert "repeats the node's own" not in said(ours, source)
    assert command(ours, back, source, heard("/p", "pressure", air)) == "range:=/sonar pressure:=/p"


def test_the_command_takes_one_vehicles_static_pressure():
    assert (
        command(
            heard("/b/beam", "scan", climb),
            heard("/a/static", "pressure", air, rate_hz=50),
            heard("/b/diff", "pressure", lambda t: (t,), rate_hz=50),
            heard("/b/static", "pressure", air),
            has_clock=True,
        )
        == "scan:=/b/beam pressure:=/b/static use_sim_time:=true"
    )


def test_the_command_has_every_sensor_that_is_known_to_help():
    assert command(
        heard("/a/lidar", "range", climb, rate_hz=50),
        heard("/a/sonar", "range", in_centimetres),
        turned(heard("/a/blind", "scan", lambda t: (math.inf, 1.0, 40.0)), 0.0),
        heard("/a/ahead", "range", lambda t: (3.5, 0.2, 4.0)),
        heard("/a/again", "range", lambda t: (climb(t)[0], 0.0, 1000.0)),
        heard("/b/sonar", "range", climb),
        heard("/a/static", "pressure", air),
        heard("/b/static", "pressure", air),
        heard("/b/imu", "imu", lambda t: (0.0, 0.0, 0.0, 0.0)),
        heard("/a/fix", "gnss", air, rate_hz=1),
        heard("/a/odom", "visual_odometry", air),
        Heard("/a/landed", "landed", reliable=True),
    ) == (
        "range:=/a/lidar range2:=/a/sonar scan3:=/a/blind pressure:=/a/static"
        " landed:=/a/landed gnss:=/a/fix"
    )


def test_a_missing_sensor_is_an_error():
    with pytest.raises(HeightFusionError, match="no usable range topic"):
        command(heard("/p", "pressure", air))
