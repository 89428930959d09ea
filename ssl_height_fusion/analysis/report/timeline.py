"""The report's plots of height over time."""

from functools import partial
from html import escape

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.evaluation import ACCEPTED, Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.scores import INTERVAL_SIGMAS, held_at
from ssl_height_fusion.analysis.heights import series, sightings
from ssl_height_fusion.analysis.report.figure import Figure, Trace, axis, dots, layout, line, trace
from ssl_height_fusion.core.records import Mode, Verdict

_MOST_DOTS = 4000  # more markers make a browser slow; a line doesn't
_MOST_MARKS = 1000  # about one to a pixel
_MOST_MODES = 20  # of the autopilot, each with a lane


def start_s(evaluation: Evaluation) -> float:
    """The time that the report counts from."""
    return float(evaluation.logged.flight.rows["time_s"].min())


def time_axis(evaluation: Evaluation) -> Trace:
    return axis("time since the log's start (s)", range=[0, evaluation.logged.flight.duration_s])


def flight_figure(evaluation: Evaluation, points: int) -> Figure:
    logged, flight, zero_s = evaluation.logged, evaluation.logged.flight, start_s(evaluation)
    readings_m = sightings(flight, logged.parameters)["height_m"]
    rows = evaluation.replayed.estimates.assign(reading_m=readings_m)
    times_s = rows["time_s"] - zero_s

    def track(name: str, table: pd.DataFrame, column: str = "height_m", **style: object) -> Trace:
        return trace(name, table["time_s"] - zero_s, table[column], points, **style)

    def shifted(table: pd.DataFrame) -> pd.DataFrame:
        gaps_m = table["height_m"] - np.interp(table["time_s"], rows["time_s"], rows["height_m"])
        return table.assign(height_m=table["height_m"] - gaps_m.median())

    used = rows[rows["range_verdict"].isin(ACCEPTED)]
    refused = rows[~rows["range_verdict"].isin((*ACCEPTED, ""))]
    margin_m = INTERVAL_SIGMAS * np.sqrt(rows["variance_m2"])
    band = {"legendgroup": "interval", "hoverinfo": "skip", **line("adaptive", 0)}
    used_style = dots("range") if len(used) <= _MOST_DOTS else line("range", 1)
    data = [
        trace("", times_s, rows["height_m"] - margin_m, points // 2, showlegend=False, **band),
        trace("95 % interval", times_s, rows["height_m"] + margin_m, points // 2, **band)
        | {"fill": "tonexty", "fillcolor": "rgba(0,96,176,0.18)"},
        track("barometer", shifted(logged.barometer), opacity=0.6, **line("barometer", 0.8)),
        track("range", used, "reading_m", **used_style),
        track("estimate", rows, **line("adaptive", 1.6)),
        track("altitude", rows, "altitude_m", visible="legendonly", **line("muted")),
        track(
            "vertical speed", rows, "speed_mps", yaxis="y2", showlegend=False, **line("adaptive", 1)
        ),
    ]
    shown_m = [rows["height_m"].min(), rows["height_m"].max()]
    if logged.is_truth:
        truth = logged.track.assign(height_m=logged.track["height_m"] + logged.mounting_offset_m)
        data.append(track("truth + offset", truth, **line("reference", 1, dash="dot")))
        shown_m += truth["height_m"].quantile([0.001, 0.999]).tolist()
    peers = {
        "height": series(flight.rows, "peer_height_m"),
        "altitude": shifted(series(flight.rows, "peer_altitude_m")),
    }
    for (what, peer), dash in zip(peers.items(), ("solid", "dash"), strict=True):
        if len(peer):
            data.append(track(f"autopilot's {what}", peer, **line("autopilot", dash=dash)))
    pad_m = 0.2 * np.ptp(shown_m) + 0.3
    low_m, high_m = float(min(shown_m) - pad_m), float(max(shown_m) + pad_m)
    data += _rejected(refused["time_s"] - zero_s, refused["reading_m"], low_m, high_m)
    panels = [(360.0, axis("height (m)", range=[low_m, high_m])), (80.0, axis("speed (m/s)"))]
    if len(tilts := series(flight.rows, "tilt_rad", "tilt")):
        tilts["tilt"] = np.degrees(tilts["tilt"])
        data.append(track("tilt", tilts, "tilt", yaxis="y3", showlegend=False, **line("muted")))
        panels.append((60.0, axis("tilt (°)", rangemode="tozero")))
    marked, lane_axis = lanes(evaluation), f"y{len(panels) + 1}"
    for place, (name, (when, colour)) in enumerate(marked.items()):
        at_s = _spread(times_s[when].to_numpy(), times_s.max() / min(_MOST_MARKS, points // 4))
        marks = dots(colour, 7, symbol="line-ns", **line(colour, 2))
        places = np.full(len(at_s), place)
        data.append(trace(name, at_s, places, points, yaxis=lane_axis, showlegend=False, **marks))
    ticks = {"tickvals": list(range(len(marked))), "ticktext": list(marked), "fixedrange": True}
    panels.append((18.0 * len(marked) + 6, ticks | {"range": [len(marked) - 0.4, -0.6]}))
    caption = (
        "The log as it is, with modes, rejected readings and events below. The barometer and the "
        "autopilot's altitude are shifted to meet the estimate. Drag to zoom, double-click to see "
        "all, click the legend to hide."
    )
    height = 130 + int(sum(weight for weight, _ in panels))
    return Figure("The flight", caption, data, layout(time_axis(evaluation), panels, height))


def _rejected(times_s: pd.Series, heights_m: pd.Series, low_m: float, high_m: float) -> list[Trace]:
    """Crosses, and arrowheads at the edge for those that lie off the axis."""
    inset_m = 0.015 * (high_m - low_m)
    edged_m = heights_m.clip(low_m + inset_m, high_m - inset_m).where(np.isfinite(heights_m))
    kinds = {
        "rejected range": (edged_m == heights_m, "x-thin"),
        "rejected, above the plot": (edged_m < heights_m, "triangle-up"),
        "rejected, below the plot": (edged_m > heights_m, "triangle-down"),
    }
    style = partial(dots, "fault", 6, **line("fault", 1))
    return [
        trace(name, times_s[it], edged_m[it], _MOST_MARKS, **style(symbol=symbol))
        for name, (it, symbol) in kinds.items()
        if it.any()
    ]


def lanes(evaluation: Evaluation) -> dict[str, tuple[pd.Series, str]]:
    """For each kind of mode, rejection and event that occurs: when, and its colour."""
    rows, log = evaluation.replayed.estimates, evaluation.logged.flight.rows
    states = log.reindex(columns=["armed", "landed", "flight_mode"]).ffill().loc[rows.index]
    flown = states["flight_mode"]
    lanes = {name: (states[name] == 1, "autopilot") for name in ("armed", "landed")}
    for name in filter(None, flown.dropna().unique()[:_MOST_MODES]):
        # Plotly would take a log's text for markup.
        lanes[f"flown in {escape(str(name)[:20])}"] = flown == name, "autopilot"
    lanes |= {f"mode: {it.value}": (rows["mode"] == it.value, "muted") for it in Mode}
    for sensor in ("range", "pressure"):
        for reason in (each.value for each in Verdict if each.value not in ACCEPTED):
            lanes[f"{sensor}: {reason}"] = rows[f"{sensor}_verdict"] == reason, "fault"
    lanes |= {
        "terrain step": (rows["terrain_steps"].diff() > 0, "other"),
        "new origin": (rows["resets"].diff() > 0, "other"),
        "sensors disagree": (rows["sensors_disagree"], "other"),
        "status invalid": (~rows["valid"], "fault"),
    }
    return {name: lane for name, lane in lanes.items() if lane[0].any()}


def _spread(times_s: np.ndarray, step_s: float) -> np.ndarray:
    """The first of these times in each step."""
    return np.asarray(times_s[np.unique(times_s // max(step_s, 1e-6), return_index=True)[1]])


def comparison_figure(evaluation: Evaluation, points: int) -> Figure:
    reference, subject = evaluation.reference, evaluation.logged.parameters.method
    title = "Error against the truth" if reference.is_truth else "Error while the range is hidden"
    if subject not in evaluation.scores:
        return Figure(title, "This log has nothing to compare the methods on.")
    times_s = reference.times_s - start_s(evaluation)
    steps_s = np.diff(times_s, prepend=times_s[0])
    breaks = np.flatnonzero(steps_s > max(1.0, 3 * np.median(steps_s)))

    def broken(name: str, values_m: np.ndarray, **style: object) -> Trace:
        # Thinning would close the gaps between hidden stretches, so they are put in after it.
        kept = np.arange(0, len(times_s), 1 + len(times_s) // points)
        at = np.unique(np.searchsorted(kept, breaks))
        xs, ys = (np.insert(each[kept], at, np.nan) for each in (times_s, values_m))
        return trace(name, xs, ys, len(xs), **style)

    data, reach_m = [], 0.0
    for name, score in evaluation.scores.items():
        held = held_at(evaluation.tracks[name], reference.times_s)
        errors_m = held["height_m"].to_numpy() - reference.heights_m - score.offset_m
        style = line(name, 1.8 if name == subject else 1)
        shown = name in (subject, "autopilot", "ekf") or not METHODS[name].onboard
        data.append(broken(METHODS[name].label, errors_m, visible=shown or "legendonly", **style))
        if name == subject:
            margin_m = INTERVAL_SIGMAS * np.sqrt(held["variance_m2"].to_numpy())
            bound = {"legendgroup": "interval", **line("muted", 1, dash="dot")}
            data.append(broken("its 95 % interval", margin_m, **bound))
            data.append(broken("its 95 % interval", -margin_m, showlegend=False, **bound))
            reach_m = max(np.nanpercentile(abs(errors_m), 99.5), np.nanpercentile(margin_m, 90))
    panels = [(1.0, axis("estimate - reference (m)", range=[-1.3 * reach_m, 1.3 * reach_m]))]
    caption = "Each method after its offset. Click the legend to show the others."
    return Figure(title, caption, data, layout(time_axis(evaluation), panels, 340))
