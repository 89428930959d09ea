"""From the stamps that sensors really send to one continuous timeline, and back.

Stamps are trusted while they run on, so a log may be played at any speed. Arrival times only
bridge what stamps can't: zeros, steps and different clocks. All times are integer nanoseconds.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

SECOND_NS = 1_000_000_000
_LONGEST_INTERVAL_NS = 5 * SECOND_NS  # a longer gap is an outage, and not a stream's pace
_MAX_LATENESS_NS = 9 * SECOND_NS // 10  # just inside what the estimator takes
_MAX_DISORDER_NS = SECOND_NS // 10  # a transport may swap one stream's messages by this much
_SLACK_NS = SECOND_NS // 2  # and a busy computer may hold them up this long
_SETTLING_NS = SECOND_NS  # so soon after the start, a change of clock loses nothing
_OPENING_MESSAGES = 20  # of each stream, kept to recognise a log that starts over
_REPEATS_FOR_LOOP = 5  # this many of them in a row are no coincidence
_FAST_PLAY = 1.5  # no clock runs this fast, so a log is being played


class Event(str, Enum):
    """Something that was wrong with time."""

    UNSTAMPED = "unstamped"
    STRAY = "stray stamps"
    STEP = "clock steps"
    LOOP = "loops"


@dataclass(slots=True)
class _Stream:
    offset_ns: int  # time on the timeline minus stamp
    stamp_ns: int | None = None
    arrival_ns: int = 0  # when that stamp was first seen
    interval_ns: int = 2 * SECOND_NS  # the longest of late, as messages may come in bursts
    behind_since_ns: int | None = None  # when a backlog began to arrive
    suspect_ns: int | None = None  # a stamp out of line, until the next one confirms it
    opening: set[tuple[int, float]] = field(default_factory=set)
    repeats: int = 0


class Timeline:
    """Places the messages of several streams. `on_loop` is called when a log starts over."""

    def __init__(self, on_loop: Callable[[], None]) -> None:
        self.events: Counter[Event] = Counter()
        self._on_loop = on_loop
        self._arrival_ns = 0
        self._loop_points: deque[tuple[str, int]] = deque(maxlen=16)
        self._start()

    def _start(self) -> None:
        self._streams: dict[str, _Stream] = {}
        self._offsets_ns: tuple[int, ...] = ()
        self._first_ns: int | None = None
        self._latest_ns = self._stamped_ns = self._lead_ns = self._first_arrival_ns = 0
        self._output_ns = -1
        self._stepped = False

    @property
    def clocks(self) -> int:
        """How many different clocks the streams are stamped on."""
        return len(self._offsets_ns)

    def now_ns(self, arrival_ns: int) -> int:
        """The present on the timeline, which runs on between messages."""
        return max(arrival_ns + self._lead_ns, self._latest_ns)

    def place(self, name: str, stamp_ns: int, arrival_ns: int, reading: float) -> int | None:
        """A message's time on the timeline, or None for a stray.

        The reading only serves to recognise a log that repeats itself.
        """
        if arrival_ns < self._arrival_ns - _SLACK_NS:  # only a simulated clock goes back
            self._lead_ns += self._arrival_ns - arrival_ns
            if not self._settling():
                self._loop()
        self._arrival_ns = arrival_ns
        stream = self._streams.get(name)
        if stream and stream.stamp_ns is not None and self._looped(name, stream, stamp_ns, reading):
            self._loop()
            stream = None
        if self._first_ns is None:
            self._first_ns = self._latest_ns = self._stamped_ns = max(stamp_ns, 0)
            self._lead_ns, self._first_arrival_ns = self._first_ns - arrival_ns, arrival_ns
        if stream is None:
            stream = self._streams[name] = _Stream(min(self._offsets_ns, default=0))
            if stamp_ns == self._latest_ns == 0:  # a log may really start at zero
                return 0
        stuck = stamp_ns == stream.stamp_ns and arrival_ns - stream.arrival_ns > _SLACK_NS
        if stamp_ns <= 0 or stuck:
            self.events[Event.UNSTAMPED] += 1
            self._latest_ns = self.now_ns(arrival_ns)
            return self._latest_ns
        if len(stream.opening) < _OPENING_MESSAGES:
            if not stream.opening and (name, stamp_ns) not in self._loop_points:
                self._loop_points.append((name, stamp_ns))
            stream.opening.add((stamp_ns, reading))
        return self._place_stamped(name, stream, stamp_ns, arrival_ns)

    def output_stamp_ns(self, time_ns: int, clock_ns: Callable[[], int]) -> int:
        """A stamp for an output, on the inputs' clock if they have one, and after the last."""
        stamp_ns = time_ns - self._offsets_ns[0] if self._offsets_ns else time_ns and clock_ns()
        self._output_ns = max(stamp_ns, self._output_ns + 1)
        return self._output_ns

    def _place_stamped(
        self, name: str, stream: _Stream, stamp_ns: int, arrival_ns: int
    ) -> int | None:
        now_ns = self.now_ns(arrival_ns)
        offset_ns = stream.offset_ns
        if len(self._offsets_ns) > 1:  # a stream follows another that has already stepped
            offset_ns = min(self._offsets_ns, key=lambda each: abs(stamp_ns + each - now_ns))
        time_ns = stamp_ns + offset_ns
        last_ns = None if stream.stamp_ns is None else stream.stamp_ns + stream.offset_ns
        due_ns = now_ns + stream.interval_ns + _SLACK_NS
        ahead = time_ns > due_ns and time_ns > due_ns + self._hurry_ns(arrival_ns)
        too_late = time_ns < self._latest_ns - _MAX_LATENESS_NS
        disordered = last_ns is not None and time_ns < last_ns - _MAX_DISORDER_NS
        if too_late and last_ns is not None and not disordered:
            # Stamps that carry on from the stream's last are a backlog, unless they stay behind.
            stream.behind_since_ns = stream.behind_since_ns or arrival_ns
            if arrival_ns - stream.behind_since_ns < _SLACK_NS:
                self.events[Event.STRAY] += 1
                return None
        if ahead or too_late or disordered:
            suspect_ns, stream.suspect_ns = stream.suspect_ns, stamp_ns
            if suspect_ns is None or not 0 <= stamp_ns - suspect_ns < _LONGEST_INTERVAL_NS:
                if not (ahead or too_late):
                    return time_ns
                self.events[Event.STRAY] += 1
                return None
            self.events[Event.STEP] += 1
            self._stepped = True
            if disordered:  # where the log starts, if it proves to be one
                self._loop_points.append((name, suspect_ns))
            stream.interval_ns = stamp_ns - suspect_ns
            time_ns, offset_ns = now_ns, now_ns - stamp_ns
        elif last_ns is not None and time_ns > last_ns:
            gap_ns = min(time_ns - last_ns, _LONGEST_INTERVAL_NS)
            stream.interval_ns = max(gap_ns, stream.interval_ns - gap_ns // 4)
        new_clock = offset_ns != stream.offset_ns or stream.stamp_ns is None
        if stamp_ns != stream.stamp_ns:
            stream.stamp_ns, stream.arrival_ns = stamp_ns, arrival_ns
        stream.offset_ns, stream.suspect_ns, stream.behind_since_ns = offset_ns, None, None
        if new_clock:
            self._gather_clocks()
        if time_ns > self._stamped_ns:
            self._stamped_ns, self._lead_ns = time_ns, time_ns - arrival_ns
            self._latest_ns = max(self._latest_ns, time_ns)
        return time_ns

    def _hurry_ns(self, arrival_ns: int) -> float:
        """How far a log that is played fast may have run on since the newest stamp came."""
        heard_ns = self._stamped_ns - self._lead_ns
        speed = (self._stamped_ns - (self._first_ns or 0)) / max(
            heard_ns - self._first_arrival_ns, 1
        )
        return 2.0 * speed * (arrival_ns - heard_ns) if speed > _FAST_PLAY else 0.0

    def _gather_clocks(self) -> None:
        stamped = (each for each in self._streams.values() if each.stamp_ns is not None)
        before, self._offsets_ns = self._offsets_ns, tuple(sorted({s.offset_ns for s in stamped}))
        if self._settling() and before[:1] != self._offsets_ns[:1]:
            self._output_ns = -1  # or a stray first stamp would hold all later ones ahead

    def _looped(self, name: str, stream: _Stream, stamp_ns: int, reading: float) -> bool:
        """A clock that steps never lands on the same stamp, nor brings the same readings again."""
        if self._stepped:
            stream.repeats = stream.repeats + 1 if (stamp_ns, reading) in stream.opening else 0
        went_back = stamp_ns < (stream.stamp_ns or 0) - _SLACK_NS
        landed = went_back and (name, stamp_ns) in self._loop_points
        return (landed or stream.repeats >= _REPEATS_FOR_LOOP) and not self._settling()

    def _settling(self) -> bool:
        return self._first_ns is None or self._latest_ns - self._first_ns <= _SETTLING_NS

    def _loop(self) -> None:
        self.events[Event.LOOP] += 1
        self._start()
        self._on_loop()
