"""Evaluations as plain data, for JSON, and as rows of text, for the terminal and the report."""

import math
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.verdict import judge

Summary = dict[str, Any]
_COLUMNS = {
    "mean_m": ("mean m", "{:.3f}"),
    "rms_m": ("RMS m", "{:.3f}"),
    "p95_m": ("p95 m", "{:.3f}"),
    "coverage": ("coverage", "{:.0%}"),
    "lag_s": ("lag s", "{:.2f}"),
    "speed_rms_mps": ("speed m/s", "{:.2f}"),
    "offset_m": ("offset m", "{:+.2f}"),
}
_SMALLEST_ERROR_M = 0.001


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def summarise(evaluation: Evaluation) -> Summary:
    flight, reference, estimates = evaluation.flight, evaluation.reference, evaluation.estimates
    times_s = flight.rows["time_s"]
    return {
        "simulated": flight.simulated,
        "duration_s": float(times_s.max() - times_s.min()),
        "sources": dict(flight.sources),
        "warnings": list(evaluation.warnings),
        "method": evaluation.parameters.method,
        "parameters": evaluation.parameters.changed(),
        "reference": "truth" if reference.is_truth else "hidden range",
        "mounting_offset_m": reference.mounting_offset_m if reference.is_truth else None,
        "verdict": judge(evaluation)._asdict(),
        "scores": {name: score._asdict() for name, score in evaluation.scores.items()},
        "rejected": {sensor: evaluation.rejections(sensor) for sensor in ("range", "pressure")},
        "terrain_steps": int(estimates["terrain_steps"].diff().clip(lower=0).sum()),
        "learned": {
            name: np.asarray(value).item() if value is not None and math.isfinite(value) else None
            for name, value in evaluation.learning._asdict().items()
        },
    }


def overall(summaries: Sequence[Summary]) -> Summary:
    """Each method's error as a ratio to the configured one's (geometric mean), and its coverage."""
    methods = {}
    judged = [each for each in summaries if each.get("method") in each.get("scores", ())]
    for name, method in METHODS.items():
        pairs = [
            (each["scores"][name], each["scores"][each["method"]])
            for each in judged
            if name in each["scores"]
            and (each["reference"] == "truth" or not method.sees_hidden_range)
        ]
        if pairs:
            coverages = [its["coverage"] for its, _ in pairs if its["coverage"] is not None]
            methods[name] = {
                "logs": len(pairs),
                "error_ratio": geometric_mean(
                    _error_m(its) / _error_m(ours) for its, ours in pairs
                ),
                "coverage": fmean(coverages) if coverages else None,
            }
    failed = sum("error" in each for each in summaries)
    return {"evaluated": len(summaries) - failed, "failed": failed, "methods": methods}


def score_table(summary: Summary) -> Table:
    """One log's methods, without the columns that none of them has."""
    scores = summary["scores"]
    shown = [key for key in _COLUMNS if any(each[key] is not None for each in scores.values())]
    unfair = [n for n in scores if METHODS[n].sees_hidden_range and summary["reference"] != "truth"]
    rows = [
        [METHODS[name].label + "*" * (name in unfair), *(_cell(key, each[key]) for key in shown)]
        for name, each in scores.items()
    ]
    note = "Errors are after taking off the offset." + " * Had the hidden range." * bool(unfair)
    return Table(["method", *(_COLUMNS[key][0] for key in shown)], rows, note)


def logs_table(summaries: Sequence[Summary]) -> Table:
    rows = []
    folder = commonpath([Path(each["log"]).absolute().parent for each in summaries])
    for each in summaries:
        ours = each.get("scores", {}).get(each.get("method"), {})
        name = str(Path(each["log"]).absolute().relative_to(folder)) + " (simulated)" * each.get(
            "simulated", False
        )
        grade = each["verdict"]["grade"] if "verdict" in each else "failed"
        figures = (_cell(key, ours.get(key)) for key in ("mean_m", "coverage"))
        rows.append([name, each.get("reference", "-"), *figures, grade])
    return Table(["log", "reference", "mean m", "coverage", "verdict"], rows)


def overall_table(summaries: Sequence[Summary]) -> Table:
    rows = [
        [
            METHODS[name].label,
            str(it["logs"]),
            f"{it['error_ratio']:.2f}",
            _cell("coverage", it["coverage"]),
        ]
        for name, it in overall(summaries)["methods"].items()
    ]
    note = "Error ratio: geometric mean over logs, to the configured method. Lower is better."
    return Table(["method", "logs", "error ratio", "coverage"], rows, note)


def _error_m(score: Summary) -> float:
    return float(max(score["mean_m"], _SMALLEST_ERROR_M))


def _cell(key: str, value: float | None) -> str:
    return "-" if value is None else _COLUMNS[key][1].format(value)
