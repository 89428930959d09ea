"""The node: wires topics, services and timers to a Session."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import FluidPressure, Imu, LaserScan, Range
from std_srvs.srv import Trigger

from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.records import Estimate
from ssl_height_fusion.messages import readings
from ssl_height_fusion.messages.settings import NODE_NAME
from ssl_height_fusion.ros.outputs import Outputs
from ssl_height_fusion.ros.reporter import Reporter
from ssl_height_fusion.ros.ros_parameters import declare_settings, given_settings
from ssl_height_fusion.ros.runtime import input_qos
from ssl_height_fusion.ros.session import Session

_SAVE_EVERY_S = 10.0


class HeightFusionNode(Node):  # type: ignore[misc]
    def __init__(self, **node_options: Any) -> None:
        super().__init__(NODE_NAME, **node_options)
        settings = given_settings(self)
        if self.resolve_topic_name("range") == self.resolve_topic_name("height/range"):
            raise HeightFusionError("range is our own height/range: remap it to the real sensor")
        self._sim_time = self.get_parameter("use_sim_time").value is True
        arrival_ns = self._sim_arrival_ns if self._sim_time else time.monotonic_ns
        name = self.get_fully_qualified_name().strip("/").replace("/", "_")
        self.session = Session(settings, name, arrival_ns)
        self._outputs, self._reporter = Outputs(self, self.session), Reporter(self, self.session)

        self._imu = readings.ImuReader()
        overrides = QoSOverridingOptions.with_default_policies()
        # In the order in which Humble's executor is to serve samples of one time.
        for kind, topic, callback in (
            (Imu, "imu", self._on_imu),
            (FluidPressure, "pressure", self._on_pressure),
            (Range, "range", partial(self._on_range, readings.from_range)),
            (LaserScan, "range/scan", partial(self._on_range, readings.from_scan)),
        ):
            self.create_subscription(
                kind, topic, callback, input_qos(), qos_overriding_options=overrides
            )
        for command in COMMANDS:
            self.create_service(Trigger, f"~/{command}", partial(self._on_command, command))
        declare_settings(self, self.session.settings, self.session.change)

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # status goes on while /clock is paused
        self.create_timer(0.1, self._on_tick, clock=steady)
        self.create_timer(1.0, self._on_diagnostics, clock=steady)
        self.create_timer(_SAVE_EVERY_S, self.session.save_model, clock=steady)

        inputs = ", ".join(map(self.resolve_topic_name, ("range", "pressure", "imu")))
        self.get_logger().info(f"Ready: {inputs} to {self.resolve_topic_name('height')}")
        if self.session.recorder:
            self.get_logger().info(f"Recording to {self.session.recorder.path}")

    def _sim_arrival_ns(self) -> int:
        # Without /clock, time would stand still and a loss would never show.
        return self.get_clock().now().nanoseconds or time.monotonic_ns()

    def _on_range(self, convert: Callable[[Any], tuple[float, float, float]], message: Any) -> None:
        self._send(self.session.add_range(readings.stamp_ns(message), *convert(message)))

    def _on_pressure(self, message: FluidPressure) -> None:
        self._send(self.session.add_pressure(readings.stamp_ns(message), message.fluid_pressure))

    def _on_imu(self, message: Imu) -> None:
        self.session.add_imu(readings.stamp_ns(message), *self._imu(message))

    def _send(self, estimate: Estimate | None) -> None:
        if estimate:
            self._outputs.publish(estimate)
        self._reporter.publish_status(only_if_changed=True)

    def _on_command(self, command: str, _: Any, response: Any) -> Any:
        self.session.obey(command)
        self._reporter.publish_status(only_if_changed=True)
        self.get_logger().info(f"Done: {command}")
        response.success, response.message = True, f"Done: {command}"
        return response

    def _on_tick(self) -> None:
        self._reporter.publish_status()
        if self.session.recorder:
            self.session.recorder.flush()

    def _on_diagnostics(self) -> None:
        self._reporter.publish_diagnostics(
            clock_missing=self._sim_time and not self.get_clock().now().nanoseconds
        )
