"""The sensors and the consumers around a real node, over real DDS."""

import math
import random
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import FluidPressure, Imu, LaserScan, NavSatFix, Range
from std_msgs.msg import Bool, Empty
from std_srvs.srv import Trigger

from examples.sandbox import running, ssl_height
from ssl_height_fusion.messages.readings import stamp_ns
from ssl_height_fusion.ros.node import HeightFusionNode
from ssl_height_fusion.ros.runtime import executor_for

PATIENCE_S = 30.0
START_S = 1000.0
INPUTS = {"range": Range, "range/scan": LaserScan, "pressure": FluidPressure, "imu": Imu}
INPUTS |= {"range2": Range, "landed": Bool, "gnss": NavSatFix, "visual_odometry": Odometry}
OUTPUTS = {
    "height": PoseWithCovarianceStamped,
    "height/odometry": Odometry,
    "height/range": Range,
    "height/status": DiagnosticArray,
    "height/valid": Bool,
    "diagnostics": DiagnosticArray,
}


def stamp(time_s):
    return Time(nanoseconds=round(time_s * 1e9)).to_msg()


class Rig:
    """The node shares our executor, so that messages go in lockstep however busy the machine is.
    With `process=True` it is `ssl-height node` instead. Topics are private to the namespace."""

    def __init__(self, namespace, process=False, best_effort=False, remaps=(), **parameters):
        self.namespace, self.time_s, self.sim_time = (
            namespace,
            START_S,
            "use_sim_time" in parameters,
        )
        self.heard, self.process, self.fusion = defaultdict(list), None, None
        self.random = random.Random(0)
        self._stack, self._barriers = ExitStack(), []
        self.node = node = Node("rig", namespace=namespace, start_parameter_services=False)
        self.executor = executor_for(node)
        qos = qos_profile_sensor_data if best_effort else 100
        self.inputs = {
            name: node.create_publisher(kind, name, qos) for name, kind in INPUTS.items()
        }
        self._clock = node.create_publisher(Clock, "clock", 10)
        self._barrier = node.create_publisher(Empty, "barrier", 10)
        for name, kind in OUTPUTS.items():
            node.create_subscription(kind, name, self.heard[name].append, 1000)
        # Last, as the executor on Humble serves subscriptions in this order.
        node.create_subscription(Empty, "barrier", self._barriers.append, 10)
        remaps = (f"__ns:={namespace}", "/clock:=clock", "/diagnostics:=diagnostics", *remaps)
        self.arguments = ["--ros-args", *(word for each in remaps for word in ("-r", each))]
        for name, value in parameters.items():
            self.arguments += ["-p", f"{name}:={value}"]
        if process:
            self.spawn()
        else:
            self.fusion = HeightFusionNode(cli_args=self.arguments)
            self.executor.add_node(self.fusion)
            self.wait(lambda: self.heard["height/status"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()
        self.executor.shutdown()
        if self.fusion:
            self.fusion.session.close()
            self.fusion.destroy_node()
        self.node.destroy_node()

    def spawn(self):
        command = ssl_height("node", *self.arguments)
        self.process = self._stack.enter_context(
            running(command, stderr=subprocess.PIPE, text=True)
        )
        self.idle(0.1)
        self.heard["height/status"].clear()
        self.wait(lambda: len(self.heard["height/status"]) > 3)
        self.wait(lambda: all(each.get_subscription_count() for each in self.inputs.values()))

    def wait(self, done, meanwhile=None):
        end_s = time.monotonic() + PATIENCE_S
        while not (result := done()):
            assert time.monotonic() < end_s, "timed out"
            if meanwhile:
                meanwhile()
            self.executor.spin_once(timeout_sec=0.01)
        return result

    def idle(self, seconds):
        end_s = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end_s)

    def send(self, topic, message, stamp_s=None):
        """Publish a message, and let the node answer it."""
        if hasattr(message, "header"):
            message.header.stamp = stamp(self.time_s if stamp_s is None else stamp_s)
        self.inputs[topic].publish(message)
        self._drain()

    def _drain(self):
        for _ in range(2):  # once for the message, once for the answers
            self._barriers.clear()
            self._barrier.publish(Empty())
            self.wait(lambda: self._barriers)

    def advance(self, seconds):
        self.time_s = round(self.time_s + seconds, 6)
        if self.sim_time:
            self._clock.publish(Clock(clock=stamp(self.time_s)))
            self._drain()

    def send_range(self, range_m, stamp_s=None):
        self.send("range", Range(range=range_m, min_range=0.2, max_range=4.0), stamp_s)

    def send_pressure(self, pressure_pa, stamp_s=None):
        self.send("pressure", FluidPressure(fluid_pressure=pressure_pa), stamp_s)

    def hover(self, seconds, height_m=1.5, range_stamp=None, pressure_stamp=None, **options):
        """Range at 20 Hz and pressure at 40 Hz. A stamp is a function of the true time.

        Options: `real_time`, `pascals_per_unit`, and `range_m` to override the readings."""
        for step in range(round(seconds * 40)):
            self.advance(0.025)
            if options.get("real_time") or self.process:
                self.idle(0.025 if options.get("real_time") else 0.003)
            pressure_pa = 101_325.0 - 12.0 * height_m + self.random.gauss(0.0, 3.0)
            pressure = pressure_pa / options.get("pascals_per_unit", 1.0)
            self.send_pressure(pressure, pressure_stamp and pressure_stamp(self.time_s))
            if step % 2:
                range_m = options.get("range_m", height_m + self.random.gauss(0.0, 0.02))
                self.send_range(range_m, range_stamp and range_stamp(self.time_s))

    @property
    def heights_m(self):
        return [each.pose.pose.position.z for each in self.heard["height"]]

    @property
    def stamps_ns(self):
        return [stamp_ns(each) for each in self.heard["height"]]

    @property
    def status(self):
        return values(self.heard["height/status"][-1].status[0])

    def diagnostic(self, name):
        """The next report of this name."""
        count = len(self.heard["diagnostics"])
        self.wait(lambda: len(self.heard["diagnostics"]) > count)
        return self.reports(name)[-1]

    def reports(self, name):
        everything = (report for each in self.heard["diagnostics"] for report in each.status)
        return [report for report in everything if report.name.endswith(f": {name}")]

    def wait_for_advice(self, name, words, meanwhile=None):
        self.wait(lambda: any(words in each.message for each in self.reports(name)), meanwhile)

    def call(self, service, kind=Trigger, request=None):
        client = self.node.create_client(kind, f"height_fusion/{service}")
        self.wait(client.service_is_ready)
        future = client.call_async(request or kind.Request())
        self.wait(future.done)
        self._drain()
        return future.result()

    def set(self, name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return self.call("set_parameters", SetParameters, request).results[0]

    def assert_sound(self, height_m=1.5, resets=0):
        """The height is right, all output is finite and in order, and nothing restarted."""
        assert abs(self.heights_m[-1] - height_m) < 0.1
        for each in self.heard["height/odometry"]:
            numbers = (each.pose.pose.position.z, each.twist.twist.linear.z)
            assert all(
                map(math.isfinite, (*numbers, *each.pose.covariance, *each.twist.covariance))
            )
        for each in self.heard["height"]:
            assert math.isfinite(each.pose.pose.position.z)
            assert 0.0 < each.pose.covariance[14] < math.inf
        assert self.stamps_ns == sorted(set(self.stamps_ns))
        assert self.status["resets"] == str(resets)


def values(report):
    return {each.key: each.value for each in report.values}


def looking_down(frame, slant_rad):
    """A range sensor 0.1 m under base_link."""
    stamped = TransformStamped(child_frame_id=frame)
    stamped.header.frame_id, stamped.transform.translation.z = "base_link", -0.1
    turn, pitch_rad = stamped.transform.rotation, math.pi / 2 + slant_rad
    turn.w, turn.y = math.cos(pitch_rad / 2), math.sin(pitch_rad / 2)
    return stamped


def tilted_imu(roll_rad):
    """An Imu at rest."""
    message = Imu()
    message.orientation.w, message.orientation.x = math.cos(roll_rad / 2), math.sin(roll_rad / 2)
    force = message.linear_acceleration
    force.y, force.z = 9.80665 * math.sin(roll_rad), 9.80665 * math.cos(roll_rad)
    return message
