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

_BAG_SUFFIXES = ("", ".mcap", ".db3", ".bag")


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
) -> None:
    """Run the onboard estimator over a log, as fast as possible."""
    from ssl_height_fusion.logs.output import atomic_output, check_output, is_stream

    inputs = [log, *filter(None, [params])]
    check_output(out, inputs)
    settings = load_settings(params, set_)
    flight = load_flight(log, use, unit)

    from ssl_height_fusion.analysis.replay import replay as run

    estimates = run(flight, settings)
    if out.suffix in _BAG_SUFFIXES and not is_stream(out):
        from ssl_height_fusion.logs.bag_writer import write_flight_bag

        write_flight_bag(flight, out, inputs, estimates)
    else:
        from ssl_height_fusion.logs.csv_writer import write_csv

        with atomic_output(out, inputs) as draft:
            write_csv(estimates, draft)


def convert(
    log: Log,
    bag: Bag,
    use: Use = None,
    unit: Unit = None,
) -> None:
    """Turn any supported log into a ROS 2 bag."""
    from ssl_height_fusion.logs.output import check_output

    check_output(bag, [log])
    flight = load_flight(log, use, unit)

    from ssl_height_fusion.logs.write import save_flight

    save_flight(flight, bag, [log])
