"""What the options that several commands share mean."""

from pathlib import Path
from typing import TYPE_CHECKING

from ssl_height_fusion.cli.terminal import pairs, progress, warn

if TYPE_CHECKING:
    from ssl_height_fusion.logs.flight import Flight

Pairs = list[str] | None  # of a repeatable NAME=VALUE option


class Setup:
    """How to read logs and run the estimator, checked as the node would check it.

    `parameters` are all that `--params` and `--set` give, and `settings` those of the estimator.
    """

    def __init__(
        self, use: Pairs = None, unit: Pairs = None, params: Path | None = None, set_: Pairs = None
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


def _parameters(params: Path | None, set_: Pairs) -> dict[str, object]:
    from ssl_height_fusion.messages.parameter_file import read_parameter_file, typed
    from ssl_height_fusion.messages.settings import NodeSettings

    values = read_parameter_file(params) if params else {}
    values |= {name: typed(name, text) for name, text in pairs("--set", set_).items()}
    checked = NodeSettings().updated(values)
    return {name: getattr(checked, name) for name in values}
