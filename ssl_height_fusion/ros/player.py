"""Publishes a Flight as its sensors would have, with `/clock`."""

import heapq
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs import msg as geometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs import msg as sensors
from std_msgs import msg as standard

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.timeline import SECOND_NS
from ssl_height_fusion.logs.bag.messages import Messages
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.ros.runtime import Stop

_DISCOVERY_S = 3.5  # DDS participants announce themselves every 3 s
_SUBSCRIBER_WAIT_S = 10.0
_CLOCK_PERIOD_S = 0.01
_DEPTH = 200
_TYPES = {
    f"{module.__name__.replace('.', '/')}/{name}": kind
    for module in (geometry, sensors, standard)
    for name, kind in vars(module).items()
    if isinstance(kind, type)
}


def _build(kind: Any, *values: object) -> Any:
    # Not strict, as Humble's Range lacks the last field.
    return kind(**dict(zip(kind.get_fields_and_field_types(), values, strict=False)))


def stamp_shift_s(flight: Flight) -> float:
    """What is added to the log's times: 0 if stamps can hold them. A zero stamp means none."""
    first_s, last_s = flight.rows["time_s"].min(), flight.rows["time_s"].max()
    return 0.0 if first_s > 0.0 and last_s < 2**31 else 1.0 - float(first_s)


class Player(Node):  # type: ignore[misc]
    def __init__(self, flight: Flight, namespace: str, stop: Stop) -> None:
        super().__init__("player", namespace=namespace, start_parameter_services=False)
        self._stop = stop
        rows = flight.rows.reset_index(drop=True)
        self._shift_s = stamp_shift_s(flight)
        types = {name: partial(_build, kind) for name, kind in _TYPES.items()}
        self._topics = Messages(types).of_flight(rows)
        names = [each.name.lstrip("/") for each in self._topics]
        self._names = [self.resolve_topic_name(name) for name in (*names, "/clock")]
        self._wait(_DISCOVERY_S, lambda: self._refuse_others(ours=0))
        self._clock_output = self.create_publisher(Clock, "/clock", _DEPTH)
        self._outputs = {
            name: self.create_publisher(_TYPES[topic.kind], name, _DEPTH)
            for name, topic in zip(names, self._topics, strict=True)
        }

    def wait_for_subscribers(self) -> bool:
        """Whether anything listens to the range and the pressure."""
        needed = [self._outputs[name] for name in ("range", "pressure") if name in self._outputs]
        heard = self._wait(
            _SUBSCRIBER_WAIT_S, lambda: all(each.get_subscription_count() for each in needed)
        )
        self._wait(0.5)  # for the subscribers to find us in turn
        return heard

    def play(self, rate: float) -> None:
        """Publish every sample, `rate` times as fast as it was flown."""
        clock_s, due_s, looked_s = None, time.monotonic(), 0.0
        for time_s, publisher, message in self._messages():
            clock_s = time_s if clock_s is None or time_s < clock_s - 1.0 else clock_s
            # After a stall, carry on from here: catching up would overrun the subscribers.
            due_s = max(due_s, time.monotonic() - 0.01)
            while clock_s < time_s and not self._stop:
                step_s = min(time_s - clock_s, _CLOCK_PERIOD_S * rate)
                clock_s, due_s = min(clock_s + step_s, time_s), due_s + step_s / rate
                time.sleep(max(due_s - time.monotonic(), 0.0))
                self._clock_output.publish(Clock(clock=self._stamp(clock_s)))
            if self._stop:
                return
            if due_s > looked_s + 0.5:
                looked_s = due_s
                self._refuse_others(ours=1)
            publisher.publish(message)
        self._wait(0.2)  # for the last messages to leave

    def _messages(self) -> Iterator[tuple[float, Any, Any]]:
        feeds = [
            zip(topic.rows.itertuples(), repeat(topic), repeat(publisher))
            for topic, publisher in zip(self._topics, self._outputs.values(), strict=True)
        ]
        for row, topic, publisher in heapq.merge(*feeds, key=lambda item: item[0].Index):
            header = standard.Header(stamp=self._stamp(row.time_s), frame_id=topic.frame)
            yield row.time_s, publisher, topic.build(header, row)

    def _stamp(self, time_s: float) -> Time:
        whole_s, fraction_s = divmod(time_s + self._shift_s, 1.0)
        carry, nanosec = divmod(round(fraction_s * SECOND_NS), SECOND_NS)
        return Time(sec=int(whole_s) + carry, nanosec=nanosec)

    def _refuse_others(self, ours: int) -> None:
        if taken := ", ".join(name for name in self._names if self.count_publishers(name) > ours):
            raise HeightFusionError(
                f"{taken} already has a publisher, which may be a real vehicle: "
                "stop it, or play in another ROS_DOMAIN_ID"
            )

    def _wait(self, limit_s: float, done: Callable[[], bool | None] = lambda: False) -> bool:
        end_s = time.monotonic() + limit_s
        while not done() and not self._stop and time.monotonic() < end_s:
            time.sleep(0.02)
        return bool(done())
