"""One run of the node, without ROS: the estimator with its timeline and its files."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.core.records import FUSED, Estimate, Status
from ssl_height_fusion.core.timeline import SECOND_NS, Timeline
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.messages.transforms import Transforms
from ssl_height_fusion.ros.model_file import ModelFile
from ssl_height_fusion.ros.recorder import Recorder

_FLOWN_M = 0.3  # a change in height that a parked vehicle doesn't show
_HAND_OVER_NS = 5 * SECOND_NS  # this long without an outside altitude, another source may take over


class Session:
    """Everything that reaches the estimator goes through here, so that it can be recorded.

    `given` names the parameters that the user has set, even to their defaults.
    """

    def __init__(
        self,
        settings: NodeSettings,
        name: str,
        arrival_ns: Callable[[], int],
        given: Collection[str] = (),
    ) -> None:
        self.model_file = self.recorder = None
        if settings.model_file:
            self.model_file = ModelFile(Path(settings.model_file).expanduser())
            settings = settings.updated({**self.model_file.values, **settings.changed()})
        if settings.record:
            values = {each: getattr(settings, each) for each in Parameters.declarations()}
            self.recorder = Recorder(Path(settings.record_folder).expanduser(), name, values)
        self.settings = settings
        self.estimator = HeightEstimator(settings)
        self.timeline = Timeline(on_loop=lambda: self.obey("reset"))
        self.time_ns = 0  # of the last sample
        self.estimate: Estimate | None = None  # the last
        self.landed: bool | None = None
        self.has_ranged = False
        self.outside_topic, self._outside_ns = "", 0
        self._landed_is_news = False
        self._given = {*given, *settings.changed()}
        self._transforms = Transforms(settings.base_frame)
        self._frames: dict[str, str] = {}
        self.learning_paused = False
        self._flown_model: Mapping[str, Value] = {}
        self._lowest_m, self._highest_m = math.inf, -math.inf  # since that model was taken
        self._arrival_ns = arrival_ns
        self._started_ns = time.time_ns()

    def add_range(
        self, stamp_ns: int, range_m: float, min_m: float, max_m: float, sensor: int = 0
    ) -> Estimate | None:
        time_s = self._place(RANGE_NAMES[sensor], stamp_ns, range_m, min_m, max_m)
        if time_s is None:
            return None
        estimate = self.estimate = self.estimator.add_range(time_s, range_m, min_m, max_m, sensor)
        if estimate and self.estimator.ranges[sensor].verdict is FUSED:
            self.has_ranged = True
            self._lowest_m = min(self._lowest_m, estimate.height_m)
            self._highest_m = max(self._highest_m, estimate.height_m)
        return estimate

    def add_pressure(self, stamp_ns: int, pressure_pa: float) -> Estimate | None:
        time_s = self._place("pressure", stamp_ns, pressure_pa)
        if time_s is None:
            return None
        self.estimate = self.estimator.add_pressure(time_s, pressure_pa)
        return self.estimate

    def add_imu(
        self, stamp_ns: int, accel_z_mps2: float, tilt_rad: float, up_x: float, up_y: float
    ) -> None:
        time_s = self._place("imu", stamp_ns, accel_z_mps2, tilt_rad, up_x, up_y)
        if time_s is not None:
            self.estimator.add_imu(time_s, accel_z_mps2, tilt_rad, up_x, up_y)

    def add_landed(self, landed: bool) -> None:
        """It has no stamp, so it reaches the estimator with the next sample."""
        self.landed, self._landed_is_news = landed, True

    def add_outside_altitude(self, topic: str, stamp_ns: int, altitude_m: float) -> None:
        """Each source has an origin of its own, so only one is used at a time."""
        if topic != self.outside_topic:
            if self.outside_topic and self.time_ns - self._outside_ns < _HAND_OVER_NS:
                return
            self.outside_topic = topic
        time_s = self._place("outside_altitude", stamp_ns, altitude_m)
        if time_s is not None:
            self._outside_ns = self.time_ns if math.isfinite(altitude_m) else self._outside_ns
            self.estimator.add_outside_altitude(time_s, altitude_m)

    def add_transforms(self, transforms: Iterable[Any]) -> None:
        """Take static transforms, for the mountings that no parameter gives."""
        self._transforms.add(*transforms)
        for sensor in self._frames:
            self._mount(sensor)

    def set_frame(self, sensor: str, frame: str) -> None:
        """Take the frame that a sensor's messages name."""
        if sensor != "pressure" and self._frames.get(sensor) != frame:
            self._frames[sensor] = frame
            self._mount(sensor)

    def obey(self, command: str) -> None:
        """Carry out one of the COMMANDS."""
        self._record_command(command)
        COMMANDS[command](self.estimator)
        self._landed_is_news = self.landed is not None  # a reset forgets it
        if command.endswith("_learning"):
            self.learning_paused = command == "pause_learning"

    def change(self, values: Mapping[str, object]) -> None:
        """Set parameters in flight, all or none."""
        settings = self.settings.updated(values)
        for name in values:
            if not settings.declarations()[name].live:
                raise HeightFusionError(f"{name} can't change in flight: restart the node with it")
        self._apply({name: getattr(settings, name) for name in values})

    def now_s(self) -> float:
        return self.timeline.now_ns(self._arrival_ns()) / SECOND_NS

    def status(self) -> Status:
        return self.estimator.status(self.now_s())

    def origin(self, status: Status) -> str:
        """A name for the altitude's origin. Unlike the count of resets, it is new on a respawn."""
        return f"{self._started_ns}-{status.resets}"

    def save_model(self) -> None:
        """Save the model as of the last movement, so that standing still can't replace it."""
        if not self.model_file:
            return
        if self._highest_m - self._lowest_m > _FLOWN_M and (learned := self.estimator.learned()):
            self._flown_model = learned
            self._lowest_m, self._highest_m = math.inf, -math.inf
        self.model_file.save(self._flown_model)

    def close(self) -> None:
        self.save_model()
        for file in (self.model_file, self.recorder):
            if file:
                file.close()

    def _mount(self, sensor: str) -> None:
        mounting = self._transforms.mounting(sensor, self._frames[sensor]).items()
        news = {name: value for name, value in mounting if value != getattr(self.settings, name)}
        if values := {name: value for name, value in news.items() if name not in self._given}:
            self._apply(values)

    def _apply(self, values: Mapping[str, object]) -> None:
        self._record_command(values)
        self.settings = self.estimator.parameters = self.settings.updated(values)

    def _place(self, stream: str, stamp_ns: int, *values: float) -> float | None:
        time_ns = self.timeline.place(stream, stamp_ns, self._arrival_ns(), values[0])
        if time_ns is None:
            return None
        self.time_ns, time_s = time_ns, time_ns / SECOND_NS
        if self._landed_is_news:
            self._landed_is_news = False
            self.estimator.add_landed(time_s, bool(self.landed))
            if self.recorder:
                self.recorder.add(("landed", time_s, int(bool(self.landed))))
        if self.recorder:
            self.recorder.add((stream, time_s, *values))
        return time_s

    def _record_command(self, command: object) -> None:
        if self.recorder:
            self.recorder.add(("command", self.time_ns / SECOND_NS, command))
