"""A simulated vehicle flies on the node's output, over DDS: python examples/hold_altitude.py

It holds its altitude over a table, through false echoes and a range outage, then lands. The
simulator runs in lockstep with the node, as an autopilot's does, so a busy computer only slows it.
"""

import math
import random
import sys
import time
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sandbox import isolate, running, ssl_height
from sensor_msgs.msg import FluidPressure, Imu, Range

from ssl_height_fusion.messages.readings import GRAVITY_MPS2, stamp_ns
from ssl_height_fusion.ros.runtime import executor_for, ros

NAMESPACE = "/simulated"
STEP_NS, STEP_S = 10_000_000, 0.01
HOLD_M = 1.5
TAKE_OFF_S, HOLD_S, LAND_S, END_S = 2.0, 10.0, 36.0, 50.0
TABLE_S, ECHOES_S, OUTAGE_S = (13.0, 17.0), (20.0, 25.0), (27.0, 32.0)


class Result(NamedTuple):
    worst_hold_error_m: float
    touchdown_speed_mps: float


class Controller(Node):
    """What yours would do: hold `height/odometry`, land on `height`, obey `height/status`."""

    def __init__(self) -> None:
        super().__init__("controller", namespace=NAMESPACE)
        self.height_m = self.altitude_m = self.speed_mps = 0.0
        self.valid, self.stamp_ns = False, 0
        self.create_subscription(PoseWithCovarianceStamped, "height", self._on_height, 1)
        self.create_subscription(Odometry, "height/odometry", self._on_odometry, 1)
        self.create_subscription(DiagnosticArray, "height/status", self._on_status, 1)

    def _on_height(self, message: PoseWithCovarianceStamped) -> None:
        self.height_m = message.pose.pose.position.z

    def _on_odometry(self, message: Odometry) -> None:
        self.altitude_m = message.pose.pose.position.z
        self.speed_mps = message.twist.twist.linear.z
        self.stamp_ns = stamp_ns(message)

    def _on_status(self, message: DiagnosticArray) -> None:
        self.valid = {each.key: each.value for each in message.status[0].values}["valid"] == "true"

    def acceleration_mps2(self, time_s: float) -> float:
        if time_s < TAKE_OFF_S:
            return -1.0
        if not self.valid:
            return 0.0  # a real vehicle would hand over to its pilot
        wanted_mps = min(max(0.8 * (HOLD_M - self.altitude_m), -0.5), 0.5)
        if time_s > LAND_S:
            wanted_mps = -0.4 if self.height_m > 1.0 else -0.25
        return 2.0 * (wanted_mps - self.speed_mps)


class Vehicle(Node):
    """A mass in gusts, with a range sensor at 20 Hz, and a barometer and a biased IMU at 50 Hz."""

    def __init__(self, seed: int) -> None:
        super().__init__("vehicle", namespace=NAMESPACE)
        self.altitude_m = self.speed_mps = self._gust_mps2 = self._sensed_speed_mps = 0.0
        self._random = random.Random(seed)
        self._ticks = self.create_publisher(Clock, "/clock", 10)
        self._range = self.create_publisher(Range, "range", 10)
        self._pressure = self.create_publisher(FluidPressure, "pressure", 10)
        self._imu = self.create_publisher(Imu, "imu", 10)

    def heard(self) -> bool:
        return all(
            each.get_subscription_count() for each in (self._range, self._pressure, self._imu)
        )

    def move(self, acceleration_mps2: float) -> None:
        self._gust_mps2 += self._random.gauss(0.0, 0.01) - self._gust_mps2 * STEP_S
        self.speed_mps += (acceleration_mps2 + self._gust_mps2) * STEP_S
        if self.altitude_m <= 0.0 and self.speed_mps < 0.0:
            self.speed_mps = 0.0
        self.altitude_m = max(self.altitude_m + self.speed_mps * STEP_S, 0.0)

    def sense(self, step: int) -> bool:
        """Publish what is due at this step, if anything."""
        stamp = Time(nanoseconds=step * STEP_NS).to_msg()
        self._ticks.publish(Clock(clock=stamp))
        if step % 2 == 0:
            accel_mps2 = (self.speed_mps - self._sensed_speed_mps) / (2 * STEP_S)
            self._sensed_speed_mps, imu = self.speed_mps, Imu()
            imu.linear_acceleration.z = GRAVITY_MPS2 + accel_mps2 + self._random.gauss(0.1, 0.2)
            imu.header.stamp = stamp
            self._imu.publish(imu)
            pressure_pa = 101_325.0 - 12.0 * self.altitude_m + self._random.gauss(0.0, 3.0)
            pressure = FluidPressure(fluid_pressure=pressure_pa)
            pressure.header.stamp = stamp
            self._pressure.publish(pressure)
        if step % 5 == 0:
            distance = Range(range=self._range_m(step * STEP_S), min_range=0.2, max_range=4.0)
            distance.header.stamp = stamp
            self._range.publish(distance)
        return step % 2 == 0 or step % 5 == 0

    def _range_m(self, time_s: float) -> float:
        range_m = self.altitude_m + self._random.gauss(0.0, 0.02)
        if TABLE_S[0] < time_s < TABLE_S[1]:
            range_m -= 0.75
        if ECHOES_S[0] < time_s < ECHOES_S[1] and self._random.random() < 0.15:
            range_m += 2.0
        if OUTAGE_S[0] < time_s < OUTAGE_S[1]:
            return math.inf
        return range_m if range_m >= 0.2 else -math.inf


def fly(seed: int = 0) -> Result:
    vehicle, controller = Vehicle(seed), Controller()
    executor = executor_for(controller)

    def wait(done, limit_s: float) -> None:
        end_s = time.monotonic() + limit_s
        while not done() and time.monotonic() < end_s:
            executor.spin_once(timeout_sec=0.01)

    worst_m, touchdown_mps = 0.0, math.inf
    arguments = ("--ros-args", "-r", f"__ns:={NAMESPACE}", "-p", "use_sim_time:=true")
    with running(ssl_height("node", *arguments)):
        wait(vehicle.heard, 60.0)
        wait(lambda: False, 1.0)  # for the node to find us in turn
        for step in range(1, round(END_S / STEP_S)):
            time_s = step * STEP_S
            if vehicle.sense(step):
                limit_s = 1.0 if controller.valid else 0.02
                wait(lambda step=step: controller.stamp_ns >= step * STEP_NS, limit_s)
            vehicle.move(controller.acceleration_mps2(time_s))
            if HOLD_S < time_s < LAND_S:
                worst_m = max(worst_m, abs(vehicle.altitude_m - HOLD_M))
            if time_s > LAND_S and vehicle.altitude_m == 0.0:
                touchdown_mps = abs(vehicle.speed_mps)
                break
    executor.shutdown()
    return Result(worst_m, touchdown_mps)


if __name__ == "__main__":
    isolate()
    with ros():
        result = fly(*map(int, sys.argv[1:]))
    print(f"Simulated: held its altitude within {result.worst_hold_error_m:.2f} m", end=" ")
    print(f"and touched down at {result.touchdown_speed_mps:.2f} m/s")
