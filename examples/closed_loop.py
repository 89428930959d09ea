"""A simulated vehicle flies on the node's output, over DDS.

    python examples/closed_loop.py [FLIGHTS [FIRST_SEED]]

It takes off while its laser and its sonar both read zero, climbs out of the sonar's reach and into
the laser's, follows a slope, comes down again, rides out a blocked laser, and lands. The simulator
runs in lockstep with the node, as an autopilot's does, so a busy computer only slows it.
"""

import math
import random
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sandbox import isolate, running, ssl_height
from sensor_msgs.msg import FluidPressure, Imu, Range
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from ssl_height_fusion.messages.readings import GRAVITY_MPS2, stamp_ns
from ssl_height_fusion.ros.runtime import executor_for, latched_qos, ros

NAMESPACE = "/simulated"
STEP_NS, STEP_S = 25_000_000, 0.025  # of the barometer and the IMU; ranges come half as often
TAKE_OFF_S, LAND_S, END_S = 3.0, 44.0, 55.0
ROUTE_M = {TAKE_OFF_S: 0.0, 7.0: 1.6, 10.0: 1.6, 14.0: 4.0, 30.0: 4.0, 34.0: 1.8, LAND_S: 1.8}
GROUND_M = {16.0: 0.0, 28.0: 2.4}
BLOCKED_S, BLOCKED_AT_M = (36.0, 41.0), 1.05  # a slung load swings into the laser's beam
LANDING_MPS = 0.3
MAX_ROUTE_ERROR_M, MAX_TOUCHDOWN_MPS, MAX_PARKED_M = 0.5, 0.5, 0.2
PASS_SHARE = 0.95


class RangeSensor(NamedTuple):
    """It reads zero outside its limits."""

    topic: str
    min_m: float
    max_m: float
    noise_m: float


LASER, SONAR = RangeSensor("range", 1.0, 40.0, 0.02), RangeSensor("range2", 0.2, 2.5, 0.01)


class Result(NamedTuple):
    route_error_m: float  # the worst, between the true height and the one asked for
    touchdown_mps: float
    parked_m: float  # the height that the node gives after the landing
    invalid_s: float  # from the take-off on

    @property
    def passed(self) -> bool:
        return (
            self.route_error_m < MAX_ROUTE_ERROR_M
            and self.touchdown_mps < MAX_TOUCHDOWN_MPS
            and self.parked_m < MAX_PARKED_M
            and not self.invalid_s
        )


def along(points: dict[float, float], time_s: float) -> float:
    return float(np.interp(time_s, list(points), list(points.values())))


class Controller(Node):
    """What yours would do: follow `height`, damp on `height/odometry`, obey `height/valid`."""

    def __init__(self) -> None:
        super().__init__("controller", namespace=NAMESPACE)
        self.height_m = self.speed_mps = 0.0
        self.valid, self.stamp_ns = False, 0
        self.create_subscription(PoseWithCovarianceStamped, "height", self._on_height, 1)
        self.create_subscription(Odometry, "height/odometry", self._on_odometry, 1)
        self.create_subscription(Bool, "height/valid", self._on_valid, latched_qos())

    def _on_height(self, message: PoseWithCovarianceStamped) -> None:
        self.height_m = message.pose.pose.position.z

    def _on_odometry(self, message: Odometry) -> None:
        self.speed_mps, self.stamp_ns = message.twist.twist.linear.z, stamp_ns(message)

    def _on_valid(self, message: Bool) -> None:
        self.valid = message.data

    def acceleration_mps2(self, time_s: float) -> float:
        if not self.valid:
            return 0.0  # a real vehicle would hand over to its pilot
        wanted_m = along(ROUTE_M, time_s)
        wanted_mps = (along(ROUTE_M, time_s + STEP_S) - wanted_m) / STEP_S
        wanted_mps += min(max(wanted_m - self.height_m, -0.5), 0.5)
        return 2.5 * ((-LANDING_MPS if time_s > LAND_S else wanted_mps) - self.speed_mps)


