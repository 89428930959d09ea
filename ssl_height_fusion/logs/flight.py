"""The one type that every log becomes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

MOUNTING = "_position_m", "_rotation_rad"  # how the names of its parameters end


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
    message_types: Mapping[str, str] = field(default_factory=dict)  # of those topics, in a bag

    @property
    def duration_s(self) -> float:
        return float(self.rows["time_s"].max() - self.rows["time_s"].min())

    @property
    def mounting(self) -> dict[str, Any]:
        """The sensors' positions and rotations, with any that a node found as it was recording."""
        return {
            name: value
            for values in (self.parameters, *self.parameter_changes().values())
            for name, value in values.items()
            if name.endswith(MOUNTING)
        }

    def parameter_changes(self) -> dict[int, dict[str, object]]:
        """By row, what was set while a node was recording, or came to it on /tf_static."""
        commands = self.rows.get("command", pd.Series(dtype=str)).dropna()
        return {row: json.loads(text) for row, text in commands.items() if text.startswith("{")}

    def fingerprint(self) -> str:
        """The same for the same samples."""
        samples = self.rows.drop(columns="command", errors="ignore")
        return f"{pd.util.hash_pandas_object(samples).sum():x}"
