"""PX4 ULog files."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from pyulog import ULog

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.autopilot import DOWNWARD, AutopilotLog, busiest_first, imu_stream
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import Floats, stream

_SIMULATOR_TRUTH = "vehicle_local_position_groundtruth"
_TOPICS = (
    "distance_sensor",
    "vehicle_air_data",
    "sensor_baro",
    "vehicle_attitude",
    "sensor_combined",
    "vehicle_local_position",
    "vehicle_mocap_odometry",
    _SIMULATOR_TRUTH,
)
_FILE_HEADER_BYTES = 16
_ABOVE_ANY_HPA = 2000.0
Topics = dict[str, dict[str, pd.DataFrame]]


def read(path: Path, options: ReadOptions) -> Flight:
    data = path.read_bytes()
    try:
        with redirect_stdout(io.StringIO()):  # pyulog prints about damage
            ulog = ULog(io.BytesIO(data), list(_TOPICS))
    except Exception:  # and has no one error for a bad file
        raise HeightFusionError("not a ULog, or damaged at its start: use another copy") from None
    topics: Topics = {name: {} for name in _TOPICS}
    for each in ulog.data_list:
        table = pd.DataFrame(each.data).astype(float).query("timestamp > 0")
        table = table.assign(time_s=table["timestamp"] / 1e6).sort_values("time_s", kind="stable")
        topics[each.name][f"{each.name}.{each.multi_id}"] = table
    log = AutopilotLog(path.name, options, _ends_with_a_message(data) and not ulog.file_corruption)
    log.take("range", busiest_first(_ranges(topics)), needs="downward distance_sensor")
    log.take("pressure", _pressures(topics), needs="vehicle_air_data or sensor_baro")
    log.take("imu", _imus(topics))
    log.take("truth", _truths(topics))
    log.take("peer_height", _own_heights(topics))
    if ulog.dropouts:
        lost_s = sum(each.duration for each in ulog.dropouts) / 1000
        log.warnings.append(f"PX4's logger lost {lost_s:.1f} s in {len(ulog.dropouts)} dropouts")
    return log.flight(simulated=bool(topics[_SIMULATOR_TRUTH]))


def _ranges(topics: Topics) -> dict[str, pd.DataFrame]:
    ranges = {}
    for name, table in topics["distance_sensor"].items():
        table = table[table["orientation"] == DOWNWARD] if "orientation" in table else table
        range_m, low_m, high_m = (table[f"{each}_distance"] for each in ("current", "min", "max"))
        if "signal_quality" in table:
            # Outside its limits a reading still says which way it went.
            range_m = range_m.mask(
                (table["signal_quality"] == 0) & range_m.between(low_m, high_m), 0
            )
        ranges[name] = stream(
            table["time_s"], range_m=range_m, range_min_m=low_m, range_max_m=high_m
        )
    return ranges


def _pressures(topics: Topics) -> dict[str, pd.DataFrame]:
    pressures = {}
    for topic, field in (("vehicle_air_data", "baro_pressure_pa"), ("sensor_baro", "pressure")):
        for name, table in topics[topic].items():
            scale = 100.0 if table[field].median() < _ABOVE_ANY_HPA else 1.0
            pressures[name] = stream(table["time_s"], pressure_pa=table[field] * scale)
    return pressures


def _imus(topics: Topics) -> dict[str, pd.DataFrame]:
    axes = [f"accelerometer_m_s2[{axis}]" for axis in range(3)]
    forces = next(iter(topics["sensor_combined"].values()), pd.DataFrame())
    forces = forces.reindex(columns=["time_s", *axes]).to_numpy(float)
    return {
        name: imu_stream(
            table["time_s"].to_numpy(),
            _down(*(table[f"q[{part}]"].to_numpy() for part in range(4))),
            forces[:, 0],
            forces[:, 1:],
        )
        for name, table in topics["vehicle_attitude"].items()
    }


def _down(w: Floats, x: Floats, y: Floats, z: Floats) -> Floats:
    """The world's down vector in the body frame, from PX4's unit quaternions."""
    return np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=1)


def _truths(topics: Topics) -> dict[str, pd.DataFrame]:
    return {
        name: stream(table["time_s"], truth_m=-table.get("position[2]", table.get("z", np.nan)))
        for name, table in (topics["vehicle_mocap_odometry"] | topics[_SIMULATOR_TRUTH]).items()
    }


def _own_heights(topics: Topics) -> dict[str, pd.DataFrame]:
    return {
        name: stream(table["time_s"], peer_height_m=table["dist_bottom"])[
            table["dist_bottom_valid"] > 0
        ]
        for name, table in topics["vehicle_local_position"].items()
        if {"dist_bottom", "dist_bottom_valid"} <= set(table)
    }


def _ends_with_a_message(data: bytes) -> bool:
    at, last_header = _FILE_HEADER_BYTES, len(data) - 3
    while at <= last_header and data[at + 2]:
        at += 3 + data[at] + (data[at + 1] << 8)
    return at == len(data)
