import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssl_height_fusion.core.estimator import MAX_LATENESS_S
from ssl_height_fusion.core.timeline import SECOND_NS, Event, Timeline

MS = 1_000_000
START = 1000 * SECOND_NS


class Feed:
    """Range at 20 Hz and pressure at 50 Hz. A stamp is a function of the true time, in ns."""

    def __init__(self):
        self.timeline = Timeline(on_loop=lambda: self.outputs.clear())
        self.true_ns, self.arrival_ns, self.errors_ms, self.outputs = START, 5, [], []

    def run(self, seconds, speed=1.0, reading=lambda true_ns: float(true_ns), **stamps):
        for _ in range(round(seconds * 100)):
            self.true_ns += 10 * MS
            self.arrival_ns += round(10 * MS / speed)
            for name, period_ns in (("pressure", 20 * MS), ("range", 50 * MS)):
                stamp = stamps.get(name, stamps.get("both", int))
                if self.true_ns % period_ns == 0 and stamp:
                    self.send(name, stamp(self.true_ns), reading(self.true_ns))
        return self

    def send(self, name, stamp_ns, reading=0.0):
        time_ns = self.timeline.place(name, stamp_ns, self.arrival_ns, reading)
        if time_ns is not None:
            self.errors_ms.append((time_ns - self.true_ns) / MS)
            self.outputs.append(self.timeline.output_stamp_ns(time_ns, lambda: self.true_ns))
        return time_ns

    def counts(self):
        return dict(self.timeline.events)


@pytest.mark.parametrize("speed", [0.1, 1.0, 1000.0])
def test_good_stamps_pass_unchanged_at_any_speed(speed):
    feed = Feed().run(5, speed).run(5, speed, range=None).run(5, speed)
    assert set(feed.errors_ms) == {0.0}
    assert feed.counts() == {}


@pytest.mark.parametrize("speed", [1, 60, 1000])
@pytest.mark.parametrize("extra_ms", [(2,), (1, 2, 3, 4), range(20, 400, 20)])
def test_slow_messages_with_bursts_between_are_no_clock_steps(speed, extra_ms):
    timeline = Timeline(on_loop=list)
    for second in range(100):
        for offset_ms in (0, *(() if second % 25 else extra_ms)):
            stamp_ns = START + second * SECOND_NS + offset_ms * MS
            for name in ("pressure", "range"):
                assert timeline.place(name, stamp_ns, stamp_ns // speed, 0.0) == stamp_ns
    assert not timeline.events


@pytest.mark.parametrize("speed", [5.0, 60.0])
def test_a_gap_in_a_log_that_is_played_fast_stays_a_gap(speed):
    feed = Feed().run(20, speed).run(30, speed, both=None).run(5, speed)
    assert (set(feed.errors_ms), feed.counts()) == ({0.0}, {})
    assert feed.run(1, speed, both=lambda t: t + 900 * SECOND_NS).counts()[Event.STEP] == 1


def test_a_backlog_of_one_sensor_is_no_clock_step():
    feed = Feed().run(5).run(2, range=None)
    stamps_ns = range(feed.true_ns - 1950 * MS, feed.true_ns, 50 * MS)
    placed = [feed.send("range", stamp_ns) for stamp_ns in stamps_ns]
    assert placed == [each if each >= feed.true_ns - 900 * MS else None for each in stamps_ns]
    assert Event.STEP not in feed.run(2).counts()
    assert set(feed.errors_ms[-100:]) == {0.0}


def test_a_sensor_that_stays_far_behind_is_on_another_clock():
    feed = Feed().run(5).run(2, range=None).run(2, range=lambda t: t - 2 * SECOND_NS)
    assert feed.timeline.clocks == 2
    assert feed.send("range", feed.true_ns - 2 * SECOND_NS) == feed.true_ns


@pytest.mark.parametrize("step_s", [-900, -3, 3, 10**9])
def test_a_clock_step_leaves_the_timeline_continuous(step_s):
    feed = Feed().run(5).run(5, both=lambda t: t + step_s * SECOND_NS + 7)
    assert max(map(abs, feed.errors_ms)) < 1.0
    assert feed.counts() == {Event.STRAY: 1, Event.STEP: 1}
    assert feed.timeline.clocks == 1
    assert feed.outputs == sorted(set(feed.outputs))


def test_a_step_on_one_stream_makes_two_clocks_until_it_steps_back():
    feed = Feed().run(3).run(3, range=lambda t: t - 100 * SECOND_NS)
    assert feed.timeline.clocks == 2
    assert feed.outputs[-1] - feed.true_ns in (0, 1)
    assert feed.run(1).timeline.clocks == 1
    assert max(map(abs, feed.errors_ms)) < 1.0


def test_a_burst_of_late_messages_leaves_no_lasting_offset():
    feed = Feed().run(3).run(0.15, range=lambda t: t - 400 * MS).run(2)
    assert set(feed.errors_ms[-100:]) == {0.0}


def test_a_stray_first_stamp_does_not_hold_the_outputs_in_the_future():
    feed = Feed()
    feed.send("range", 2 * 10**9 * SECOND_NS)
    assert feed.run(2).outputs[-1] - feed.true_ns in (0, 1)
    assert Event.LOOP not in feed.counts()


@pytest.mark.parametrize("stamp", [lambda t: 0, lambda t: START], ids=["zero", "stuck"])
def test_streams_without_running_stamps_follow_arrival_time(stamp):
    feed = Feed().run(5, both=stamp)
    assert len(set(feed.errors_ms[-200:])) == 1
    assert feed.counts().keys() == {Event.UNSTAMPED}


def test_a_log_may_start_at_zero():
    feed = Feed()
    assert [feed.send(name, 0) for name in ("pressure", "range")] == [0, 0]
    assert feed.send("pressure", SECOND_NS) == SECOND_NS
    assert (feed.outputs, feed.counts()) == ([0, 1, SECOND_NS], {})


def test_a_real_gap_stays_a_gap():
    feed = Feed().run(2).run(3600, both=None).run(2)
    assert set(feed.errors_ms) == {0.0}


def test_each_loop_of_a_bag_joined_late_restarts_once():
    feed = Feed()
    feed.true_ns += 2 * SECOND_NS
    feed.run(4)
    for laps in (1, 2, 3):
        feed.true_ns = START
        feed.run(6)
        assert feed.counts()[Event.LOOP] == laps
        assert feed.outputs[-1] - feed.true_ns in (0, 1)


def test_passing_the_same_stamps_with_other_readings_is_no_loop():
    feed = Feed().run(3).run(9, both=lambda t: t - 5 * SECOND_NS)
    assert Event.LOOP not in feed.counts()


stamps = st.one_of(st.integers(-(2**61), 2**61), st.integers(START, START + 5 * SECOND_NS))


@given(st.lists(st.tuples(st.sampled_from("abc"), stamps, st.integers(0, 2 * SECOND_NS))))
def test_no_stamps_make_a_sample_too_late_for_the_estimator(messages):
    times = []
    timeline, arrival_ns = Timeline(on_loop=times.clear), 0
    for name, stamp_ns, gap_ns in messages:
        arrival_ns += gap_ns
        if (time_ns := timeline.place(name, stamp_ns, arrival_ns, 0.0)) is not None:
            times.append(time_ns)
            assert time_ns > max(times) - MAX_LATENESS_S * SECOND_NS
            assert timeline.output_stamp_ns(time_ns, lambda: 1) >= 0
