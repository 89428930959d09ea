"""`smooth` and `tune`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ssl_height_fusion.cli.options import (
    Log,
    Logs,
    Params,
    Set,
    Unit,
    Use,
    load_flight,
    load_settings,
)
from ssl_height_fusion.cli.output import Force, Output
from ssl_height_fusion.cli.terminal import printable, warn
from ssl_height_fusion.core.errors import HeightFusionError

if TYPE_CHECKING:
    from ssl_height_fusion.analysis.tuning import Tuning

_LOSS_NAMES = {"leo": "LEO", "surrogate": "the surrogate loss", "self": "self-supervision"}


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
    if out.suffix in (".mcap", ".db3", ".bag"):
        raise HeightFusionError(f"smooth writes CSV, not a bag: name the output {out.stem}.csv")
    output = Output(out, "smooth", [log, params], force)
    settings = load_settings(params, set_)
    flight = load_flight(log, use, unit)

    from ssl_height_fusion.analysis.smoothing import smooth as run

    output.write_estimates(run(flight, settings))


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
    import yaml

    from ssl_height_fusion.logs.output import is_stream
    from ssl_height_fusion.messages.parameter_file import read_parameter_file

    output = Output(out, "tune", [*logs, params], force)
    settings = load_settings(params, set_)
    given = (read_parameter_file(params) if params else {}) | settings  # the node's own too
    distinct = {log.resolve(): log for log in logs}  # or it would be checked on itself
    flights = [load_flight(log, use, unit) for log in distinct.values()]

    from ssl_height_fusion.analysis.tuning import tune as run

    tuning = run(flights, settings, loss, lambda stage: print(stage, file=sys.stderr))
    values = given | (tuning.values if tuning.helps else {})
    # ROS refuses a file whose section is empty.
    section = {"/**": {"ros__parameters": values or {"method": "adaptive"}}}
    output.write_text(yaml.safe_dump(section, default_flow_style=None), "the parameters")
    for warning in tuning.warnings:
        warn(warning)
    baseline = "the given parameters" if settings else "the defaults"
    report = _report(tuning, printable(str(out)), baseline)
    print(report, file=sys.stderr if is_stream(out) else sys.stdout)


def _report(tuning: "Tuning", out: str, baseline: str) -> str:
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
