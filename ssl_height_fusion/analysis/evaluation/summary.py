"""Evaluations as plain data, for JSON."""

import math
import shlex
from collections.abc import Mapping, Sequence
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import yaml

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.scores import Score
from ssl_height_fusion.analysis.evaluation.verdict import judge, rejections
from ssl_height_fusion.analysis.replay import honoured
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.flight import Flight

Summary = dict[str, Any]
_SMALLEST_ERROR_M = 0.001  # keeps a ratio finite
_PRESETS = {"distance_sensor": "mavros_px4", "RFND": "mavros_ardupilot"}  # by the range's source
_MAVROS_GNSS = "mavros/global_position/raw/fix"  # the receiver's own, which our output can't reach
_INPUTS = {name: [f"{name}_m"] for name in (*RANGE_NAMES, "outside_altitude")}
_INPUTS |= {"pressure": ["pressure_pa"], "imu": ["accel_z_mps2", "tilt_rad"], "landed": ["landed"]}


def summarise(evaluation: Evaluation) -> Summary:
    logged, estimates = evaluation.logged, evaluation.replayed.estimates
    flight = logged.flight
    return {
        "simulated": flight.simulated,
        "duration_s": flight.duration_s,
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
            for name, value in evaluation.replayed.learning._asdict().items()
        },
        "findings": [finding._asdict() for finding in evaluation.findings],
        "parameter_file": _parameter_file(evaluation),
        "launch": _launch_line(flight),
    }


def _plain(scores: Mapping[str, Score]) -> dict[str, Summary]:
    return {name: score._asdict() for name, score in scores.items()}


def _parameter_file(evaluation: Evaluation) -> str:
    parameters, mounting = evaluation.logged.parameters, evaluation.logged.flight.mounting
    values = {"method": parameters.method, **mounting, **parameters.changed()}
    for finding in evaluation.findings:
        values |= finding.settings or {}
    section = {"ros__parameters": honoured(values, parameters.method)}
    return str(yaml.safe_dump({"/**": section}, sort_keys=False))


def _launch_line(flight: Flight) -> str:
    """It connects every input that the evaluation used."""
    preset = _PRESETS.get(flight.sources.get("range", "").partition(".")[0])
    words = [f"preset:={preset}"] if preset else []
    for quantity, columns in _INPUTS.items():
        source = flight.sources.get(quantity, "")
        name = _argument(quantity, flight.message_types.get(quantity, source))
        wired = preset and quantity in ("range", "pressure", "imu", "landed")
        if flight.rows.filter(columns).count().any() and not wired:
            usual = _MAVROS_GNSS if preset and name == "gnss" else f"/your/{name}"
            words.append(f"{name}:={source if source.startswith('/') else usual}")
    return (
        f"ros2 launch ssl_height_fusion fusion.launch.py {shlex.join(words)} params:=vehicle.yaml"
    )


def _argument(quantity: str, kind: str) -> str:
    """The launch argument that takes this type of ROS message, or this topic of a PX4 log."""
    if quantity == "outside_altitude":
        return "visual_odometry" if "odometry" in kind.lower() else "gnss"
    if kind.endswith("LaserScan"):
        return quantity.replace("range", "scan")
    return "extended_state" if kind.endswith("ExtendedState") else quantity


def overall(summaries: Sequence[Summary]) -> Summary:
    """Each method's error as a ratio to the configured one's (geometric mean), and its coverage."""
    methods = {}
    evaluated = [each for each in summaries if "error" not in each]
    judged = [(it["method"], it["scores"]) for it in evaluated if it["method"] in it["scores"]]
    for name in METHODS:
        if pairs := [(scores[name], scores[ours]) for ours, scores in judged if name in scores]:
            coverages = [its["coverage"] for its, _ in pairs if its["coverage"] is not None]
            methods[name] = {
                "logs": len(pairs),
                "error_ratio": ratio(pairs, _SMALLEST_ERROR_M),
                "coverage": fmean(coverages) if coverages else None,
            }
    failed = len(summaries) - len(evaluated)
    return {"evaluated": len(evaluated), "failed": failed, "methods": methods}


def ratio(pairs: list[tuple[Summary, Summary]], floor_m: float) -> float:
    return geometric_mean((a["mean_m"] + floor_m) / (b["mean_m"] + floor_m) for a, b in pairs)
