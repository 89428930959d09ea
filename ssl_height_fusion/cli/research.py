"""`simulate`, `dataset` and `paper`."""

from pathlib import Path
from typing import Annotated

import typer

from ssl_height_fusion.cli.options import Bag, load_flight
from ssl_height_fusion.cli.output import Force, Output
from ssl_height_fusion.core.errors import HeightFusionError

Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same numbers.")]


def simulate(
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="demo, surfaces, ceiling, stairs or hover.")
    ],
    bag: Bag,
    seed: Seed = 0,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Repeat or cut the scenario to last this long."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a simulated flight, with its true height."""
    output = Output(bag, "simulate", force=force)

    from ssl_height_fusion.analysis.simulator import scenarios

    output.write_flight(scenarios.simulate(scenario, seed, duration))


def dataset(
    name: Annotated[str, typer.Argument(metavar="NAME", help="ardrone: the paper's flight.")],
    bag: Bag,
    from_: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A copy of data.mat, instead of a download."),
    ] = None,
    force: Force = False,
) -> None:
    """Download the paper's flight and write it as a ROS 2 bag."""
    from ssl_height_fusion.analysis.paper.dataset import cached_ardrone, fetch_ardrone

    if name != "ardrone":
        raise HeightFusionError(f"no dataset {name!r}: the only one is ardrone")
    output = Output(bag, "dataset", [from_, cached_ardrone()], force)
    output.write_flight(load_flight(fetch_ardrone(from_)))


def paper(
    flight: Annotated[
        Path | None,
        typer.Option(metavar="data.mat", help="The paper's flight; else the one `dataset` cached."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write the tables with Figures 3 and 4."),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Reproduce the paper's tables and figures."""
    from ssl_height_fusion.analysis.paper.dataset import cached_ardrone

    if seed < 0:
        raise HeightFusionError(f"seed {seed} is negative: give 0 or more")
    flight = flight or cached_ardrone()
    no_flight = "need the flight: pass --flight data.mat, or run `ssl-height dataset ardrone BAG`"
    if report and not flight:
        raise HeightFusionError(f"the figures {no_flight}")
    output = report and Output(report, "paper", [flight], force)

    from ssl_height_fusion.analysis.paper import experiments, presentation

    if not flight:
        tables = presentation.theory_tables(seed)
        print(*tables, f"Table 2 and the figures {no_flight}.", sep="\n\n")
        return
    samples = experiments.samples_of(load_flight(flight))
    studies = {
        primary: experiments.case_study(samples, primary, seed=seed)
        for primary in experiments.PAPER_TABLE_2
    }
    tables = [*presentation.theory_tables(seed), presentation.flight_table(studies)]
    if output:
        output.write_text(presentation.page(tables, samples, studies), "the tables and figures")
    print(*tables, sep="\n\n")
    if not report:
        print("\nAdd --report FILE.html for Figures 3 and 4.")
