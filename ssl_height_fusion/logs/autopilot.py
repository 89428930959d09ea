"""What PX4's and ArduPilot's logs have in common: sensor instances and forward-right-down axes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import COLUMNS, ReadOptions
from ssl_height_fusion.logs.streams import cut_off, merge, stream
from ssl_height_fusion.messages.readings import GRAVITY_MPS2

DOWNWARD = 25  # MAVLink's orientation for a sensor that looks down
FIX_3D = 3  # both autopilots' lowest GNSS status that has an altitude
_LEAST_SHARE = 0.1  # of the busiest range sensor's samples; a sparser one is a telemetry echo of it
_STATES = ("landed", "armed", "flight_mode")
Instances = Mapping[str, pd.DataFrame]  # by a name such as RFND.1


@dataclass
class AutopilotLog:
    """Gathers one sensor instance for each quantity into a Flight."""

    name: str
    options: ReadOptions
    whole: bool
    warnings: list[str] = field(default_factory=list)
    streams: dict[str, pd.DataFrame] = field(default_factory=dict)
    _sources: dict[str, str] = field(default_factory=dict)
    _parameters: dict[str, object] = field(default_factory=dict)

    def take(self, quantity: str, instances: Instances, needs: str = "") -> str | None:
        """Use the instance asked for, or else the first. `needs` is what a log must have."""
        usable = [name for name, samples in instances.items() if len(samples)]
        if needs and not usable and quantity not in self.options.use:
            raise HeightFusionError(
                f"no {needs} in this {'' if self.whole else 'cut-off '}log: "
                f"log it, or go without by --use {quantity}=none"
            )
        asked = quantity in self.options.use
        if source := self.options.pick(quantity, usable) if asked else next(iter(usable), None):
            samples = instances[source].rename(columns={"value": COLUMNS.get(quantity)})
            self.streams[quantity], self._sources[quantity] = samples, source
        return source

    def take_ranges(
        self, instances: Instances, needs: str, mounting: Callable[[str], Sequence[float]]
    ) -> None:
        """Use the sensors asked for, or else all, the busiest first.

        `mounting` gives an instance's forward, right and down in m, and its forward pitch in rad.
        """
        use, most = self.options.use, max(map(len, instances.values()), default=0)
        spare = sorted(instances.keys() - use.values(), key=lambda it: (-len(instances[it]), it))
        spare = [each for each in spare if len(instances[each]) >= _LEAST_SHARE * most]
        for name in RANGE_NAMES:
            ends = {f"range{end}": name + end for end in ("_m", "_min_m", "_max_m")}
            offered = instances if name in use else [] if "range" in use else spare
            offered_streams = {each: instances[each].rename(columns=ends) for each in offered}
            if source := self.take(name, offered_streams, needs if name == "range" else ""):
                spare = [each for each in spare if each != source]
                forward, right, down, pitch = (round(float(it), 6) for it in mounting(source))
                if forward or right or down:
                    self._parameters[f"{name}_position_m"] = (forward, 0.0 - right, 0.0 - down)
                if pitch:
                    self._parameters[f"{name}_rotation_rad"] = (0.0, -pitch, 0.0)

    def flight(self, simulated: bool = False) -> Flight:
        # A state's first sample may be from minutes before the log was started.
        sensors = [self.streams[name] for name in ("range", "pressure") if name in self.streams]
        start_s = min((each["time_s"].min() for each in sensors), default=0.0)
        rows = merge(
            samples.assign(time_s=samples["time_s"].clip(start_s)) if name in _STATES else samples
            for name, samples in self.streams.items()
        )
        warnings = self.warnings if self.whole else [*self.warnings, cut_off("the log", rows)]
        return Flight(self.name, rows, simulated, tuple(warnings), self._parameters, self._sources)


def values(instances: Instances, formula: str, where: str = "time_s == time_s") -> Instances:
    """Each instance's `value`, by a pandas formula. Instances without its fields are left out."""
    found = {}
    for name, table in instances.items():
        try:
            found[name] = stream(table["time_s"], value=table.eval(formula))[table.eval(where)]
        except NameError:
            continue
    return found


def imu_stream(attitude_s: Floats, down: Floats, force_s: Floats, force: Floats) -> pd.DataFrame:
    """Tilt and vertical acceleration, from the world's down vector and the specific force.

    Both come in forward-right-down axes; each force is turned by the last attitude before it.
    """
    latest = np.searchsorted(attitude_s, force_s, side="right") - 1
    known = latest >= 0
    accel_z_mps2 = -(down[latest[known]] * force[known]).sum(axis=1) - GRAVITY_MPS2
    tilt_rad = np.arccos(down[:, 2].clip(-1.0, 1.0))
    tilts = stream(attitude_s, tilt_rad=tilt_rad, up_x=-down[:, 0], up_y=down[:, 1])
    return merge([tilts, stream(force_s[known], accel_z_mps2=accel_z_mps2)])


def named(modes: Instances, names: Mapping[int, str]) -> Instances:
    """Flight modes by name, from their numbers."""
    return {
        source: table.assign(value=[names.get(it, f"mode {it:.0f}") for it in table["value"]])
        for source, table in modes.items()
    }
