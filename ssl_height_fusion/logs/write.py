"""A Flight as a file, of the kind that its name asks for."""

from pathlib import Path

import pandas as pd

from ssl_height_fusion.logs.csv_writer import write_csv
from ssl_height_fusion.logs.flight import Flight


def save_flight(
    flight: Flight, path: Path, estimates: pd.DataFrame | None = None, mark: str = ""
) -> None:
    """Write a CSV if the name ends so, or else a ROS 2 bag with the estimates and the mark."""
    if path.suffix.lower() == ".csv":
        rows = flight.rows.drop(columns="command", errors="ignore")
        # A column, as a comment line would trip other programs' readers.
        write_csv(rows.assign(simulated=1) if flight.simulated else rows, path)
    else:
        from ssl_height_fusion.logs.bag_writer import write_bag

        write_bag(flight, path, estimates, mark)
