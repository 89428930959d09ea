"""What ArduPilot's log messages mean."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from pymavlink.mavutil import mode_mapping_acm, mode_mapping_apm

from ssl_height_fusion.core.barometer import pressure_at
from ssl_height_fusion.logs import autopilot
from ssl_height_fusion.logs.autopilot import DOWNWARD, FIX_3D, AutopilotLog, Instances, values
from ssl_height_fusion.logs.dataflash import read_messages
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import latest, stream

# Each type that is read, and its field that numbers the instances.
_TYPES = {"RFND": "Instance", "BARO": "I", "IMU": "I", "GPS": "I"}
_TYPES |= dict.fromkeys(("XKF1", "NKF1", "XKF5", "NKF5"), "C")
_TYPES |= dict.fromkeys(("BAR2", "ATT", "CTUN", "EV", "ARM", "MODE", "MSG", "PARM"), "")
_TOO_LOW, _TOO_HIGH, _GOOD = 2, 3, 4  # RFND.Stat; with any other the sensor is off or silent
_ARMED, _DISARMED, _LANDED, _NOT_LANDED = 10, 11, 18, 28  # EV.Id
_ERROR_CODE_M = -1.0
Settings = Mapping[str, float]


def read(name: str, data: bytes, options: ReadOptions) -> Flight:
    tables, damaged = read_messages(data, _TYPES)
    of = partial(_instances, tables)
    stored = tables.get("PARM", pd.DataFrame(columns=["Name", "Value"]))
    settings = dict(zip(stored["Name"], stored["Value"], strict=True))
    log = AutopilotLog(name, options, not damaged)
    barometers = {**values(of("BARO", "BAR2"), "Press")}
    for source, table in {**values(of("CTUN"), "BarAlt"), **values(of("CTUN"), "BAlt")}.items():
        barometers[source] = table.assign(value=pressure_at(table["value"]))
    log.take("imu", _imus(of("ATT").get("ATT.0"), of("IMU")))
    ranges = _ranges(of("RFND"), settings)
    if not ranges or options.use.get("range") == "CTUN.0":
        ranges = _surface_altitudes(of("CTUN"), log)
    log.take_ranges(ranges, "downward range finder (RFND or CTUN.SAlt)", partial(_mount, settings))
    log.take("pressure", barometers, needs="barometer (BARO)")
    log.take("peer_height", values(of("XKF5", "NKF5"), "HAGL"))
    log.take("peer_altitude", _own_altitudes(of("XKF1", "NKF1"), settings, log))
    log.take("outside_altitude", values(of("GPS"), "Alt", f"Status >= {FIX_3D}"))
    # The land detector and the arming are logged only when they change.
    times_s = next(iter(barometers.values()), stream([]))["time_s"]
    landed = values(of("EV"), f"Id == {_LANDED}", f"Id in [{_LANDED}, {_NOT_LANDED}]")
    armed = values(of("EV"), f"Id == {_ARMED}", f"Id in [{_ARMED}, {_DISARMED}]")
    log.take("landed", _states(landed, times_s))
    log.take("armed", _states({**values(of("ARM"), "ArmState"), **armed}, times_s))
    plane = "MSG" in tables and tables["MSG"]["Message"].str.contains("ArduPlane").any()
    modes = mode_mapping_apm if plane else mode_mapping_acm
    log.take("flight_mode", autopilot.named(values(of("MODE"), "ModeNum"), modes))
    # A healthy log ends in the middle of a message too, but not in the middle of a flight.
    log.whole &= "landed" not in log.streams or bool(log.streams["landed"]["landed"].iloc[-1])
    return log.flight()


def _instances(tables: Mapping[str, pd.DataFrame], *names: str) -> dict[str, pd.DataFrame]:
    """The messages of these types by instance, with `time_s` since boot."""
    found: dict[str, pd.DataFrame] = {}
    for name in (each for each in names if each in tables):
        table = tables[name]
        # In old logs, the GPS message's TimeMS is the satellites' time, and T is ours.
        if clock := next((each for each in ("TimeUS", "T", "TimeMS") if each in table), None):
            table = table.assign(time_s=table[clock] / (1e6 if clock == "TimeUS" else 1e3))
            table = table.dropna(subset=["time_s"]).sort_values("time_s", kind="stable")
            groups = table.groupby(_TYPES[name]) if _TYPES[name] in table else [(0, table)]
            found |= {f"{name}.{instance:.0f}": messages for instance, messages in groups}
    return found


def _setting(settings: Settings, source: str, name: str) -> float:
    """A range finder's parameter, or NaN. Before version 4 the first one's had no number."""
    number = int(source.rpartition(".")[2]) + 1
    unnumbered = settings.get(f"RNGFND_{name}", np.nan) if number == 1 else np.nan
    return settings.get(f"RNGFND{number}_{name}", unnumbered)


def _mount(settings: Settings, source: str) -> list[float]:
    return [*np.nan_to_num([_setting(settings, source, f"POS_{axis}") for axis in "XYZ"]), 0.0]


def _ranges(instances: Instances, settings: Settings) -> Instances:
    if "Dist1" in (old := instances.get("RFND.0", pd.DataFrame())):  # two sensors to a message
        instances = {
            f"RFND.{n - 1}": old.rename(columns={f"{x}{n}": x for x in ("Dist", "Stat", "Orient")})
            for n in (1, 2)
            if f"Dist{n}" in old and old[f"Dist{n}"].any()
        }
    ranges = {}
    for name, table in instances.items():
        orientation = np.nan_to_num(_setting(settings, name, "ORIENT"), nan=DOWNWARD)
        table = table.assign(Stat=table.get("Stat", _GOOD), Orient=table.get("Orient", orientation))
        table = table[table["Orient"] == DOWNWARD]
        status, range_m = table["Stat"], table["Dist"]
        low_m, high_m = (
            np.fmin(_setting(settings, name, end), _setting(settings, name, f"{end}_CM") / 100)
            for end in ("MIN", "MAX")
        )
        # A zero is too low for the autopilot, but it may be a lost echo, so it stays a zero.
        too_low = (status == _TOO_LOW) & (range_m > 0)
        if np.isnan(low_m) and too_low.any():
            low_m = range_m[status == _GOOD].min()
        range_m = range_m.mask(too_low & ~(range_m < low_m), -np.inf)
        range_m = range_m.mask(status == _TOO_HIGH, np.inf)
        range_m = range_m.where(status.between(_TOO_LOW, _GOOD), _ERROR_CODE_M)
        ranges[name] = stream(
            table["time_s"], range_m=range_m, range_min_m=low_m, range_max_m=high_m
        )
    return {name: samples for name, samples in ranges.items() if len(samples)}


def _surface_altitudes(controller: Instances, log: AutopilotLog) -> Instances:
    """CTUN.SAlt is corrected for tilt already, so the tilt that we will take off is put back."""
    ranges = {}
    for name, table in values(controller, "SAlt").items():
        tilts = log.streams.get("imu", stream([], tilt_rad=[])).dropna(subset=["tilt_rad"])
        tilt_rad = latest(tilts, "tilt_rad", table["time_s"], 0.0)
        cosine = 1.0 if log.options.leaves_out("tilt") else np.cos(tilt_rad)
        if table["value"].gt(0).any():
            ranges[name] = stream(table["time_s"], range_m=table["value"].fillna(0.0) / cosine)
    return ranges


def _own_altitudes(filters: Instances, settings: Settings, log: AutopilotLog) -> Instances:
    """The EKF's altitude, except where its settings let it use the range."""
    sources = [settings.get(f"EK3_SRC{number}_POSZ") for number in (1, 2, 3)]
    if 2 in sources or 1 in (settings.get("EK2_ALT_SOURCE"), settings.get("EK3_ALT_SOURCE")):
        return {}
    altitudes = values(filters, "-PD")
    percent = max(settings.get(f"EK{version}_RNG_USE_HGT", 0.0) for version in (2, 3))
    if percent > 0.0 and "range" in log.streams:  # it does below this share of the upper limit
        ranges = log.streams["range"].reindex(columns=["time_s", "range_m", "range_max_m"])
        ranges["above"] = ranges["range_m"] > ranges["range_max_m"] * percent / 100
        return {
            name: table[latest(ranges, "above", table["time_s"]) == 1]
            for name, table in altitudes.items()
        }
    return altitudes


def _states(changes: Instances, times_s: pd.Series) -> Instances:
    """A switch's state at each time. Before its first change it was the other way."""
    return {
        name: stream(times_s, value=latest(table, "value", times_s, 1.0 - table["value"].iloc[0]))
        for name, table in changes.items()
        if len(table)
    }


def _imus(attitude: pd.DataFrame | None, imus: Instances) -> Instances:
    if attitude is None:
        return {}
    roll, pitch = np.radians(attitude[["Roll", "Pitch"]].to_numpy().T)
    down = np.stack([-np.sin(pitch), np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch)], 1)
    columns = ["time_s", "AccX", "AccY", "AccZ"]
    imus = imus or {"ATT.0": pd.DataFrame(columns=columns)}
    forces = {name: table[columns].to_numpy(float) for name, table in imus.items()}
    return {
        name: autopilot.imu_stream(attitude["time_s"].to_numpy(), down, force[:, 0], force[:, 1:])
        for name, force in forces.items()
    }
