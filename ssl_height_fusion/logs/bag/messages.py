"""A Flight and a replay's estimates as ROS messages, built without ROS."""

import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.geometry import TILT_LIFE_S
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.core.records import Estimate
from ssl_height_fusion.logs.options import COLUMNS
from ssl_height_fusion.logs.streams import last_tilts
from ssl_height_fusion.messages.readings import ANY_DIRECTION_RAD2, GRAVITY_MPS2
from ssl_height_fusion.messages.recording import EVENTS
from ssl_height_fusion.messages.settings import NODE_NAME, UNUSED_VARIANCE, NodeSettings

_PACKAGES = ("std", "geometry", "sensor", "nav", "diagnostic", "tf2")  # each ends in _msgs
_UNKNOWN, _ABSENT = np.zeros(9), np.array([-1.0] + [0.0] * 8)
_UNDIRECTED = np.diag([ANY_DIRECTION_RAD2] * 3).ravel()
_STATUS = ["valid", "mode", "explanation", "terrain_steps", "resets", "sensors_disagree"]
_FRAMES = NodeSettings()
_FLOAT32_MAX = 3.4e38
_OK, _ERROR = 0, 2  # a DiagnosticStatus's levels
Build = Callable[..., Any]


class Topic(NamedTuple):
    """`build` makes a message from a header and one of the rows."""

    name: str
    kind: str
    frame: str
    rows: pd.DataFrame
    build: Callable[[Any, Any], Any]


