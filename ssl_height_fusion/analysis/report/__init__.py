"""Evaluations as one HTML file that needs no network."""

from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import pandas as pd

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.summary import (
    Summary,
    Table,
    logs_table,
    overall_table,
    score_table,
)
from ssl_height_fusion.analysis.report import learning, timeline
from ssl_height_fusion.analysis.report.figure import Figure

_POINTS_PER_TRACE = 16_000  # over all logs, which bounds the file's size
_LEAST_POINTS = 600
_MOST_EVENTS = 200


class Section(NamedTuple):
    """One log's part of a report."""

    figures: list[Figure]
    events: Table


def section(evaluation: Evaluation, share: float = 1.0) -> Section:
    """`share` is this log's part of the points that a report may hold."""
    points = max(int(_POINTS_PER_TRACE * share), _LEAST_POINTS)
    figures = [
        timeline.flight_figure(evaluation, points),
        timeline.comparison_figure(evaluation, points // 2),
        learning.history_figure(evaluation, points // 4),
        learning.mapping_figure(evaluation, min(points, 3000)),
        learning.usefulness_figure(evaluation),
    ]
    return Section(figures, _events(evaluation))


def render(logs: Sequence[tuple[Summary, Section | None]]) -> str:
    """The page, for summaries that each have a `log`."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = (files(__package__) / "page.html.j2").read_text(encoding="utf-8")
    summaries = [summary for summary, _ in logs]
    return environment.from_string(template).render(
        logs=logs,
        score_table=score_table,
        overview=[logs_table(summaries), overall_table(summaries)] if len(logs) > 1 else [],
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _events(evaluation: Evaluation) -> Table:
    estimates = evaluation.estimates
    changes = estimates[["terrain_steps", "resets", "sensors_disagree", "valid"]].astype(int).diff()
    surfaces = evaluation.history["surface"]
    mode = estimates["mode"]
    happenings = [
        estimates[mode != mode.shift()].assign(what="mode: " + mode),
        estimates[changes["terrain_steps"] > 0].assign(what="terrain step"),
        estimates[changes["resets"] > 0].assign(what="altitude has a new origin"),
        estimates[changes["sensors_disagree"] > 0].assign(what="range and pressure disagree"),
        estimates[changes["valid"] < 0].assign(what="status invalid"),
        evaluation.history.assign(what="surface " + surfaces.astype(str))[
            surfaces.diff().abs() > 0
        ],
    ]
    events = pd.concat(each[["time_s", "what"]] for each in happenings).dropna()
    events = events.sort_values("time_s", kind="stable")
    start_s = timeline.start_s(evaluation)
    rows = [[f"{at_s - start_s:.2f}", what] for at_s, what in events.head(_MOST_EVENTS).to_numpy()]
    note = f"The first {len(rows)} of {len(events)}." if len(events) > len(rows) else ""
    return Table(["time s", "event"], rows, note)
