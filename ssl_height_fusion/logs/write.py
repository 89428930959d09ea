"""Flights and estimates as files."""

import json
from pathlib import Path

import pandas as pd

from ssl_height_fusion.logs.flight import Flight

_ROWS_AT_ONCE = 20_000  # bounds the memory for the text
_FORMATS = {"f": "%.9g", "i": "%d", "b": "%d"}


def save_flight(
    flight: Flight, path: Path, estimates: pd.DataFrame | None = None, mark: str = ""
) -> None:
    """Write a CSV if the name ends so, or else a ROS 2 bag with the estimates and the mark."""
    if path.suffix.lower() != ".csv":
        from ssl_height_fusion.logs.bag.writer import write_bag

        return write_bag(flight, path, estimates, mark)
    rows = flight.rows.drop(columns="command", errors="ignore").reset_index(drop=True)
    if "flight_mode" in rows:  # so that no spreadsheet takes it for a formula
        rows["flight_mode"] = rows["flight_mode"].str.replace(r"^(?=[-=+@\s])", "'", regex=True)
    # These are columns, as comment lines would trip other programs' readers.
    if flight.simulated:
        rows["simulated"] = 1
    if parameters := {**flight.parameters, **flight.mounting}:
        rows["parameters"] = pd.Series([json.dumps(parameters)])
    rows.to_csv(path, index=False)
    return None


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write numbers and plain words. `to_csv` takes four times as long: 40 % of a replay."""
    kinds = ("O" if name == "time_s" else table[name].dtype.kind for name in table)
    line = ",".join(_FORMATS.get(kind, "%s") for kind in kinds) + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(table.columns) + "\n")
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = table.iloc[start : start + _ROWS_AT_ONCE]
            rows = zip(*(part[name].tolist() for name in part), strict=True)
            file.write("".join([line % row for row in rows]).replace(",nan", ","))
