"""Faults in messages and stamps, on the live node."""

import math
import time

import pytest

pytest.importorskip("rclpy")

from rclpy.serialization import serialize_message
from rig import START_S, tilted_imu, values
from sensor_msgs.msg import FluidPressure, Range


@pytest.mark.parametrize("best_effort", [False, True])
def test_publishers_of_either_reliability_are_received(start, best_effort):
    rig = start(best_effort=best_effort)
    rig.hover(2)
    assert rig.stamps_ns[-1] == round(rig.time_s * 1e9) + 1  # the range, after that time's pressure
    assert len(rig.heights_m) > 100
    rig.assert_sound()


def test_a_non_finite_field_never_reaches_the_output(start):
    rig = start()
    rig.hover(2)
    for bad in (math.nan, math.inf, -math.inf):
        for field in {"range", "min_range", "max_range", "field_of_view", "variance"}:
            good = {"range": 1.5, "min_range": 0.2, "max_range": 4.0}
            if hasattr(Range, field):
                rig.send("range", Range(**good | {field: bad}))
            rig.hover(0.1)
        for field in ("fluid_pressure", "variance"):
            rig.send("pressure", FluidPressure(**{"fluid_pressure": 101_307.0, field: bad}))
        for part, axis in (
            ("orientation", "w"),
            ("orientation", "x"),
            ("linear_acceleration", "z"),
        ):
            imu = tilted_imu(0.0)
            setattr(getattr(imu, part), axis, bad)
            rig.send("imu", imu)
    rig.hover(1)
    rig.assert_sound()


def test_bytes_that_do_not_decode_are_dropped(start):
    rig = start()
    rig.hover(2)
    whole = serialize_message(Range(range=3.5, max_range=4.0))
    for data in (whole[:-9], whole[:8], whole[:12] + b"\xff" * 40, b"\0\7" + whole[2:]):
        rig.inputs["range"].publish(data)
        rig.hover(0.2)
    assert len(rig.heights_m) <= 60 * 2.8
    rig.assert_sound()


@pytest.mark.parametrize("options", [{}, {"use_sim_time": True}], ids=["wall", "sim"])
def test_a_looping_bag_restarts_cleanly_once(start, options, capfd):
    rig = start(**options)
    laps = []
    for _ in range(2):
        rig.time_s = START_S
        rig.random.seed(0)
        rig.heard["height"].clear()
        rig.hover(3)
        laps.append((rig.heights_m, rig.stamps_ns))
    assert laps[0] == laps[1]
    rig.assert_sound(resets=1)
    assert values(rig.diagnostic("time"))["loops"] == "1"
    assert capfd.readouterr().err.count("Time looped") == 1


@pytest.mark.parametrize("step_s", [-500.0, -2.0, -0.5, 0.3, 2.0, 1.7e9])
def test_the_state_is_kept_when_live_stamps_step(start, step_s):
    rig = start(use_sim_time=True)
    rig.hover(3)
    before = len(rig.heights_m)
    rig.hover(3, range_stamp=lambda t: t + step_s, pressure_stamp=lambda t: t + step_s)
    assert len(rig.heights_m) - before >= 178
    assert max(abs(height_m - 1.5) for height_m in rig.heights_m[before:]) < 0.1
    rig.assert_sound()


@pytest.mark.parametrize("behind", ["range_stamp", "pressure_stamp"])
def test_a_sensor_that_lags_is_used(start, behind):
    rig = start(use_sim_time=True)
    rig.hover(3, **{behind: lambda t: t - 0.15})
    rig.send_range(1.5, rig.time_s - 0.6)
    rig.hover(0.5, **{behind: lambda t: t - 0.15})
    assert values(rig.diagnostic("time")).items() >= {"stray stamps": "0", "clocks": "1"}.items()
    assert "rejected: late" not in values(rig.reports("range")[-1])
    assert rig.status["mode"] in ("learning", "fusing")
    rig.assert_sound()


@pytest.mark.parametrize(
    ("stamps", "advice"),
    [
        ({"range_stamp": lambda t: 0.0}, "Stamps are zero"),
        ({"range_stamp": lambda t: 0.0, "pressure_stamp": lambda t: 0.0}, "Stamps are zero"),
        ({"pressure_stamp": lambda t: t + 1.7e9}, "different clocks"),
    ],
    ids=["one zero", "both zero", "two clocks"],
)
def test_unusable_stamps_give_way_to_arrival_time(start, stamps, advice):
    rig = start()
    rig.hover(1.2, real_time=True, **stamps)
    rig.wait_for_advice("time", advice, lambda: rig.hover(0.1, real_time=True, **stamps))
    assert len(rig.heights_m) > 50
    rig.assert_sound()
    if len(stamps) == 2:
        assert rig.stamps_ns[-1] / 1e9 == pytest.approx(time.time(), abs=5.0)


def test_one_stamp_far_in_the_future_is_dropped(start):
    rig = start()
    rig.hover(2)
    rig.send_range(1.5, rig.time_s + 1e6)
    rig.hover(1)
    assert rig.stamps_ns[-1] / 1e9 == pytest.approx(rig.time_s)
    rig.wait_for_advice("time", "stray stamp")
    rig.assert_sound()


def test_repeated_stamps_give_distinct_output_stamps(start):
    rig = start()
    rig.hover(3, range_stamp=lambda t: t // 0.1 * 0.1, pressure_stamp=lambda t: t // 0.1 * 0.1)
    assert len(rig.heights_m) > 150
    rig.assert_sound()


@pytest.mark.parametrize("gap_s", [10.0, 3600.0])
def test_after_silence_the_status_is_invalid_and_then_recovers(start, gap_s):
    rig = start(use_sim_time=True)
    rig.hover(3)
    count = len(rig.heights_m)
    rig.advance(0.3)
    rig.idle(0.25)
    assert rig.status["valid"] == "true"  # a stall this short is no loss
    rig.advance(0.4)
    rig.wait(lambda: rig.status["valid"] == "false")
    rig.advance(gap_s)
    rig.wait(lambda: rig.status["mode"] == "lost")
    assert len(rig.heights_m) == count
    rig.hover(1.5, height_m=2.5)
    assert rig.status["valid"] == "true"
    rig.assert_sound(2.5)


def test_silence_shows_on_the_wall_clock_too(start):
    rig = start()
    rig.hover(2)
    rig.wait(lambda: rig.status["mode"] == "lost")
    assert rig.status["valid"] == "false"
    rig.wait_for_advice("state", "take manual control")


def test_nothing_stale_is_published_while_both_inputs_are_unusable(start):
    rig = start(use_sim_time=True)
    rig.hover(3)
    end_s = rig.time_s
    rig.hover(10, range_m=math.nan, pascals_per_unit=math.inf)
    assert rig.stamps_ns[-1] / 1e9 < end_s + 0.7
    assert rig.status["valid"] == "false"
    rig.hover(1)
    assert rig.status["valid"] == "true"
    rig.assert_sound()


def test_paused_sim_time_gives_the_same_result_as_real_time(start):
    real, simulated = start(), start(use_sim_time=True)
    real.hover(4)
    simulated.hover(2)
    simulated.idle(1.0)
    assert simulated.status["valid"] == "true"
    simulated.hover(2)
    assert (simulated.heights_m, simulated.stamps_ns) == (real.heights_m, real.stamps_ns)


def test_a_missing_clock_is_named_and_hides_no_loss(start):
    rig = start(use_sim_time=True)
    rig.sim_time = False
    rig.hover(2)
    rig.wait_for_advice("time", "Nothing on /clock")
    rig.wait(lambda: rig.status["mode"] == "lost")
