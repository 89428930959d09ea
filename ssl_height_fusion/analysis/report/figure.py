"""Plotly figures as plain data, which is much quicker to build than plotly's own objects."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Trace = dict[str, Any]
COLOURS = {
    "range": "#009e73",
    "barometer": "#e69f00",
    "autopilot": "#56b4e9",
    "ekf": "#cc79a7",
    "paper": "#8c6d31",
    "adaptive": "#0060b0",
    "smoother": "#6a3d9a",
    "reference": "#222222",
    "fault": "#d5300a",
    "muted": "#8a94a0",
    "other": "#7b3fbf",
    "faint": "#e6e9ed",
}
_PANEL_GAP = 0.035


class Figure(NamedTuple):
    """With no traces, the caption stands alone and says why."""

    title: str
    caption: str
    data: Sequence[Trace] = ()
    layout: dict[str, Any] | None = None
    wide: bool = True
    folded: bool = False


def trace(name: str, x: ArrayLike, y: ArrayLike, points: int, **style: Any) -> Trace:
    """A line of at most about this many points, which keeps each stretch's lowest and highest."""
    xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    ys = np.where(np.abs(ys) < 1e30, ys, np.nan)
    if len(xs) > points:
        size = -(-2 * len(xs) // points)
        stretches = np.pad(ys, (0, -len(ys) % size), mode="edge").reshape(-1, size)
        lowest = np.nan_to_num(stretches, nan=np.inf).argmin(axis=1)
        highest = np.nan_to_num(stretches, nan=-np.inf).argmax(axis=1)
        starts = np.arange(len(stretches)) * size
        kept = np.unique(np.concatenate([starts + lowest, starts + highest]).clip(max=len(xs) - 1))
        xs, ys = xs[kept], ys[kept]
    return {"name": name, "x": _packed(xs), "y": _packed(ys), "mode": "lines", **style}


def dots(colour: str, size: float = 4, **marker: Any) -> Trace:
    """The style of a trace drawn as markers, in one of the COLOURS."""
    return {"mode": "markers", "marker": {"color": COLOURS[colour], "size": size, **marker}}


def line(colour: str, width: float = 1.2, **details: Any) -> Trace:
    """The style of a line. A method with no colour of its own gets "other"."""
    return {"line": {"color": COLOURS.get(colour, COLOURS["other"]), "width": width, **details}}


def layout(x_axis: Trace, panels: Sequence[tuple[float, Trace]], height: int) -> dict[str, Any]:
    """Panels `y`, `y2`, ... from the top down, each with its weight, over one x axis."""
    usual = {"gridcolor": COLOURS["faint"], "zeroline": False, "automargin": True}
    axes, top, total = {}, 1.0, sum(weight for weight, _ in panels)
    room = 1.0 - _PANEL_GAP * (len(panels) - 1)
    for number, (weight, axis) in enumerate(panels, 1):
        bottom = max(top - room * weight / total, 0.0)
        axes[f"yaxis{number if number > 1 else ''}"] = usual | axis | {"domain": [bottom, top]}
        top = bottom - _PANEL_GAP
    return axes | {
        "xaxis": usual | x_axis | {"anchor": f"y{len(panels)}" if len(panels) > 1 else "y"},
        "height": height,
        "margin": {"l": 60, "r": 10, "t": 30, "b": 45},
        "legend": {"orientation": "h", "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "showlegend": True,
    }


def axis(title: str, **details: Any) -> Trace:
    return {"title": {"text": title}, **details}


def _packed(values: np.ndarray) -> dict[str, str]:
    return {"dtype": "f4", "bdata": b64encode(values.astype("<f4").tobytes()).decode()}
