"""The nodes that ours is measured against: python -m benchmarks.node_peers NAME"""

import contextlib
import sys
from collections import deque

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import FluidPressure, Imu, Range

from ssl_height_fusion.ros.runtime import executor_for, input_qos


class Relay(Node):
    """Answers every range and pressure, listens to the IMU, and does nothing else."""

    def __init__(self) -> None:
        super().__init__("peer")
        self._output = self.create_publisher(PoseWithCovarianceStamped, "height", 10)
        self.create_subscription(Range, "range", self.on_range, input_qos())
        self.create_subscription(FluidPressure, "pressure", self.on_pressure, input_qos())
        self.create_subscription(Imu, "imu", lambda _: None, input_qos())

    def on_range(self, message: Range) -> None:
        self.answer(message, message.range)

    def on_pressure(self, message: FluidPressure) -> None:
        self.answer(message, 0.0)

    def answer(self, message: Range | FluidPressure, height_m: float) -> None:
        answer = PoseWithCovarianceStamped(header=message.header)
        answer.pose.pose.position.z = height_m
        self._output.publish(answer)


class Obvious(Relay):
    """What one would write first: scikit-learn's `predict` and FilterPy in the callback."""

    def __init__(self) -> None:
        from filterpy.kalman import KalmanFilter
        from sklearn.neighbors import KNeighborsRegressor

        super().__init__()
        self._filter = KalmanFilter(dim_x=4, dim_z=1)
        self._filter.F[0, 1], self._filter.H[0, 0] = 0.005, 1.0
        self._mapping, self._fitted = KNeighborsRegressor(3), False
        self._pairs: deque[tuple[float, float]] = deque(maxlen=1000)
        self._range_m = 0.0
        self.create_timer(2.0, self._refit)

    def on_range(self, message: Range) -> None:
        if message.min_range <= message.range <= message.max_range:
            self._range_m = message.range
        self._fuse(message, self._range_m)

    def on_pressure(self, message: FluidPressure) -> None:
        pressure_pa = message.fluid_pressure
        self._pairs.append((pressure_pa, self._range_m))
        self._fuse(message, self._mapping.predict([[pressure_pa]])[0] if self._fitted else None)

    def _fuse(self, message: Range | FluidPressure, height_m: float | None) -> None:
        self._filter.predict()
        self._filter.update(height_m)
        self.answer(message, float(self._filter.x[0, 0]))

    def _refit(self) -> None:
        if len(self._pairs) >= 3:
            pressures_pa, heights_m = zip(*self._pairs, strict=True)
            self._mapping.fit([[each] for each in pressures_pa], heights_m)
            self._fitted = True


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(ExternalShutdownException, KeyboardInterrupt):
        executor = executor_for(peer := {"relay": Relay, "obvious": Obvious}[sys.argv[1]]())
        while rclpy.ok():
            executor.spin_once(timeout_sec=0.1)
