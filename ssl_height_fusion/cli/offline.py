"""`replay` and `convert`."""

from pathlib import Path
from typing import Annotated

import typer

from ssl_height_fusion.cli.options import (
    Bag,
    Log,
    Params,
    Set,
    Unit,
    Use,
    load_flight,
    load_settings,
)
from ssl_height_fusion.cli.output import Force, Output
from ssl_height_fusion.cli.terminal import pairs, progress
from ssl_height_fusion.logs.output import is_stream

_BAG_SUFFIXES = ("", ".mcap", ".db3", ".bag")
_NOT_INPUTS = ("truth", "peer_height", "peer_altitude", "armed", "flight_mode")


def replay(
    log: Log,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="A .csv; or a bag with inputs and estimates: a .mcap, a .db3 or a folder.",
        ),
    ],
    params: Params = None,
    set_: Set = None,
    use: Use = None,
    unit: Unit = None,
    force: Force = False,
) -> None:
    """Run the onboard estimator over a log, as fast as possible."""
    output = Output(out, "replay", [log, params], force)
    settings = load_settings(params, set_)
    if not (as_bag := out.suffix in _BAG_SUFFIXES and not is_stream(out)):
        # In a bag, these can take as long to decode as the sensors.
        named = pairs("--use", use)
        use = [*(use or ()), *(f"{name}=none" for name in _NOT_INPUTS if name not in named)]
    flight = load_flight(log, use, unit)

    from ssl_height_fusion.analysis.replay import replay as run

    with progress("Replaying") as report:
        estimates = run(flight, settings, progress=report)
    if as_bag:
        output.write_flight(flight, estimates)
    else:
        output.write_estimates(estimates)


def convert(
    log: Log,
    bag: Bag,
    use: Use = None,
    unit: Unit = None,
    force: Force = False,
) -> None:
    """Turn any supported log into a ROS 2 bag or a CSV."""
    Output(bag, "convert", [log], force).write_flight(load_flight(log, use, unit))
