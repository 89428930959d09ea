"""The offline commands. Each imports what it needs only once its arguments have been checked."""

import json
import sys
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ssl_height_fusion.cli.options import Bag, Force, Log, Logs, Params, Seed, Set, Setup, Unit, Use
from ssl_height_fusion.cli.output import Output
from ssl_height_fusion.cli.terminal import complain, pairs, printable, progress, warn
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.output import is_stream

if TYPE_CHECKING:
    from ssl_height_fusion.analysis.tuning import Tuning

_BAG_SUFFIXES = (".mcap", ".db3", ".bag")
_NOT_INPUTS = ("truth", "peer_height", "peer_altitude", "armed", "flight_mode")
_LOSS_NAMES = {"leo": "LEO", "surrogate": "the surrogate loss", "self": "self-supervision"}
_FAILED_VERDICT = 3  # 1 is an unreadable log, and 2 a wrong command line

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class FailOn(str, Enum):
    POOR = "poor"
    MIXED = "mixed"
    UNKNOWN = "unknown"


@app.command()
def evaluate(
    logs: Logs,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")
    ] = None,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also try more gaps, ceilings, echoes and freezes.")
    ] = False,
    fail_on: Annotated[
        FailOn | None, typer.Option(help="Exit with 3 on this verdict, or one listed before it.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    jobs: Annotated[int, typer.Option(min=0, metavar="N", help="Processes; 0 is one a core.")] = 0,
    params: Params = None,
    set_: Set = None,
    use: Use = None,
    unit: Unit = None,
    force: Force = False,
) -> None:
    """Say whether to fly the estimator on a vehicle, from its logs, with or without truth."""
    if report and report.suffix.lower() not in (".html", ".htm") and not is_stream(report):
        raise HeightFusionError(f"--report {report} is not an HTML file: end its name in .html")
    output = report and Output(report, "evaluate", [*logs, params], force)
    setup = Setup(use, unit, params, set_)

    from ssl_height_fusion.analysis.evaluation.batch import evaluate_logs
    from ssl_height_fusion.analysis.evaluation.summary import overall
    from ssl_height_fusion.analysis.report import render
    from ssl_height_fusion.cli.tables import print_evaluations

    with progress("Evaluating") as tell:
        outcomes = evaluate_logs(
            logs, setup.options, bool(report), jobs, tell, settings=setup.settings, stress=stress
        )
    summaries = [outcome.summary for outcome in outcomes]
    totals = overall(summaries)
    if as_json:
        print(json.dumps({"logs": summaries, "summary": totals}, indent=2, allow_nan=False))
    elif totals["evaluated"]:
        print_evaluations(summaries)
    sys.stdout.flush()
    for summary in summaries:
        for warning in summary.get("warnings", ()):
            warn(f"{summary['log']}: {warning}")
        if "error" in summary:
            complain(summary["error"])
    if output and totals["evaluated"]:
        output.write_text(render(outcomes), "the report")
    if totals["failed"]:
        raise typer.Exit(1)
    failing = list(FailOn)[: list(FailOn).index(fail_on) + 1] if fail_on else []
    if any(summary["verdict"]["grade"] in failing for summary in summaries):
        raise typer.Exit(_FAILED_VERDICT)


@app.command()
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
    if not (as_bag := out.suffix in ("", *_BAG_SUFFIXES) and not is_stream(out)):
        # In a bag, these can take as long to decode as the sensors.
        named = pairs("--use", use)
        use = [*(use or ()), *(f"{name}=none" for name in _NOT_INPUTS if name not in named)]
    setup = Setup(use, unit, params, set_)
    flight = setup.read(log)

    from ssl_height_fusion.analysis.replay import replay as run

    with progress("Replaying") as report:
        estimates = run(flight, setup.settings, progress=report)
    if as_bag:
        output.write_flight(flight, estimates)
    else:
        output.write_estimates(estimates)


@app.command()
def convert(log: Log, bag: Bag, use: Use = None, unit: Unit = None, force: Force = False) -> None:
    """Turn any supported log into a ROS 2 bag or a CSV."""
    Output(bag, "convert", [log], force).write_flight(Setup(use, unit).read(log))


@app.command()
def smooth(
    log: Log,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write.")],
    params: Params = None,
    set_: Set = None,
    use: Use = None,
    unit: Unit = None,
    force: Force = False,
) -> None:
    """The best estimate in hindsight, from the whole log at once."""
    if out.suffix in _BAG_SUFFIXES:
        raise HeightFusionError(f"smooth writes CSV, not a bag: name the output {out.stem}.csv")
    output = Output(out, "smooth", [log, params], force)
    setup = Setup(use, unit, params, set_)
    flight = setup.read(log)

    from ssl_height_fusion.analysis.smoothing import smooth as run

    output.write_estimates(run(flight, setup.settings))


@app.command()
def tune(
    logs: Logs,
    out: Annotated[Path, typer.Option(metavar="FILE.yaml", help="The parameter file to write.")],
    loss: Annotated[
        str,
        typer.Option(
            metavar="leo|surrogate|self",
            help="What to minimise. The default is leo if there is truth, and self if not.",
            show_default=False,
        ),
    ] = "",
    params: Params = None,
    set_: Set = None,
    use: Use = None,
    unit: Unit = None,
    force: Force = False,
) -> None:
    """Learn one vehicle's sensor models from its logs, as a parameter file for the node."""
    output = Output(out, "tune", [*logs, params], force)
    setup = Setup(use, unit, params, set_)
    distinct = {log.resolve(): log for log in logs}  # or it would be checked on itself
    flights = [setup.read(log) for log in distinct.values()]

    import yaml

    from ssl_height_fusion.analysis.tuning import tune as run

    tuning = run(flights, setup.settings, loss, lambda stage: print(stage, file=sys.stderr))
    values = setup.parameters | (tuning.values if tuning.helps else {})
    # ROS refuses a file whose section is empty.
    section = {"/**": {"ros__parameters": values or {"method": "adaptive"}}}
    output.write_text(yaml.safe_dump(section, default_flow_style=None), "the parameters")
    for warning in tuning.warnings:
        warn(warning)
    baseline = "the given parameters" if setup.settings else "the defaults"
    report = _tuning_report(tuning, printable(str(out)), baseline)
    print(report, file=sys.stderr if is_stream(out) else sys.stdout)


def _tuning_report(tuning: "Tuning", out: str, baseline: str) -> str:
    from ssl_height_fusion.analysis.tuning.check import EARLY_S

    lines = [
        f"Learned by {_LOSS_NAMES[tuning.loss]}. The onboard error on held-out flight:",
        f"{'':26}{'before':>9}{'after':>9}{'change':>9}",
    ]
    means = tuning.moments.groupby(["hidden", ~tuning.moments["early"]])[["before_m", "after_m"]]
    for (hidden, late), (before_m, after_m) in means.mean().iterrows():
        when = "later" if late else f"first {EARLY_S:.0f} s"
        label = f"range {'hidden' if hidden else 'in use'}, {when}"
        change = after_m / max(before_m, 1e-9) - 1.0
        lines.append(f"{label:26}{before_m:7.3f} m{after_m:7.3f} m{change:+9.0%}")
    if not tuning.helps:
        change = f"{tuning.error_ratio - 1.0:+.0%}"
        return "\n".join([*lines, f"No better than {baseline} ({change}), so {out} keeps them."])
    if delay_s := tuning.values.get("range_delay_s"):
        lines.append(f"The ranges are {delay_s} s older than their stamps (range_delay_s).")
    gain = f"{1.0 - tuning.error_ratio:.0%} less error than {baseline}"
    return "\n".join([*lines, f"{gain}. Use {out} as the node's params:= and as --params."])


@app.command()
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


@app.command()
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
    output.write_flight(Setup().read(fetch_ardrone(from_)))


@app.command()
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
    samples = experiments.samples_of(Setup().read(flight))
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
