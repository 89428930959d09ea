"""The report's plots of what the estimator learned."""

import math
from functools import partial
from itertools import cycle

import numpy as np

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.report.figure import (
    COLOURS,
    Figure,
    axis,
    dots,
    layout,
    line,
    trace,
)
from ssl_height_fusion.analysis.report.timeline import start_s, time_axis
from ssl_height_fusion.core.paper.theory import fused_error, secondary_threshold
from ssl_height_fusion.core.records import Explanation

_EXPLANATION_COLOURS = ("faint", *COLOURS)  # the first is for no fault
_WORTH_DRAWING = 0.01  # a smaller weight is under a pixel high
_MAP_DECADES = 3.0  # down to a sensor 30 times finer than the flight's movements
_BOUNDARY_POINTS = 200


def explanations_figure(evaluation: Evaluation, points: int) -> Figure:
    title, history = "What explains the readings", evaluation.replayed.history
    weights = history.reindex(columns=[it.value for it in Explanation]).fillna(0.0)
    if weights[Explanation.NONE.value].min() > 1.0 - _WORTH_DRAWING:
        return Figure(title, "The estimator saw no reason to doubt a sensor in this log.")
    # Means over stretches, as the layers of a stack must share their times.
    weights["time_s"] = history["time_s"] - start_s(evaluation)
    weights = weights.groupby(np.arange(len(weights)) // (1 + len(weights) // points)).mean()
    times_s = weights.pop("time_s")
    data = [
        trace(name, times_s, weights[name], points, stackgroup="all", **line(colour, 0))
        | {"fillcolor": COLOURS[colour]}
        for name, colour in reversed(list(zip(weights, cycle(_EXPLANATION_COLOURS))))
        if weights[name].max() >= _WORTH_DRAWING
    ]
    caption = (
        "When the sensors disagree, the estimator keeps several explanations and weighs them. It "
        "publishes the likeliest, with a variance that covers the others."
    )
    panels = [(1.0, axis("weight", range=[0, 1]))]
    return Figure(title, caption, data, layout(time_axis(evaluation), panels, 230))


def history_figure(evaluation: Evaluation, points: int) -> Figure:
    history = evaluation.replayed.history
    times_s = history["time_s"] - start_s(evaluation)
    curves = [
        ("range noise", "range_noise_m", "y", line("range", 1.6)),
        ("barometer noise", "pressure_noise_m", "y", line("barometer", 1.6)),
        ("height per pressure altitude", "pressure_scale", "y2", line("adaptive", 1.6)),
        ("usable ceiling of the range", "ceiling_m", "y4", line("fault", 1.6)),
        ("inferred surface", "surface", "y3", line("reference", 1.6, shape="hv")),
    ]
    data = [
        trace(name, times_s, history[column], points, yaxis=panel, **style)
        for name, column, panel, style in curves
    ]
    surfaces = history["surface"]
    panels = [
        (2.2, axis("noise, one sigma (m)", type="log", dtick="D2", tickformat=".2~g")),
        (1.0, axis("scale")),
        (0.8, axis("surface", dtick=1, range=[surfaces.min() - 0.5, surfaces.max() + 0.5])),
    ]
    caption = (
        "Surfaces are numbered by the estimator; it tells them apart by how the range behaves."
    )
    if np.isfinite(history["ceiling_m"]).any():
        panels.append((1.0, axis("ceiling (m)", rangemode="tozero")))
    else:
        data = [each for each in data if each["yaxis"] != "y4"]
        caption += " No ceiling was found in this flight."
    return Figure("Learning over time", caption, data, layout(time_axis(evaluation), panels, 520))


def mapping_figure(evaluation: Evaluation, points: int) -> Figure:
    title, mapping = "The learned mapping", evaluation.replayed.mapping
    if not mapping.heights_m:
        return Figure(title, "No pairs of range and pressure were buffered.", wide=False)
    stride = 1 + len(mapping.heights_m) // points
    pairs = mapping.pressure_altitudes_m[::stride], mapping.heights_m[::stride]
    curve = mapping.curve_pressure_altitudes_m, mapping.curve_heights_m
    data = [
        trace("buffered pairs", *pairs, points, opacity=0.45, **dots("range")),
        trace("learned", *curve, points, **line("adaptive", 2)),
    ]
    caption = "From pressure to height, over the pairs in the buffer at the end of the log."
    plan = layout(axis("pressure altitude (m)"), [(1.0, axis("height by range (m)"))], 380)
    return Figure(title, caption, data, plan, wide=False)


def usefulness_figure(evaluation: Evaluation) -> Figure:
    title = "Does the barometer help while the range works? (the paper's test)"
    figure, mapping = partial(Figure, title, wide=False, folded=True), evaluation.replayed.mapping
    target = mapping.target_variance_m2
    primary, secondary = mapping.primary_variance_m2, mapping.secondary_variance_m2
    if not (0 < target < math.inf and 0 < primary < math.inf and secondary >= 0):
        return figure("Too little was learned to place this vehicle.")
    x, y = np.clip([primary / target, secondary / target], 1e-9, 1e9)
    left, right = min(math.log10(x) - 0.5, -_MAP_DECADES), max(math.log10(x) + 0.5, 1.0)
    bottom, top = min(math.log10(y) - 0.5, -_MAP_DECADES), max(math.log10(y) + 0.5, 2.0)
    ratios = np.logspace(left, right, _BOUNDARY_POINTS)
    boundary = [min(secondary_threshold(1.0, ratio), 10 ** (top + 1)) for ratio in ratios]
    data = [
        trace("where it helps at all", ratios, boundary, _BOUNDARY_POINTS, **line("range"))
        | {"fill": "tozeroy", "fillcolor": "rgba(0,158,115,0.15)"},
        trace("this vehicle", [x], [y], 1, **dots("fault", 14, symbol="star")),
    ]
    gain = 1.0 - math.sqrt(fused_error(target, primary, secondary) / primary)
    answer = f"Yes: fusing them should cut the RMS error by {100 * gain:.0f} %."
    if gain < 0.01:
        answer = "Hardly: the two together are not even 1 % better than the primary cue alone."
    caption = (
        f"{answer} The green area is where de Croon's model finds any gain, however small. It "
        "leaves out gaps and faults of the range, which is where a barometer matters most."
    )
    decades = {"type": "log", "dtick": 1, "exponentformat": "power"}
    plan = layout(
        axis("primary noise / height variance (G/T)", range=[left, right], **decades),
        [(1.0, axis("secondary noise / height variance (F/T)", range=[bottom, top], **decades))],
        380,
    )
    return figure(caption, data, plan)
