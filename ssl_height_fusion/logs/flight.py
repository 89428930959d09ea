"""The one type that every log becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Flight:
    """A log's samples, in the order in which the estimator is to be fed.

    `rows` has `time_s`, `range_m` and `pressure_pa`, and may have the other `options.COLUMNS`. A
    cell is NaN where its sensor has no new sample. A row is fed in the order IMU, landed, outside
    altitude, pressure, ranges.
    """

    name: str
    rows: pd.DataFrame
    simulated: bool = False
    warnings: tuple[str, ...] = ()
    # The mounting that the log states, or all that a node was recording with.
    parameters: Mapping[str, object] = field(default_factory=dict)
    # The topic or sensor instance that each quantity was taken from, where there was a choice.
    sources: Mapping[str, str] = field(default_factory=dict)

    @property
    def duration_s(self) -> float:
        return float(self.rows["time_s"].max() - self.rows["time_s"].min())

    def fingerprint(self) -> str:
        """The same for the same samples."""
        return f"{pd.util.hash_pandas_object(self.rows).sum():x}"
