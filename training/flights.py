"""A flight as training holds it: what the sensors said, and what was true, on one row of times."""

from dataclasses import dataclass

import numpy as np

from ssl_height_fusion.core.adaptive.schedule import Causes
from ssl_height_fusion.core.arrays import Bools, Floats


@dataclass
class Flown:
    """A reading is NaN where its sensor sent nothing. Faults change it in place."""

    times_s: Floats
    ranges_m: Floats  # slant; -inf is too close, inf no echo, and 0 either
    pressures_m: Floats  # as altitude
    accels_mps2: Floats
    tilts_rad: Floats
    outsides_m: Floats
    landed: Floats
    blind_m: float
    declared_reach_m: float

    heights_m: Floats  # NaN where it isn't known
    lying: Bools  # the range doesn't show the height
    weights: Floats  # of the height's error
    far_weight: float = 1.0  # the same, long after the last echo
    altitudes_m: Floats | None = None  # these are known only in simulation
    speeds_mps: Floats | None = None
    washes_m: Floats | None = None  # the barometer's error, were the vehicle on the ground
    resting: Bools | None = None
    pressure_scale: float = 1.0  # metres that the barometer moves for one that the range does
    pressure_lag_s: float = 0.0
    range_delay_s: float = 0.0

    def __post_init__(self) -> None:
        self.causes = np.zeros(len(self.times_s))
        self.stress = np.ones(len(self.times_s))  # on the weights, with or without a range
        self.blinded = np.zeros(len(self.times_s), bool)  # the range lies, and not just once

    def during(self, start_s: float, length_s: float = np.inf) -> Bools:
        return (self.times_s >= start_s) & (self.times_s < start_s + length_s)

    def blame(self, cause: str, when: Bools) -> None:
        self.causes[when] = Causes._fields.index(cause)

    def lie(self, when: Bools, ranges_m: Floats | float, cause: str = "blocked") -> None:
        """Replace the ranges that were sent then."""
        self.ranges_m = np.where(when & ~np.isnan(self.ranges_m), ranges_m, self.ranges_m)
        self.lying |= when
        if cause:
            self.blinded |= when
            self.blame(cause, when)
