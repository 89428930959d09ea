"""PX4 ULog files."""

import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from pyulog import ULog

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs import autopilot
from ssl_height_fusion.logs.autopilot import DOWNWARD, FIX_3D, AutopilotLog, Instances, values
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import stream

_TOPICS = {
    "ranges": "distance_sensor",
    "air": "vehicle_air_data",
    "barometers": "sensor_baro",
    "attitude": "vehicle_attitude",
    "forces": "sensor_combined",
    "position": "vehicle_local_position",
    "mocap": "vehicle_mocap_odometry",
    "simulator": "vehicle_local_position_groundtruth",
    "gnss": "vehicle_gps_position",
    "vision": "vehicle_visual_odometry",
    "landed": "vehicle_land_detected",
    "status": "vehicle_status",
}
# By nav_state, for the numbers that have kept their meaning over PX4's versions.
_MODES = {0: "Manual", 1: "Altitude", 2: "Position", 3: "Mission", 4: "Hold", 5: "Return"}
_MODES |= {10: "Acro", 14: "Offboard", 15: "Stabilized", 17: "Takeoff", 18: "Land", 21: "Orbit"}
_MOUNTING = ("EKF2_RNG_POS_X", "EKF2_RNG_POS_Y", "EKF2_RNG_POS_Z", "EKF2_RNG_PITCH")
_ARMED, _HEIGHT_FROM_RANGE = 2, 2  # in arming_state, and in EKF2_HGT_MODE
_FILE_HEADER_BYTES = 16
_ABOVE_ANY_HPA = 2000.0


def read(name: str, data: bytes, options: ReadOptions) -> Flight:
    try:
        with redirect_stdout(io.StringIO()):  # pyulog prints about damage
            ulog = ULog(io.BytesIO(data), list(_TOPICS.values()))
    except Exception:  # and has no one error for a bad file
        raise HeightFusionError("not a ULog, or damaged at its start: use another copy") from None
    topics = {short: _instances(ulog, topic) for short, topic in _TOPICS.items()}
    settings = ulog.initial_parameters
    log = AutopilotLog(name, options, _ends_with_a_message(data) and not ulog.file_corruption)
    ranges = {each: _ranges(table) for each, table in topics["ranges"].items()}
    mounting = [settings.get(each, 0.0) for each in _MOUNTING]
    log.take_ranges(ranges, "downward distance_sensor", lambda _: mounting)
    pressures = {
        **values(topics["air"], "baro_pressure_pa"),
        **values(topics["barometers"], "pressure"),
    }
    for table in pressures.values():
        table["value"] *= 100.0 if table["value"].median() < _ABOVE_ANY_HPA else 1.0
    log.take("pressure", pressures, needs="vehicle_air_data or sensor_baro")
    log.take("imu", _imus(topics["attitude"], topics["forces"]))
    log.take("truth", values(topics["mocap"] | topics["simulator"], "-z"))
    log.take("peer_height", values(topics["position"], "dist_bottom", "dist_bottom_valid > 0"))
    aided = settings.get("EKF2_RNG_CTRL", settings.get("EKF2_RNG_AID", 1))
    if not aided and settings.get("EKF2_HGT_MODE") != _HEIGHT_FROM_RANGE:
        log.take("peer_altitude", values(topics["position"], "-z", "z_valid > 0"))
    outside = [
        values(topics["gnss"], "alt / 1000", f"fix_type >= {FIX_3D}"),
        values(topics["gnss"], "altitude_msl_m", f"fix_type >= {FIX_3D}"),
        values(topics["vision"], "-z"),
    ]
    log.take("outside_altitude", {each: it for part in outside for each, it in part.items()})
    log.take("landed", values(topics["landed"], "landed"))
    log.take("armed", values(topics["status"], f"arming_state == {_ARMED}"))
    log.take("flight_mode", autopilot.named(values(topics["status"], "nav_state"), _MODES))
    if dropped := sum(int(it["dropped"].sum()) for it in log.streams.values() if "dropped" in it):
        log.warnings.append(
            f"{dropped} ranges that PX4 marked with signal quality 0 are dropped here; "
            "MAVROS would pass them on to the live node"
        )
    if ulog.dropouts:
        lost_s = sum(each.duration for each in ulog.dropouts) / 1000
        log.warnings.append(f"PX4's logger lost {lost_s:.1f} s in {len(ulog.dropouts)} dropouts")
    return log.flight(simulated=bool(topics["simulator"]))


def _instances(ulog: ULog, topic: str) -> dict[str, pd.DataFrame]:
    found = {}
    for each in (each for each in ulog.data_list if each.name == topic):
        table = pd.DataFrame(each.data).astype(float).rename(columns={"position[2]": "z"})
        table = table.assign(time_s=table["timestamp"] / 1e6)[table["timestamp"] > 0]
        found[f"{topic}.{each.multi_id}"] = table.sort_values("time_s", kind="stable")
    return found


def _ranges(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["orientation"] == DOWNWARD] if "orientation" in table else table
    range_m, low_m, high_m = (table[f"{each}_distance"] for each in ("current", "min", "max"))
    # Outside its limits a reading still says which way it went.
    dropped = range_m.between(low_m, high_m) & (table.get("signal_quality", -1) == 0)
    range_m = range_m.mask(dropped, 0.0)
    return stream(
        table["time_s"], range_m=range_m, range_min_m=low_m, range_max_m=high_m, dropped=dropped
    )


def _imus(attitudes: Instances, sensors: Instances) -> Instances:
    axes = [f"accelerometer_m_s2[{axis}]" for axis in range(3)]
    forces = next(iter(sensors.values()), pd.DataFrame())
    forces = forces.reindex(columns=["time_s", *axes]).to_numpy(float)
    imus = {}
    for name, table in attitudes.items():
        time_s, w, x, y, z = table[["time_s", "q[0]", "q[1]", "q[2]", "q[3]"]].to_numpy().T
        down = np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], axis=1)
        imus[name] = autopilot.imu_stream(time_s, down, forces[:, 0], forces[:, 1:])
    return imus


def _ends_with_a_message(data: bytes) -> bool:
    at, last_header = _FILE_HEADER_BYTES, len(data) - 3
    while at <= last_header and data[at + 2]:
        at += 3 + data[at] + (data[at + 1] << 8)
    return at == len(data)
