"""A Flight as a file, of the kind that its name asks for."""

from collections.abc import Iterable
from pathlib import Path

from ssl_height_fusion.logs.csv_writer import write_csv
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.output import atomic_output


def save_flight(flight: Flight, path: Path, inputs: Iterable[Path] = ()) -> None:
    """Write a ROS 2 bag, or a CSV if the name ends so."""
    if path.suffix.lower() == ".csv":
        rows = flight.rows.drop(columns="command", errors="ignore")
        with atomic_output(path, inputs) as draft:
            # A column, as a comment line would trip other programs' readers.
            write_csv(rows.assign(simulated=1) if flight.simulated else rows, draft)
    else:
        from ssl_height_fusion.logs.bag_writer import write_flight_bag

        write_flight_bag(flight, path, inputs)