class Messages:
    """Builds topics from `types`: message classes by name, which take fields in order."""

    def __init__(self, types: Mapping[str, Any]) -> None:
        ours = [name for name in types if name.partition("_msgs/")[0] in _PACKAGES]
        self._names = {name.rpartition("/")[2]: name for name in ours}
        self._new = SimpleNamespace(**{short: types[it] for short, it in self._names.items()})
        self._still = self._new.Vector3(0.0, 0.0, 0.0)

    def of_flight(self, rows: pd.DataFrame) -> list[Topic]:
        """The topics that have samples, in the order in which samples of one time are fed."""
        new, rows = self._new, rows.reindex(columns=list(COLUMNS.values()))
        imu = rows.dropna(subset=["accel_z_mps2", "tilt_rad"], how="all")
        # An acceleration goes with the last tilt, for as long as the estimator would keep that.
        tilts = last_tilts(imu)
        ages_s = imu["time_s"] - tilts.pop("time_s")
        imu = imu.assign(**tilts.where(ages_s < TILT_LIFE_S, axis=0))

        def topic(name: str, kind: str, build: Build, quantity: str = "") -> Topic:
            columns = EVENTS.get(quantity or name) or [COLUMNS[name]]
            samples = imu if name == "imu" else rows.dropna(subset=list(columns[:1]))
            frame = _FRAMES.surface_frame if kind == "PoseStamped" else name
            return self._topic(name, kind, samples[["time_s", *columns]], build, frame)

        def fix(header: Any, altitude_m: float) -> Any:
            status = new.NavSatStatus(0, 1)  # a fix, by GPS
            return new.NavSatFix(header, status, math.nan, math.nan, altitude_m, _UNKNOWN, 0)

        topics = [
            topic("imu", "Imu", self._imu),
            topic("landed", "Bool", self._bool),
            topic("gnss", "NavSatFix", fix, "outside_altitude"),
            topic("pressure", "FluidPressure", lambda *values: new.FluidPressure(*values, 0.0)),
            *(topic(name, "Range", self._range) for name in RANGE_NAMES),
            *(
                topic(name, "PoseStamped", lambda at, z_m: new.PoseStamped(at, self._pose(z_m)))
                for name in ("truth", "peer_height", "peer_altitude")
            ),
            topic("armed", "Bool", self._bool),
            topic("flight_mode", "String", lambda _, mode: new.String(mode)),
        ]
        return [each for each in topics if len(each.rows)]

    def of_mounting(self, parameters: Mapping[str, Any], rows: pd.DataFrame) -> list[Topic]:
        """`/tf_static`, if any sensor has a position or a rotation."""
        ends = "position_m", "rotation_rad"
        mounts = {
            name: [parameters.get(f"{name}_{end}", (0.0, 0.0, 0.0)) for end in ends]
            for name in (*RANGE_NAMES, "imu")
        }
        if not np.any(list(mounts.values())):
            return []
        from scipy.spatial.transform import Rotation

        def link(header: Any, name: str) -> Any:
            new, (position_m, rotation_rad) = self._new, mounts[name]
            turn = Rotation.from_euler("xyz", rotation_rad)
            if name != "imu":  # a range sensor looks along its frame's x
                turn *= Rotation.from_euler("y", math.pi / 2)
            pose = new.Transform(new.Vector3(*position_m), new.Quaternion(*turn.as_quat()))
            return new.TransformStamped(header, name, pose)

        def build(header: Any) -> Any:
            return self._new.TFMessage([link(header, it) for it in mounts if np.any(mounts[it])])

        return [self._topic("tf_static", "TFMessage", rows[["time_s"]][:1], build, "base_link")]

    def of_estimates(self, rows: pd.DataFrame) -> list[Topic]:
        """What the node would have published, and each sensor's innovations."""
        new, topic, status = self._new, self._topic, rows[["time_s", *_STATUS]]
        news = status.assign(time_s=status["time_s"] // 1)  # at each change, and once a second
        status = status[news.ne(news.shift()).any(axis=1)]
        known = rows.loc[rows["mode"] != "lost", list(Estimate._fields)]

        def pose(z_m: float, variance_m2: float) -> Any:
            return new.PoseWithCovariance(self._pose(z_m), _covariance(variance_m2))

        def height(header: Any, *values: float) -> Any:
            return new.PoseWithCovarianceStamped(header, pose(*values[:2]))

        def odometry(header: Any, *values: float) -> Any:
            it = Estimate(math.nan, *values)
            twist = new.Twist(new.Vector3(0.0, 0.0, it.speed_mps), self._still)
            twist = new.TwistWithCovariance(twist, _covariance(it.speed_variance_m2ps2))
            altitude = pose(it.altitude_m, it.altitude_variance_m2)
            return new.Odometry(header, _FRAMES.level_frame, altitude, twist)

        def diagnostics(header: Any, valid: bool, mode: str, *rest: object) -> Any:
            words = (str(it).lower() for it in (valid, mode, *rest))
            texts = list(map(new.KeyValue, _STATUS, words))
            part = new.DiagnosticStatus(_OK if valid else _ERROR, NODE_NAME, mode, "", texts)
            return new.DiagnosticArray(header, [part])

        def innovations(column: str) -> Topic:
            name, samples = f"height/{column.removesuffix('_m')}", rows[["time_s", column]].dropna()
            return topic(name, "Float64", samples, lambda _, value: new.Float64(value))

        return [
            topic("height", "PoseWithCovarianceStamped", known, height, _FRAMES.surface_frame),
            topic("height/odometry", "Odometry", known, odometry, _FRAMES.odom_frame),
            topic("height/status", "DiagnosticArray", status, diagnostics),
            topic("height/valid", "Bool", status[["time_s", "valid"]], self._bool),
            *map(innovations, rows.filter(like="_innovation_m")),
        ]

    def _topic(
        self, name: str, kind: str, rows: pd.DataFrame, build: Build, frame: str = ""
    ) -> Topic:
        """`rows` has `time_s`, and then the values that `build` takes after the header."""
        return Topic(
            f"/{name}", self._names[kind], frame, rows, lambda at, row: build(at, *row[2:])
        )

    def _bool(self, _: Any, value: float) -> Any:
        return self._new.Bool(bool(value))

    def _range(self, header: Any, range_m: float, min_m: float, max_m: float) -> Any:
        values = min_m if min_m == min_m else 0.0, max_m if max_m == max_m else math.inf, range_m
        in_float32 = [value if abs(value) < _FLOAT32_MAX else value * math.inf for value in values]
        return self._new.Range(header, 0, 0.0, *in_float32, 0.0)

    def _imu(self, header: Any, accel_z_mps2: float, tilt_rad: float, *up: float) -> Any:
        oriented = _UNDIRECTED if tilt_rad and not any(up) else _UNKNOWN
        if math.isnan(tilt_rad):  # to claim "level" would turn over an IMU that is mounted z-down
            oriented, tilt_rad, up = _ABSENT, 0.0, (0.0, 0.0)
        heading = math.atan2(up[1], up[0])
        x, y = math.cos(heading), math.sin(heading)
        lean, half = math.sin(tilt_rad), math.sin(tilt_rad / 2)
        orientation = self._new.Quaternion(y * half, -x * half, 0.0, math.cos(tilt_rad / 2))
        absent = math.isnan(accel_z_mps2)
        force = 0.0 if absent else accel_z_mps2 + GRAVITY_MPS2
        linear = self._new.Vector3(force * x * lean, force * y * lean, force * math.cos(tilt_rad))
        known = _ABSENT if absent else _UNKNOWN
        return self._new.Imu(header, orientation, oriented, self._still, _ABSENT, linear, known)

    def _pose(self, z_m: float) -> Any:
        new = self._new
        return new.Pose(new.Point(0.0, 0.0, z_m), new.Quaternion(0.0, 0.0, 0.0, 1.0))


def _covariance(z_variance: float) -> Floats:
    cells = np.zeros(36)
    cells[::7] = UNUSED_VARIANCE
    cells[14] = z_variance
    return cells
