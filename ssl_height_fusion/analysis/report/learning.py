"""The report's plots of what the estimator learned."""

import math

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
from ssl_height_fusion.core.paper.theory import fused_error, fusion_pays, secondary_threshold

_MAP_DECADES = 3.0
_BOUNDARY_POINTS = 200


def history_figure(evaluation: Evaluation, points: int) -> Figure:
    history = evaluation.history
    times_s = history["time_s"] - start_s(evaluation)
    curves = [
        ("range noise", "range_noise_m", "y", line(COLOURS["range"], 1.6)),
        ("barometer noise", "pressure_noise_m", "y", line(COLOURS["barometer"], 1.6)),
        ("height per pressure altitude", "pressure_scale", "y2", line(COLOURS["adaptive"], 1.6)),
        ("usable ceiling of the range", "ceiling_m", "y4", line(COLOURS["fault"], 1.6)),
        ("inferred surface", "surface", "y3", line(COLOURS["reference"], 1.6, shape="hv")),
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
    title, mapping = "The learned mapping", evaluation.mapping
    if not mapping.heights_m:
        return Figure(title, "No pairs of range and pressure were buffered.", wide=False)
    stride = 1 + len(mapping.heights_m) // points
    pairs = mapping.pressure_altitudes_m[::stride], mapping.heights_m[::stride]
    curve = mapping.curve_pressure_altitudes_m, mapping.curve_heights_m
    data = [
        trace("buffered pairs", *pairs, points, opacity=0.45, **dots(COLOURS["range"])),
        trace("learned", *curve, points, **line(COLOURS["adaptive"], 2)),
    ]
    caption = "From pressure to height, over the pairs in the buffer at the end of the log."
    plan = layout(axis("pressure altitude (m)"), [(1.0, axis("height by range (m)"))], 380)
    return Figure(title, caption, data, plan, wide=False)


def usefulness_figure(evaluation: Evaluation) -> Figure:
    title, mapping = "Is fusion useful?", evaluation.mapping
    target = mapping.target_variance_m2
    primary, secondary = mapping.primary_variance_m2, mapping.secondary_variance_m2
    if not (0 < target < math.inf and 0 < primary < math.inf and secondary >= 0):
        return Figure(title, "Too little was learned to place this vehicle.", wide=False)
    x, y = np.clip([primary / target, secondary / target], 1e-9, 1e9)
    left, right = min(math.log10(x) - 0.5, -_MAP_DECADES), max(math.log10(x) + 0.5, 1.0)
    bottom, top = min(math.log10(y) - 0.5, -_MAP_DECADES), max(math.log10(y) + 0.5, 2.0)
    ratios = np.logspace(left, right, _BOUNDARY_POINTS)
    boundary = [min(secondary_threshold(1.0, ratio), 10 ** (top + 1)) for ratio in ratios]
    data = [
        trace("fusion pays", ratios, boundary, _BOUNDARY_POINTS, **line(COLOURS["range"]))
        | {"fill": "tozeroy", "fillcolor": "rgba(0,158,115,0.15)"},
        trace("this vehicle", [x], [y], 1, **dots(COLOURS["fault"], 14, symbol="star")),
    ]
    if fusion_pays(target, primary, secondary):
        gain = 1.0 - math.sqrt(fused_error(target, primary, secondary) / primary)
        amount = f"{100 * gain:.0f} %" if gain >= 0.01 else "less than 1 %"
        finding = f"fusing the two cues should cut the primary's RMS error by {amount}"
    else:
        finding = "the secondary cue is too noisy to improve on a working primary"
    caption = (
        f"By de Croon's model {finding}. The model says nothing of outages, where the barometer "
        "is all there is."
    )
    decades = {"type": "log", "dtick": 1, "exponentformat": "power"}
    plan = layout(
        axis("primary noise / height variance (G/T)", range=[left, right], **decades),
        [(1.0, axis("secondary noise / height variance (F/T)", range=[bottom, top], **decades))],
        380,
    )
    return Figure(title, caption, data, plan, wide=False)
