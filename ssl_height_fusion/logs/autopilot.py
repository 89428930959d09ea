"""What PX4's and ArduPilot's logs have in common: sensor instances and forward-right-down axes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import Floats, merge, stream
from ssl_height_fusion.messages.readings import GRAVITY_MPS2

DOWNWARD = 25  # MAVLink's orientation for a sensor that looks down


@dataclass
class AutopilotLog:
    """Gathers one sensor instance for each quantity into a Flight."""

    name: str
    options: ReadOptions
    whole: bool
    warnings: list[str] = field(default_factory=list)
    _streams: list[pd.DataFrame] = field(default_factory=list)
    _sources: dict[str, str] = field(default_factory=dict)

    def take(self, quantity: str, instances: Mapping[str, pd.DataFrame], needs: str = "") -> None:
        """Use the instance asked for, or else the first. `needs` is what a log must have."""
        usable = [name for name, samples in instances.items() if len(samples)]
        if quantity in self.options.use:
            source = self.options.pick(quantity, usable)
        elif needs and not usable:
            raise HeightFusionError(
                f"no {needs} in this {'' if self.whole else 'cut-off '}log: "
                f"log it, or go without by --use {quantity}=none"
            )
        else:
            source = next(iter(usable), None)
            if quantity == "range" and len(usable) > 1:
                counts = ", ".join(f"{name} ({len(instances[name])} samples)" for name in usable)
                self.warnings.append(
                    f"range is from the first of {counts}: --use range={usable[1]} picks another"
                )
        if source:
            self._streams.append(instances[source])
            self._sources[quantity] = source

    def flight(self, simulated: bool = False) -> Flight:
        rows = merge(self._streams, self.options)
        if not self.whole:
            seconds = rows["time_s"].max() - rows["time_s"].min()
            self.warnings.append(
                f"the log is cut off or damaged: "
                f"{len(rows)} rows over {seconds:.1f} s could be read"
            )
        return Flight(self.name, rows, simulated, tuple(self.warnings), sources=self._sources)


def busiest_first(instances: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return dict(sorted(instances.items(), key=lambda item: -len(item[1])))


def imu_stream(attitude_s: Floats, down: Floats, force_s: Floats, force: Floats) -> pd.DataFrame:
    """Tilt and vertical acceleration, from the world's down vector and the specific force.

    Both come in forward-right-down axes; each force is turned by the last attitude before it.
    """
    latest = np.searchsorted(attitude_s, force_s, side="right") - 1
    known = latest >= 0
    accel_z_mps2 = -(down[latest[known]] * force[known]).sum(axis=1) - GRAVITY_MPS2
    tilt_rad = np.arccos(down[:, 2].clip(-1.0, 1.0))
    tilts = stream(attitude_s, tilt_rad=tilt_rad, up_x=-down[:, 0], up_y=down[:, 1])
    return merge([tilts, stream(force_s[known], accel_z_mps2=accel_z_mps2)], ReadOptions())
