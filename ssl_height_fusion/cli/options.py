"""Options that several commands share.

A command declares `log: Log, params: Params = None, set_: Set = None, use: Use = None,
unit: Unit = None`, and calls `load_flight(log, use, unit)` and `load_settings(params, set_)`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ssl_height_fusion.cli.terminal import pairs, progress, warn

if TYPE_CHECKING:
    from ssl_height_fusion.logs.flight import Flight
    from ssl_height_fusion.logs.options import ReadOptions

_FORMATS = (
    "ROS 2 or ROS 1 bag, PX4 .ulg, ArduPilot .BIN or .log, CSV, recording or the paper's .mat"
)

Log = Annotated[Path, typer.Argument(metavar="LOG", help=f"A {_FORMATS}.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help=f"Each a {_FORMATS}.")]
Bag = Annotated[Path, typer.Argument(metavar="BAG", help="A folder, a .mcap or a .db3; or a .csv.")]
Params = Annotated[
    Path | None, typer.Option("--params", metavar="FILE.yaml", help="The node's parameter file.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter, over --params. Repeatable."),
]
Use = Annotated[
    list[str] | None,
    typer.Option(
        "--use",
        metavar="QUANTITY=SOURCE",
        help="The topic, column or sensor instance for a quantity, or none: range=/sonar, "
        "time=Stamp, imu=none. Repeatable.",
    ),
]
Unit = Annotated[
    list[str] | None,
    typer.Option(
        "--unit",
        metavar="QUANTITY=UNIT",
        help="The log's unit for a quantity: range=cm, time=ms. Repeatable.",
    ),
]


def read_options(use: list[str] | None = None, unit: list[str] | None = None) -> "ReadOptions":
    from ssl_height_fusion.logs.options import ReadOptions

    return ReadOptions(pairs("--use", use), pairs("--unit", unit))


def load_flight(log: Path, use: list[str] | None = None, unit: list[str] | None = None) -> "Flight":
    """Read a log and print its warnings."""
    options = read_options(use, unit)
    from ssl_height_fusion.logs.read import read_flight

    with progress("Reading"):
        flight = read_flight(log, options)
    for warning in flight.warnings:
        warn(f"{log}: {warning}")
    return flight


def load_settings(params: Path | None, set_: list[str] | None) -> dict[str, object]:
    """The estimator's values in `--params` and `--set`, checked as the node would check them."""
    if not params and not set_:
        return {}
    from ssl_height_fusion.core.parameters import Parameters
    from ssl_height_fusion.messages.parameter_file import read_parameter_file, typed
    from ssl_height_fusion.messages.settings import NodeSettings

    values = read_parameter_file(params) if params else {}
    values |= {name: typed(name, text) for name, text in pairs("--set", set_).items()}
    checked = NodeSettings().updated(values)
    return {name: getattr(checked, name) for name in values if name in Parameters.declarations()}
