"""The reproduction as tables of text, and as a page with the paper's Figures 3 and 4."""

from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots
from scipy.stats import norm

from ssl_height_fusion.analysis.paper import experiments
from ssl_height_fusion.analysis.paper.experiments import Errors
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.paper.theory import secondary_threshold

_TRUTH, _SONAR, _BAROMETER = "#333333", "#8e5ea2", "#c99700"
_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;padding:0 1rem}"
    "h2{font-size:1.1rem;margin-top:2rem}table{border-collapse:collapse}"
    "th,td{padding:.25rem .8rem;text-align:right;border-bottom:1px solid #ddd}"
)


class Table(NamedTuple):
    """Cells of text under a title."""

    title: str
    cells: pd.DataFrame

    def __str__(self) -> str:
        widths = {name: len(name) + 1 for name in self.cells}
        return f"{self.title}\n{self.cells.to_string(index=False, col_space=widths)}"


def theory_tables(seed: int) -> list[Table]:
    """Table 1 and the threshold, each figure with the paper's in brackets."""
    rows = [
        [*(f"{value:g}" for value in case), *map(_beside, ours, experiments.PAPER_TABLE_1[case])]
        for case, ours in experiments.table_1(seed).items()
    ]
    errors = ["primary, simulated", "primary, formula", "fused, simulated", "fused, formula"]
    threshold = _beside(secondary_threshold(6.25, 1.0), experiments.PAPER_THRESHOLD)
    return [
        Table(
            "Table 1: mean squared error in the minimal model; ours (the paper's)",
            pd.DataFrame(rows, columns=["T", "G", "F", *errors]),
        ),
        Table(
            "Eq. 26: the threshold; ours (the paper's)",
            pd.DataFrame({"T": ["6.25"], "G": ["1"], "fusion pays for F below": [threshold]}),
        ),
    ]


def flight_table(studies: dict[str, Errors]) -> Table:
    """Table 2, each figure with the paper's in brackets."""
    rows = []
    for primary, errors in studies.items():
        *ours_m, wins = errors.summary()
        *papers_m, papers_wins = experiments.PAPER_TABLE_2[primary]
        cells = (f"{our:.3f} ({paper:.2f})" for our, paper in zip(ours_m, papers_m, strict=True))
        rows.append([primary, *cells, f"{wins:.0%} ({papers_wins:.0%})"])
    columns = ["primary cue", "primary error", "secondary error", "fused error", "fusion wins"]
    title = "Table 2: mean absolute error (m) on the AR.Drone flight; ours (the paper's)"
    return Table(title, pd.DataFrame(rows, columns=columns))


def _beside(ours: float, papers: float) -> str:
    return f"{ours:.2f} ({papers:.2f})"


def figure_3(samples: pd.DataFrame) -> go.Figure:
    """The three heights, and the distribution of raw pressure."""
    pressure_pa, truth_m = samples.pressure_pa.to_numpy(), samples.truth_m.to_numpy()
    barometer_m = experiments.barometer_height_m(pressure_pa, truth_m, np.arange(len(samples)))
    figure = make_subplots(1, 2, column_widths=[0.68, 0.32], horizontal_spacing=0.08)
    for name, heights_m, colour, width in (
        ("sonar", samples.range_m, _SONAR, 1),
        ("barometer", barometer_m, _BAROMETER, 1),
        ("OptiTrack", truth_m, _TRUTH, 2.5),
    ):
        figure.add_scatter(y=heights_m, name=name, line={"color": colour, "width": width})
    figure.add_histogram(x=pressure_pa, marker_color=_BAROMETER, showlegend=False, row=1, col=2)
    return figure.update_layout(
        xaxis_title="sample",
        yaxis_title="height (m)",
        xaxis2={"title": "pressure (Pa)", "tickformat": "d"},
        yaxis2_title="samples",
        legend={"orientation": "h", "y": 1.1},
        height=400,
    )


def figure_4(samples: pd.DataFrame, studies: dict[str, Errors]) -> go.Figure:
    """The distributions of the target and of each cue's error, with a normal curve on each."""
    sonar, barometer = studies["sonar"], studies["barometer"]
    # Row, column, name, values, colour, and the standard deviation that the paper gives.
    panels: list[tuple[int, int, str, Floats, str, float]] = [
        (1, 1, "OptiTrack height", samples.truth_m.to_numpy(), _TRUTH, 0.64),
        (1, 2, "Sonar as primary: error", sonar.primary_m, _SONAR, 0.29),
        (1, 3, "Learned from pressure: error", sonar.secondary_m, _BAROMETER, 0.25),
        (2, 2, "Barometer as primary: error", barometer.primary_m, _BAROMETER, 0.19),
        (2, 3, "Learned from sonar: error", barometer.secondary_m, _SONAR, 0.25),
    ]
    titles = [
        f"{name}<br><sup>mean {round(values.mean(), 2) + 0.0:.2f}, "
        f"s.d. {_beside(values.std(), sigma)}</sup>"
        for _, _, name, values, _, sigma in panels
    ]
    specs: list[list[dict[str, str] | None]] = [[{}, {}, {}], [None, {}, {}]]
    figure = make_subplots(2, 3, specs=specs, subplot_titles=titles, vertical_spacing=0.22)
    for row, column, _, values, colour, _ in panels:
        density, edges = np.histogram(values, bins=25, density=True)
        centres, fine = (edges[:-1] + edges[1:]) / 2.0, np.linspace(edges[0], edges[-1], 100)
        normal = norm.pdf(fine, values.mean(), values.std())
        place = {"row": row, "col": column}
        figure.add_bar(x=centres, y=density, name="observed", marker_color=colour, **place)
        figure.add_scatter(x=fine, y=normal, name="normal", line_color="#d62728", **place)
    figure.update_xaxes(title="m").update_yaxes(title="density (1/m)", title_standoff=4)
    return figure.update_layout(showlegend=False, height=640)


def page(tables: list[Table], samples: pd.DataFrame, studies: dict[str, Errors]) -> str:
    """One self-contained HTML page."""
    figures = {
        "Figure 3: the flight": figure_3(samples),
        "Figure 4: distributions, and the normal curves with their moments; ours (the paper's)": (
            figure_4(samples, studies)
        ),
    }
    sections = {table.title: table.cells.to_html(index=False, border=0) for table in tables}
    for index, (title, figure) in enumerate(figures.items()):
        figure.update_layout(template="plotly_white", bargap=0.05, margin={"t": 60, "b": 50})
        sections[title] = figure.to_html(
            full_html=False,
            include_plotlyjs=index == 0,
            div_id=f"figure-{index + 3}",
            config={"displayModeBar": False},
        )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f"<title>The paper, reproduced</title><style>{_STYLE}</style><h1>The paper, reproduced</h1>"
        "<p>G.C.H.E. de Croon, <cite>Self-supervised learning: When is fusion of the primary and "
        "secondary sensor cue useful?</cite> (arXiv 1709.08126), with the author's flight data. "
        "T, G and F are the variances of the target and of the primary and secondary cue's noise."
        + "".join(f"<h2>{escape(title)}</h2>{body}" for title, body in sections.items())
    )
