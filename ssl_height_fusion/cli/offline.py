"""The offline commands. Each imports what it needs only once its arguments have been checked."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssl_height_fusion.cli.arguments import GRADES
from ssl_height_fusion.cli.options import Pairs, Setup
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


def evaluate(
    logs: list[Path],
    report: Path | None,
    stress: bool,
    fail_on: str | None,
    as_json: bool,
    jobs: int,
    force: bool,
    **options: Any,
) -> None:
    if jobs < 0:
        raise HeightFusionError(f"--jobs can't be {jobs}: give 0 or more")
    if report and report.suffix.lower() not in (".html", ".htm") and not is_stream(report):
        raise HeightFusionError(f"--report {report} is not an HTML file: end its name in .html")
    output = report and Output(report, "evaluate", [*logs, options["params"]], force)
    setup = Setup(**options)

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
        sys.exit(1)
    failing = GRADES[: GRADES.index(fail_on) + 1] if fail_on else ()
    if any(summary["verdict"]["grade"] in failing for summary in summaries):
        sys.exit(_FAILED_VERDICT)


def replay(log: Path, out: Path, use: Pairs, force: bool, **options: Any) -> None:
    output = Output(out, "replay", [log, options["params"]], force)
    if not (as_bag := out.suffix in ("", *_BAG_SUFFIXES) and not is_stream(out)):
        # In a bag, these can take as long to decode as the sensors.
        named = pairs("--use", use)
        use = [*(use or ()), *(f"{name}=none" for name in _NOT_INPUTS if name not in named)]
    setup = Setup(use, **options)
    flight = setup.read(log)

    from ssl_height_fusion.analysis.replay import replay as run

    with progress("Replaying") as report:
        estimates = run(flight, setup.settings, progress=report)
    if as_bag:
        output.write_flight(flight, estimates)
    else:
        output.write_estimates(estimates)


def convert(log: Path, bag: Path, use: Pairs, unit: Pairs, force: bool) -> None:
    Output(bag, "convert", [log], force).write_flight(Setup(use, unit).read(log))


def smooth(log: Path, out: Path, force: bool, **options: Any) -> None:
    if out.suffix in _BAG_SUFFIXES:
        raise HeightFusionError(f"smooth writes CSV, not a bag: name the output {out.stem}.csv")
    output = Output(out, "smooth", [log, options["params"]], force)
    setup = Setup(**options)
    flight = setup.read(log)

    from ssl_height_fusion.analysis.smoothing import smooth as run

    output.write_estimates(run(flight, setup.settings))


def tune(logs: list[Path], out: Path, loss: str, force: bool, **options: Any) -> None:
    output = Output(out, "tune", [*logs, options["params"]], force)
    setup = Setup(**options)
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


def simulate(scenario: str, bag: Path, seed: int, duration: float | None, force: bool) -> None:
    output = Output(bag, "simulate", force=force)

    from ssl_height_fusion.analysis.simulator import scenarios

    output.write_flight(scenarios.simulate(scenario, seed, duration))


def dataset(name: str, bag: Path, from_: Path | None, force: bool) -> None:
    from ssl_height_fusion.analysis.paper.dataset import cached_ardrone, fetch_ardrone

    if name != "ardrone":
        raise HeightFusionError(f"no dataset {name!r}: the only one is ardrone")
    output = Output(bag, "dataset", [from_, cached_ardrone()], force)
    output.write_flight(Setup().read(fetch_ardrone(from_)))


def paper(flight: Path | None, report: Path | None, seed: int, force: bool) -> None:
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
