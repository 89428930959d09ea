"""A Flight's rows and a replay's estimates as ROS messages, built without ROS."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.logs.streams import Floats
from ssl_height_fusion.messages.readings import GRAVITY_MPS2
from ssl_height_fusion.messages.settings import UNUSED_VARIANCE, NodeSettings

TRUTH_TOPIC, PEER_TOPIC, ESTIMATE_TOPIC = "/truth", "/peer_height", "/height"
_UNKNOWN, _ABSENT = np.zeros(9), np.array([-1.0] + [0.0] * 8)


class Topic(NamedTuple):
    """`build` makes a message from a header and one of the rows."""

    name: str
    kind: str
    frame: str
    rows: pd.DataFrame
    build: Callable[[Any, Any], Any]


class Messages:
    """Builds topics from the types in a rosbags typestore."""

    def __init__(self, store: Any) -> None:
        self._names = {name.rpartition("/")[2]: name for name in store.types}
        self._types = {short: store.types[name] for short, name in self._names.items()}
        self._still = self._types["Vector3"](0.0, 0.0, 0.0)
        self._frames = NodeSettings()

    def of_flight(self, rows: pd.DataFrame) -> list[Topic]:
        """In the order in which samples of one time are fed."""
        optional = ["accel_z_mps2", "tilt_rad", "up_x", "up_y", "truth_m", "peer_height_m"]
        rows = rows.reindex(columns=rows.columns.union([*optional, "range_min_m", "range_max_m"]))
        ranges = rows.dropna(subset="range_m").fillna({"range_min_m": 0.0, "range_max_m": math.inf})
        imu = rows.dropna(subset=["accel_z_mps2", "tilt_rad"], how="all")
        # An Imu message has no vertical without an orientation, so the last tilt stands in.
        imu = imu.assign(**imu[["tilt_rad", "up_x", "up_y"]].ffill().fillna(0.0))
        pressures = rows.dropna(subset="pressure_pa")
        return [
            Topic("/imu", self._names["Imu"], "base_link", imu, self._imu),
            Topic(
                "/pressure", self._names["FluidPressure"], "base_link", pressures, self._pressure
            ),
            Topic("/range", self._names["Range"], "range", ranges, self._range),
            self._heights(TRUTH_TOPIC, rows, "truth_m"),
            self._heights(PEER_TOPIC, rows, "peer_height_m"),
        ]

    def of_estimates(self, rows: pd.DataFrame) -> list[Topic]:
        """What the node would have published."""
        rows = rows[rows["mode"] != "lost"] if "mode" in rows else rows
        pose, frames = self._names["PoseWithCovarianceStamped"], self._frames
        odometry = f"{ESTIMATE_TOPIC}/odometry"
        return [
            Topic(ESTIMATE_TOPIC, pose, frames.surface_frame, rows, self._height),
            Topic(odometry, self._names["Odometry"], frames.odom_frame, rows, self._odometry),
        ]

    def _heights(self, name: str, rows: pd.DataFrame, column: str) -> Topic:
        def build(header: Any, row: Any) -> Any:
            return self._types["PoseStamped"](header, self._pose(getattr(row, column)))

        frame = self._frames.surface_frame
        return Topic(name, self._names["PoseStamped"], frame, rows.dropna(subset=column), build)

    def _pressure(self, header: Any, row: Any) -> Any:
        return self._types["FluidPressure"](header, row.pressure_pa, 0.0)

    def _range(self, header: Any, row: Any) -> Any:
        values = [row.range_min_m, row.range_max_m, row.range_m]
        in_float32 = [value if abs(value) < 3.4e38 else value * math.inf for value in values]
        return self._types["Range"](header, 0, 0.0, *in_float32, 0.0)

    def _imu(self, header: Any, row: Any) -> Any:
        heading = math.atan2(row.up_y, row.up_x)
        x, y, tilt_rad = math.cos(heading), math.sin(heading), row.tilt_rad
        lean, half = math.sin(tilt_rad), math.sin(tilt_rad / 2)
        orientation = self._types["Quaternion"](y * half, -x * half, 0.0, math.cos(tilt_rad / 2))
        absent = math.isnan(row.accel_z_mps2)
        force = 0.0 if absent else row.accel_z_mps2 + GRAVITY_MPS2
        up = (x * lean, y * lean, math.cos(tilt_rad))
        linear = self._types["Vector3"](*(force * part for part in up))
        return self._types["Imu"](
            header,
            orientation,
            _UNKNOWN,
            self._still,
            _ABSENT,
            linear,
            _ABSENT if absent else _UNKNOWN,
        )

    def _pose(self, z_m: float) -> Any:
        types = self._types
        return types["Pose"](types["Point"](0.0, 0.0, z_m), types["Quaternion"](0.0, 0.0, 0.0, 1.0))

    def _height(self, header: Any, row: Any) -> Any:
        types = self._types
        pose = types["PoseWithCovariance"](self._pose(row.height_m), _covariance(row.variance_m2))
        return types["PoseWithCovarianceStamped"](header, pose)

    def _odometry(self, header: Any, row: Any) -> Any:
        types = self._types
        twist = types["Twist"](types["Vector3"](0.0, 0.0, row.speed_mps), self._still)
        return types["Odometry"](
            header,
            self._frames.level_frame,
            types["PoseWithCovariance"](
                self._pose(row.altitude_m), _covariance(row.altitude_variance_m2)
            ),
            types["TwistWithCovariance"](twist, _covariance(row.speed_variance_m2ps2)),
        )


def _covariance(z_variance: float) -> Floats:
    cells = np.zeros(36)
    cells[::7] = UNUSED_VARIANCE
    cells[14] = z_variance
    return cells
