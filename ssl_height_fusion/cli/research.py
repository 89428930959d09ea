"""`simulate`, `dataset` and `paper`."""

from pathlib import Path
from typing import Annotated

import typer

from ssl_height_fusion.cli.options import Bag, load_flight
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
) -> None:
    """Write a simulated flight, with its true height."""
    from ssl_height_fusion.logs.output import check_output

    check_output(bag)

    from ssl_height_fusion.analysis.simulator import scenarios
    from ssl_height_fusion.logs.write import save_flight

    save_flight(scenarios.simulate(scenario, seed, duration), bag, [])


def dataset(
    name: Annotated[str, typer.Argument(metavar="NAME", help="ardrone: the paper's flight.")],
    bag: Bag,
    from_: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A copy of data.mat, instead of a download."),
    ] = None,
) -> None:
    """Download the paper's flight and write it as a ROS 2 bag."""
    from ssl_height_fusion.analysis.paper.dataset import fetch_ardrone
    from ssl_height_fusion.logs.output import check_output
    from ssl_height_fusion.logs.write import save_flight

    if name != "ardrone":
        raise HeightFusionError(f"no dataset {name!r}: the only one is ardrone")
    check_output(bag, filter(None, [from_]))
    source = fetch_ardrone(from_)
    save_flight(load_flight(source), bag, [source])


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
) -> None:
    """Reproduce the paper's tables and figures."""
    from ssl_height_fusion.analysis.paper.dataset import cached_ardrone
    from ssl_height_fusion.logs.output import atomic_output, check_output

    if seed < 0:
        raise HeightFusionError(f"seed {seed} is negative: give 0 or more")
    flight = flight or cached_ardrone()
    no_flight = "need the flight: pass --flight data.mat, or run `ssl-height dataset ardrone BAG`"
    if report:
        if not flight:
            raise HeightFusionError(f"the figures {no_flight}")
        check_output(report, [flight])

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
    if report:
        with atomic_output(report, [flight]) as draft:
            draft.write_text(presentation.page(tables, samples, studies), encoding="utf-8")
    print(*tables, sep="\n\n")
    if not report:
        print("\nAdd --report FILE.html for Figures 3 and 4.")
