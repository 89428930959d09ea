"""Summaries as rows of text, for the terminal and the report."""

from collections.abc import Collection, Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.summary import Summary, overall, ratio
from ssl_height_fusion.analysis.evaluation.verdict import percent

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
    "ekf_m": ("EKF m", "{:.3f}"),
    "autopilot_m": ("autopilot m", "{:.3f}"),
    "logs": ("logs", "{}"),
    "error_ratio": ("error ratio", "{:.2f}"),
    "grade": ("verdict", "{}"),
}
_OF_METHODS = "mean_m rms_m p95_m max_m coverage lag_s speed_rms_mps offset_m"
_OF_PARTS = "seconds mean_m max_m coverage blunders invalid ekf_m autopilot_m grade"
_REFERENCE_ERROR_M = 0.02  # the benchmark adds it to both sides of a ratio


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def log_tables(summary: Summary) -> list[Table]:
    """One log's methods, its phases and its stress cases, where it has them."""
    methods = {METHODS[name].label: it for name, it in summary["scores"].items()}
    truth = summary["reference"] == "truth"
    task = "Against the truth" if truth else "While the range is hidden"
    judge = f"The log as it is, against the {'truth' if truth else 'range that it was given'}."
    invalid = f"The status was invalid for {percent(summary['invalid'])} of the whole log."
    tables = [
        _table("method", methods.items(), _OF_METHODS, f"{task}, after taking off the offset."),
        _table("phase", summary["phases"].items(), _OF_PARTS, f"{judge} {invalid}"),
        _stress_table(summary["stress"], summary["method"]),
    ]
    return [table for table in tables if table.rows]


def _table(what: str, scores: Collection[tuple[str, Summary]], names: str, note: str = "") -> Table:
    """Without the columns that no row has."""
    keys = [key for key in names.split() if any(it.get(key) is not None for _, it in scores)]
    rows = [[name, *(_cell(key, it.get(key)) for key in keys)] for name, it in scores]
    return Table([what, *(_COLUMNS[key][0] for key in keys)], rows, note)


def _stress_table(stress: Mapping[str, Summary], method: str) -> Table:
    stress = {case: scores for case, scores in stress.items() if method in scores}
    rows, ratios = {case: it[method] | {"invalid": None} for case, it in stress.items()}, []
    for name in ("ekf", "autopilot"):
        shared = {case: (it[method], it[name]) for case, it in stress.items() if name in it}
        for case, (_, its) in shared.items():
            rows[case][f"{name}_m"] = its["mean_m"]
        if pairs := list(shared.values()):
            ratios.append(f"{ratio(pairs, _REFERENCE_ERROR_M):.2f} to the {METHODS[name].label}")
    note = f"Error ratio, with every case counting the same: {' and '.join(ratios)}."
    return _table("case", rows.items(), _OF_PARTS, note)


def overview_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Several logs, a row each, and each method over all of them."""
    logs, folder = [], commonpath([Path(each["log"]).absolute().parent for each in summaries])
    for each in summaries:
        name = str(Path(each["log"]).absolute().relative_to(folder))
        verdict = each.get("verdict", {"grade": "failed", "figures": {}})
        name += " (simulated)" * each.get("simulated", False)
        logs.append((name, verdict | verdict["figures"]))
    methods = [(METHODS[name].label, it) for name, it in overall(summaries)["methods"].items()]
    note = "Error ratio: geometric mean over logs, to the configured method. Lower is better."
    return [
        _table("log", logs, _OF_PARTS),
        _table("method", methods, "logs error_ratio coverage", note),
    ]


def _cell(key: str, value: float | None) -> str:
    return "-" if value is None else _COLUMNS[key][1].format(value)
