"""Options that several commands share, and what they mean."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ssl_height_fusion.cli.terminal import pairs, progress, warn

if TYPE_CHECKING:
    from ssl_height_fusion.logs.flight import Flight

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
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that isn't this command's earlier result.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same numbers.")]


class Setup:
    """How to read logs and run the estimator, checked as the node would check it.

    `parameters` are all that `--params` and `--set` give, and `settings` those of the estimator.
    """

    def __init__(
        self, use: Use = None, unit: Unit = None, params: Params = None, set_: Set = None
    ) -> None:
        from ssl_height_fusion.core.parameters import Parameters
        from ssl_height_fusion.logs.options import ReadOptions

        known = Parameters.declarations()
        self.parameters = _parameters(params, set_) if params or set_ else {}
        self.settings = {name: value for name, value in self.parameters.items() if name in known}
        self.options = ReadOptions(pairs("--use", use), pairs("--unit", unit), self.parameters)

    def read(self, log: Path) -> "Flight":
        """Read a log and print its warnings."""
        from ssl_height_fusion.logs.read import read_flight

        with progress("Reading"):
            flight = read_flight(log, self.options)
        for warning in flight.warnings:
            warn(f"{log}: {warning}")
        return flight


def _parameters(params: Params, set_: Set) -> dict[str, object]:
    from ssl_height_fusion.messages.parameter_file import read_parameter_file, typed
    from ssl_height_fusion.messages.settings import NodeSettings

    values = read_parameter_file(params) if params else {}
    values |= {name: typed(name, text) for name, text in pairs("--set", set_).items()}
    checked = NodeSettings().updated(values)
    return {name: getattr(checked, name) for name in values}
