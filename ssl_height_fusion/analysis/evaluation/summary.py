"""Evaluations as plain data, for JSON, and as rows of text, for the terminal and the report."""

import math
import shlex
from collections.abc import Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np
import yaml

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.scores import Score
from ssl_height_fusion.analysis.evaluation.verdict import judge, percent, rejections
from ssl_height_fusion.analysis.replay import honoured
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.flight import Flight

Summary = dict[str, Any]
_COLUMNS = {
    "seconds": ("scored s", "{:.0f}"),
    "mean_m": ("mean m", "{:.3f}"),
    "rms_m": ("RMS m", "{:.3f}"),
    "p95_m": ("p95 m", "{:.3f}"),
    "max_m": ("max m", "{:.2f}"),
    "coverage": ("coverage", "{:.0%}"),
    "blunders": ("blunders", "{:.1%}"),
    "invalid": ("invalid", "{:.0%}"),
    "lag_s": ("lag s", "{:.2f}"),
    "speed_rms_mps": ("speed m/s", "{:.2f}"),
    "offset_m": ("offset m", "{:+.2f}"),
}
_OF_METHODS = [key for key in _COLUMNS if key not in ("seconds", "blunders", "invalid")]
_OF_PARTS = ["seconds", "mean_m", "max_m", "coverage", "blunders"]
_SMALLEST_ERROR_M = 0.001  # keeps a ratio finite
_REFERENCE_ERROR_M = 0.02  # the benchmark adds it to both sides of a ratio
_PRESETS = {"distance_sensor": "mavros_px4", "RFND": "mavros_ardupilot"}  # by the range's source
_MAVROS_GNSS = "mavros/global_position/raw/fix"  # the receiver's own, which our output can't reach
_INPUTS = {name: f"{name}_m" for name in (*RANGE_NAMES, "outside_altitude")}
_INPUTS |= {"pressure": "pressure_pa", "imu": "accel_z_mps2", "landed": "landed"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def summarise(evaluation: Evaluation) -> Summary:
    logged, (estimates, _, learning, _) = evaluation.logged, evaluation.replayed
    flight, times_s = logged.flight, logged.flight.rows["time_s"]
    return {
        "simulated": flight.simulated,
        "duration_s": float(times_s.max() - times_s.min()),
        "sources": dict(flight.sources),
        "warnings": list(flight.warnings + logged.warnings),
        "method": logged.parameters.method,
        "parameters": logged.parameters.changed(),
        "reference": "truth" if logged.is_truth else "hidden range",
        "mounting_offset_m": logged.mounting_offset_m if logged.is_truth else None,
        "verdict": judge(evaluation)._asdict(),
        "scores": _plain(evaluation.scores),
        "phases": _plain(evaluation.phases),
        "stress": {case: _plain(scores) for case, scores in evaluation.stress.items()},
        "invalid": 1.0 - float(estimates["valid"].mean()),
        "rejected": {sensor: rejections(evaluation, sensor) for sensor in ("range", "pressure")},
        "terrain_steps": int(estimates["terrain_steps"].diff().clip(lower=0).sum()),
        "learned": {
            name: np.asarray(value).item() if value is not None and math.isfinite(value) else None
            for name, value in learning._asdict().items()
        },
        "findings": [finding._asdict() for finding in evaluation.findings],
        "parameter_file": _parameter_file(evaluation),
        "launch": _launch_line(flight),
    }


def _plain(scores: Mapping[str, Score]) -> dict[str, Summary]:
    return {name: score._asdict() for name, score in scores.items()}


def _parameter_file(evaluation: Evaluation) -> str:
    parameters = evaluation.logged.parameters
    values = {"method": parameters.method, **parameters.changed()}
    for finding in evaluation.findings:
        values |= finding.settings or {}
    section = {"ros__parameters": honoured(values, parameters.method)}
    return str(yaml.safe_dump({"/**": section}, sort_keys=False))


def _launch_line(flight: Flight) -> str:
    """It connects every input that the evaluation used."""
    preset = _PRESETS.get(flight.sources.get("range", "").partition(".")[0])
    words = [f"preset:={preset}"] if preset else []
    for quantity, column in _INPUTS.items():
        source = flight.sources.get(quantity, "")
        name = "gnss" if quantity == "outside_altitude" else quantity
        name = "visual_odometry" if name == "gnss" and "odom" in source else name
        name = "extended_state" if source.endswith("extended_state") else name
        wired = preset and quantity in ("range", "pressure", "imu", "landed")
        if flight.rows.filter([column]).count().any() and not wired:
            usual = _MAVROS_GNSS if preset and name == "gnss" else f"/your/{name}"
            words.append(f"{name}:={source if source.startswith('/') else usual}")
    return (
        f"ros2 launch ssl_height_fusion fusion.launch.py {shlex.join(words)} params:=vehicle.yaml"
    )


def overall(summaries: Sequence[Summary]) -> Summary:
    """Each method's error as a ratio to the configured one's (geometric mean), and its coverage."""
    methods = {}
    judged = [each for each in summaries if each.get("method") in each.get("scores", ())]
    for name in METHODS:
        pairs = [
            (it["scores"][name], it["scores"][it["method"]])
            for it in judged
            if name in it["scores"]
        ]
        if pairs:
            coverages = [its["coverage"] for its, _ in pairs if its["coverage"] is not None]
            methods[name] = {
                "logs": len(pairs),
                "error_ratio": _ratio(pairs, _SMALLEST_ERROR_M),
                "coverage": fmean(coverages) if coverages else None,
            }
    failed = sum("error" in each for each in summaries)
    return {"evaluated": len(summaries) - failed, "failed": failed, "methods": methods}


def log_tables(summary: Summary) -> list[Table]:
    """One log's methods, its phases and its stress cases, where it has them."""
    methods = {METHODS[name].label: it for name, it in summary["scores"].items()}
    truth = summary["reference"] == "truth"
    task = "Against the truth" if truth else "While the range is hidden"
    judge = "against the truth" if truth else "against the range that it was given"
    invalid = f"The status was invalid for {percent(summary['invalid'])} of the whole log."
    tables = [
        _table("method", methods, _OF_METHODS, f"{task}, after taking off the offset."),
        _table(
            "phase",
            summary["phases"],
            [*_OF_PARTS, "invalid"],
            f"The log as it is, {judge}. {invalid}",
        ),
        _stress_table(summary["stress"], summary["method"]),
    ]
    return [table for table in tables if table.rows]


def _table(what: str, scores: Mapping[str, Summary], keys: list[str], note: str = "") -> Table:
    """Without the columns that no row has."""
    keys = [key for key in keys if any(it.get(key) is not None for it in scores.values())]
    rows = [[name, *(_cell(key, it.get(key)) for key in keys)] for name, it in scores.items()]
    return Table([what, *(_COLUMNS[key][0] for key in keys)], rows, note)


def _stress_table(stress: Mapping[str, Summary], method: str) -> Table:
    stress = {case: scores for case, scores in stress.items() if method in scores}
    table, ratios = _table("case", {case: it[method] for case, it in stress.items()}, _OF_PARTS), []
    for name in ("ekf", "autopilot"):
        if pairs := [(it[method], it[name]) for it in stress.values() if name in it]:
            ratios.append(f"{_ratio(pairs, _REFERENCE_ERROR_M):.2f} to the {METHODS[name].label}")
            table.header.append(f"{METHODS[name].label.removeprefix('plain ')} m")
            for row, scores in zip(table.rows, stress.values(), strict=True):
                row.append(_cell("mean_m", scores.get(name, {}).get("mean_m")))
    return table._replace(
        note=f"Error ratio, with every case counting the same: {' and '.join(ratios)}."
    )


def overview_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Several logs, a row each, and each method over all of them."""
    logs, folder = [], commonpath([Path(each["log"]).absolute().parent for each in summaries])
    for each in summaries:
        name = str(Path(each["log"]).absolute().relative_to(folder))
        ours, peer = (
            each.get("scores", {}).get(it, {}) for it in (each.get("method"), "autopilot")
        )
        figures = [_cell(key, ours.get(key)) for key in _OF_PARTS[:4]]
        grade = each["verdict"]["grade"] if "verdict" in each else "failed"
        name += " (simulated)" * each.get("simulated", False)
        logs.append([name, *figures, _cell("mean_m", peer.get("mean_m")), grade])
    methods = [
        [
            METHODS[name].label,
            str(it["logs"]),
            f"{it['error_ratio']:.2f}",
            _cell("coverage", it["coverage"]),
        ]
        for name, it in overall(summaries)["methods"].items()
    ]
    note = "Error ratio: geometric mean over logs, to the configured method. Lower is better."
    return [
        Table(
            ["log", *(_COLUMNS[key][0] for key in _OF_PARTS[:4]), "autopilot m", "verdict"], logs
        ),
        Table(["method", "logs", "error ratio", "coverage"], methods, note),
    ]


def _ratio(pairs: list[tuple[Summary, Summary]], floor_m: float) -> float:
    return geometric_mean((a["mean_m"] + floor_m) / (b["mean_m"] + floor_m) for a, b in pairs)


def _cell(key: str, value: float | None) -> str:
    return "-" if value is None else _COLUMNS[key][1].format(value)
