"""One run of the node, without ROS: the estimator with its timeline and its files."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from ssl_height_fusion.core.commands import COMMANDS
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Estimate, Status, Verdict
from ssl_height_fusion.core.timeline import SECOND_NS, Timeline
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.ros.model_file import ModelFile
from ssl_height_fusion.ros.recorder import Recorder

_FLOWN_M = 0.3  # a change in height that a parked vehicle doesn't show


class Session:
    """Everything that reaches the estimator goes through here, so that it can be recorded."""

    def __init__(self, settings: NodeSettings, name: str, arrival_ns: Callable[[], int]) -> None:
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
        self.tilt_rad, self.tilt_time_ns = 0.0, 0
        self.learning_paused = False
        self._flown_model: Mapping[str, Value] = {}
        self._lowest_m, self._highest_m = math.inf, -math.inf  # since that model was taken
        self._arrival_ns = arrival_ns
        self._started_ns = time.time_ns()

    def add_range(
        self, stamp_ns: int, range_m: float, min_m: float, max_m: float
    ) -> Estimate | None:
        time_s = self._place("range", stamp_ns, range_m, min_m, max_m)
        if time_s is None:
            return None
        estimate = self.estimator.add_range(time_s, range_m, min_m, max_m)
        if self.model_file and estimate and self.estimator.range.verdict is Verdict.FUSED:
            self._lowest_m = min(self._lowest_m, estimate.height_m)
            self._highest_m = max(self._highest_m, estimate.height_m)
        return estimate

    def add_pressure(self, stamp_ns: int, pressure_pa: float) -> Estimate | None:
        time_s = self._place("pressure", stamp_ns, pressure_pa)
        return None if time_s is None else self.estimator.add_pressure(time_s, pressure_pa)

    def add_imu(
        self, stamp_ns: int, accel_z_mps2: float, tilt_rad: float, up_x: float, up_y: float
    ) -> None:
        time_s = self._place("imu", stamp_ns, accel_z_mps2, tilt_rad, up_x, up_y)
        if time_s is not None:
            self.estimator.add_imu(time_s, accel_z_mps2, tilt_rad, up_x, up_y)
            if tilt_rad == tilt_rad:
                self.tilt_rad, self.tilt_time_ns = tilt_rad, self.time_ns

    def obey(self, command: str) -> None:
        """Carry out one of the COMMANDS."""
        self._record_command(command)
        COMMANDS[command](self.estimator)
        if command.endswith("_learning"):
            self.learning_paused = command == "pause_learning"

    def change(self, values: Mapping[str, object]) -> None:
        """Set parameters in flight, all or none."""
        settings = self.settings.updated(values)
        for name in values:
            if not settings.declarations()[name].live:
                raise HeightFusionError(f"{name} can't change in flight: restart the node with it")
        self._record_command({name: getattr(settings, name) for name in values})
        self.settings = self.estimator.parameters = settings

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

    def _place(self, stream: str, stamp_ns: int, *values: float) -> float | None:
        time_ns = self.timeline.place(stream, stamp_ns, self._arrival_ns(), values[0])
        if time_ns is None:
            return None
        self.time_ns, time_s = time_ns, time_ns / SECOND_NS
        if self.recorder:
            self.recorder.add((stream, time_s, *values))
        return time_s

    def _record_command(self, command: object) -> None:
        if self.recorder:
            self.recorder.add(("command", self.time_ns / SECOND_NS, command))
