"""The one type that every log becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Flight:
    """A log's samples, in the order in which the estimator is to be fed.

    `rows` has `time_s`, `range_m` and `pressure_pa`, and may have `truth_m`, `accel_z_mps2`,
    `tilt_rad`, `up_x`, `up_y`, `peer_height_m`, `range_min_m` and `range_max_m`. A cell is NaN
    where its sensor has no new sample. A row is fed in the order IMU, pressure, range.
    """

    name: str
    rows: pd.DataFrame
    simulated: bool = False
    warnings: tuple[str, ...] = ()
    # A node's recording also holds what the node ran with.
    parameters: Mapping[str, object] = field(default_factory=dict)
    # The topic or sensor instance that each quantity was taken from, where there was a choice.
    sources: Mapping[str, str] = field(default_factory=dict)

    def fingerprint(self) -> str:
        """The same for the same samples."""
        return f"{pd.util.hash_pandas_object(self.rows).sum():x}"
