"""The node: wires topics, services and timers to a Session."""

import time
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.records import Estimate
from ssl_height_fusion.messages.settings import NODE_NAME, NodeSettings
from ssl_height_fusion.ros.inputs import Inputs
from ssl_height_fusion.ros.outputs import Outputs
from ssl_height_fusion.ros.reporter import Reporter
from ssl_height_fusion.ros.ros_parameters import declare_settings, given_values
from ssl_height_fusion.ros.session import Session

_TICK_S = 0.1  # a controller hears of a loss, and the disk gets the recording, this soon
_DIAGNOSTICS_S = 1.0  # by REP 107
_SAVE_EVERY_S = 10.0  # little is learned in this time, and it spares the card


class HeightFusionNode(Node):  # type: ignore[misc]
    def __init__(self, **node_options: Any) -> None:
        super().__init__(NODE_NAME, **node_options)
        given = given_values(self)
        self._sim_time = self.get_parameter("use_sim_time").value is True
        arrival_ns = self._sim_arrival_ns if self._sim_time else time.monotonic_ns
        name = self.get_fully_qualified_name().strip("/").replace("/", "_")
        self.session = Session(NodeSettings().updated(given), name, arrival_ns, given)
        self._outputs, self._reporter = Outputs(self, self.session), Reporter(self, self.session)
        self._inputs = Inputs(self, self.session, self._answer)
        for command in COMMANDS:
            self.create_service(Trigger, f"~/{command}", partial(self._on_command, command))
        declare_settings(self, self.session.settings, self.session.change)

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # status goes on while /clock is paused
        self.create_timer(_TICK_S, self._on_tick, clock=steady)
        self.create_timer(_DIAGNOSTICS_S, self._on_diagnostics, clock=steady)
        self.create_timer(_SAVE_EVERY_S, self.session.save_model, clock=steady)

        inputs = ", ".join(map(self.resolve_topic_name, ("range", "pressure", "imu")))
        self.get_logger().info(f"Ready: {inputs} to {self.resolve_topic_name('height')}")
        if self.session.recorder:
            self.get_logger().info(f"Recording to {self.session.recorder.path}")

    def close(self) -> None:
        """Tell controllers that there is no height any more, and finish the files."""
        self._reporter.publish_valid(False)
        self.session.close()

    def _sim_arrival_ns(self) -> int:
        # Without /clock, time would stand still and a loss would never show.
        return self.get_clock().now().nanoseconds or time.monotonic_ns()

    def _answer(self, estimate: Estimate | None) -> None:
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
        self._inputs.look_for_latched()
        self._reporter.publish_diagnostics(
            clock_missing=self._sim_time and not self.get_clock().now().nanoseconds
        )
