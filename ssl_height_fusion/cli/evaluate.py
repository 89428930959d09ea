"""`evaluate`."""

import json
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ssl_height_fusion.cli.options import Logs, Params, Set, Unit, Use, load_settings, read_options
from ssl_height_fusion.cli.output import Force, Output
from ssl_height_fusion.cli.terminal import complain, progress, warn

_FAILED_VERDICT = 3  # 1 is an unreadable log, and 2 a wrong command line


class FailOn(str, Enum):
    POOR = "poor"
    MIXED = "mixed"
    UNKNOWN = "unknown"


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
    from ssl_height_fusion.core.errors import HeightFusionError
    from ssl_height_fusion.logs.output import is_stream

    if report and report.suffix.lower() not in (".html", ".htm") and not is_stream(report):
        raise HeightFusionError(f"--report {report} is not an HTML file: end its name in .html")
    output = report and Output(report, "evaluate", [*logs, params], force)
    options, settings = read_options(use, unit), load_settings(params, set_)

    from ssl_height_fusion.analysis.evaluation.batch import evaluate_logs
    from ssl_height_fusion.analysis.evaluation.summary import overall
    from ssl_height_fusion.analysis.report import render
    from ssl_height_fusion.cli.tables import print_evaluations

    with progress("Evaluating") as tell:
        outcomes = evaluate_logs(
            logs, options, bool(report), jobs, tell, settings=settings, stress=stress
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
