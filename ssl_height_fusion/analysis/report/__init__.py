"""Evaluations as one HTML file that needs no network."""

from collections.abc import Sequence
from html import unescape
from importlib.resources import files
from typing import NamedTuple

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.summary import Summary
from ssl_height_fusion.analysis.evaluation.tables import Table, log_tables, overview_tables
from ssl_height_fusion.analysis.evaluation.verdict import GRADES
from ssl_height_fusion.analysis.report import learning, timeline
from ssl_height_fusion.analysis.report.figure import Figure

_POINTS_PER_TRACE = 16_000  # over all logs, which bounds the file's size
_LEAST_POINTS = 600  # about one to a pixel
_MOST_EVENTS = 200  # nobody reads more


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
        learning.explanations_figure(evaluation, points // 4),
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
    return environment.from_string(template).render(
        logs=logs,
        log_tables=log_tables,
        grades=GRADES,
        overview=overview_tables([it for it, _ in logs]) if len(logs) > 1 else [],
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _events(evaluation: Evaluation) -> Table:
    times_s = evaluation.replayed.estimates["time_s"] - timeline.start_s(evaluation)
    events = sorted(
        (at_s, name)
        for name, (when, _) in timeline.lanes(evaluation).items()
        if not name.startswith(("range:", "pressure:"))  # single readings are too many
        for at_s in times_s[when & ~when.shift(fill_value=False)]
    )
    rows = [[f"{at_s:.2f}", unescape(name)] for at_s, name in events[:_MOST_EVENTS]]
    note = f"The first {len(rows)} of {len(events)}." if len(events) > len(rows) else ""
    return Table(["time s", "event"], rows, note)