class Vehicle:
    """A mass in gusts, with a drifting barometer and a biased IMU that shakes while it flies."""

    def __init__(self, seed: int) -> None:
        self.time_s = self.altitude_m = self.speed_mps = self._accel_mps2 = self._gust_mps2 = 0.0
        self.motors_on, self.touchdown_mps = False, math.inf
        self._gauss = random.Random(seed).gauss
        self._bias_mps2, self._ground_pa = self._gauss(0.0, 0.1), self._gauss(100_000.0, 1000.0)

    @property
    def height_m(self) -> float:
        return self.altitude_m - along(GROUND_M, self.time_s)

    def move(self, acceleration_mps2: float) -> None:
        self.time_s += STEP_S
        self._gust_mps2 += self._gauss(0.0, 0.016) - self._gust_mps2 * STEP_S
        before_mps = self.speed_mps
        if self.motors_on:
            self.speed_mps += (acceleration_mps2 + self._gust_mps2) * STEP_S
        self.altitude_m += self.speed_mps * STEP_S
        if self.height_m < 0.0:
            if self.time_s > LAND_S and self.motors_on:
                self.motors_on, self.touchdown_mps = False, abs(self.speed_mps)
            self.altitude_m, self.speed_mps = along(GROUND_M, self.time_s), 0.0
        self._accel_mps2 = (self.speed_mps - before_mps) / STEP_S
        self._ground_pa += self._gauss(0.0, 0.05)

    def imu(self) -> Imu:
        message, shaking_mps2 = Imu(), 0.3 if self.motors_on else 0.02
        error_mps2 = self._gauss(self._bias_mps2, shaking_mps2)
        message.linear_acceleration.z = GRAVITY_MPS2 + self._accel_mps2 + error_mps2
        return message

    def pressure(self) -> FluidPressure:
        return FluidPressure(fluid_pressure=self._gauss(self._ground_pa - 12 * self.altitude_m, 3))

    def range(self, sensor: RangeSensor) -> Range:
        blocked = sensor is LASER and BLOCKED_S[0] < self.time_s < BLOCKED_S[1]
        range_m = self._gauss(BLOCKED_AT_M if blocked else self.height_m, sensor.noise_m)
        range_m = range_m if sensor.min_m < range_m < sensor.max_m else 0.0
        return Range(range=range_m, min_range=sensor.min_m, max_range=sensor.max_m)


class Simulator(Node):
    """Flies one vehicle after another, on one node."""

    def __init__(self) -> None:
        super().__init__("simulator", namespace=NAMESPACE)
        self._controller, self._now_ns = Controller(), 0
        self._executor = executor_for(self)
        self._executor.add_node(self._controller)
        self._ticks = self.create_publisher(Clock, "/clock", 10)
        kinds = {"imu": Imu, "pressure": FluidPressure, LASER.topic: Range, SONAR.topic: Range}
        self._sensors = {
            name: self.create_publisher(kind, name, 10) for name, kind in kinds.items()
        }
        self._reset = self.create_client(Trigger, "height_fusion/reset")

    def connect(self) -> None:
        """Wait until the node answers."""
        parked, end_s = Vehicle(0), time.monotonic() + 60.0
        while not (self._controller.stamp_ns and self._reset.service_is_ready()):
            if time.monotonic() > end_s:
                sys.exit("The node didn't answer: see the lines above.")
            self._sense(parked, ranges=True, limit_s=0.05)
        self._wait(lambda: False, 0.5)  # for its other topics

    def fly(self, seed: int) -> Result:
        self._wait(self._reset.call_async(Trigger.Request()).done, 5.0)
        vehicle, controller = Vehicle(seed), self._controller
        route_error_m = invalid_s = 0.0
        for step in range(round(END_S / STEP_S)):
            self._sense(vehicle, ranges=step % 2 == 0, limit_s=1.0 if controller.valid else 0.02)
            if TAKE_OFF_S <= vehicle.time_s < LAND_S:
                vehicle.motors_on |= controller.valid
                error_m = vehicle.height_m - along(ROUTE_M, vehicle.time_s)
                route_error_m = max(route_error_m, abs(error_m))
            invalid_s += STEP_S * (vehicle.time_s >= TAKE_OFF_S and not controller.valid)
            vehicle.move(controller.acceleration_mps2(vehicle.time_s))
        return Result(route_error_m, vehicle.touchdown_mps, controller.height_m, invalid_s)

    def close(self) -> None:
        self._executor.shutdown()

    def _sense(self, vehicle: Vehicle, ranges: bool, limit_s: float) -> None:
        self._now_ns += STEP_NS
        stamp = Time(nanoseconds=self._now_ns).to_msg()
        self._ticks.publish(Clock(clock=stamp))
        messages = {"imu": vehicle.imu(), "pressure": vehicle.pressure()}
        messages |= {each.topic: vehicle.range(each) for each in (LASER, SONAR) if ranges}
        for topic, message in messages.items():
            message.header.stamp = stamp
            self._sensors[topic].publish(message)
        self._wait(lambda: self._controller.stamp_ns >= self._now_ns, limit_s)

    def _wait(self, done: Callable[[], bool], limit_s: float) -> None:
        end_s = time.monotonic() + limit_s
        while not done() and time.monotonic() < end_s:
            self._executor.spin_once(timeout_sec=0.01)


def main(flights: int = 1, first_seed: int = 0) -> None:
    isolate()
    options = "-r", f"__ns:={NAMESPACE}", "-p", "use_sim_time:=true", "--log-level", "error"
    passed = 0
    with ros(), running(ssl_height("node", "--ros-args", *options)):
        simulator = Simulator()
        simulator.connect()
        for seed in range(first_seed, first_seed + flights):
            result = simulator.fly(seed)
            passed += result.passed
            print(
                f"Simulated flight {seed}: within {result.route_error_m:.2f} m of its route,"
                f" touched down at {result.touchdown_mps:.2f} m/s,"
                f" parked at {result.parked_m:.2f} m,"
                f" invalid for {result.invalid_s:.1f} s: {'passed' if result.passed else 'FAILED'}",
                flush=True,
            )
        simulator.close()
    print(f"{passed} of {flights} passed")
    sys.exit(passed < PASS_SHARE * flights)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
