"""ArduPilot .BIN files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.autopilot import DOWNWARD, AutopilotLog, busiest_first, imu_stream
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.streams import stream

_MAGIC = b"\xa3\x95"
_HEADER_BYTES = 3
_STDERR = 2
_TOO_LOW, _TOO_HIGH, _GOOD = 2, 3, 4  # RFND.Stat; below these there is no reading


class _Index(DFReader_binary):  # type: ignore[misc]
    """pymavlink finds the messages, and numpy decodes all of one type at once."""

    def init_clock(self) -> None:
        """Time since boot will do, so don't search the log for a GPS fix."""

    def instances(self, name: str, column: str = "") -> dict[str, pd.DataFrame]:
        """The messages of one type by instance, with `time_s`."""
        number = self.name_to_id.get(name)
        if number is None:
            return {}
        layout = self.formats[number]
        codes = (FORMAT_TO_STRUCT[letter][0] for letter in layout.format)
        record = np.dtype([("", f"S{code[:-1]}" if "s" in code else f"<{code}") for code in codes])
        starts = [
            at + _HEADER_BYTES for at in self.offsets[number] if at + layout.len <= self.data_len
        ]
        data = b"".join([self.data_map[at : at + record.itemsize] for at in starts])
        records = np.frombuffer(data, record)
        table = pd.DataFrame(
            {
                field: records[f"f{place}"].astype(float) * (layout.msg_mults[place] or 1.0)
                for place, field in enumerate(layout.columns)
                if record[place].kind != "S"
            }
        )
        if not {"TimeUS", "TimeMS"} & set(table):
            return {}
        table["time_s"] = table["TimeUS"] / 1e6 if "TimeUS" in table else table["TimeMS"] / 1e3
        table = table.sort_values("time_s", kind="stable")
        groups = table.groupby(column) if column in table else [(0, table)]
        return {f"{name}.{instance:.0f}": messages for instance, messages in groups}

    def is_whole(self) -> bool:
        sizes = (len(self.offsets[number]) * layout.len for number, layout in self.formats.items())
        return bool(sum(sizes) == self.data_len)


def read(path: Path, options: ReadOptions) -> Flight:
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise HeightFusionError("not an ArduPilot log: give the .BIN from the autopilot")
    try:
        with _silenced():
            index = _Index(str(path))
    except Exception:  # pymavlink has no one error for a bad file
        raise HeightFusionError("the log is damaged at its start: use another copy") from None
    with index:
        log = AutopilotLog(path.name, options, index.is_whole())
        log.take("range", busiest_first(_ranges(index)), needs="downward range finder (RFND)")
        barometers = index.instances("BARO", "I") | index.instances("BAR2")
        log.take("pressure", _column(barometers, "Press", "pressure_pa"), needs="barometer (BARO)")
        log.take("imu", _imus(index))
        filters = index.instances("XKF5", "C") | index.instances("NKF5", "C")
        log.take("peer_height", _column(filters, "HAGL", "peer_height_m"))
        return log.flight()


@contextmanager
def _silenced() -> Iterator[None]:
    """pymavlink prints a line for every damaged byte, from Python and from C."""
    saved = os.dup(_STDERR)
    with Path(os.devnull).open("w") as null, redirect_stdout(null), redirect_stderr(null):
        os.dup2(null.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)


def _column(instances: dict[str, pd.DataFrame], field: str, column: str) -> dict[str, pd.DataFrame]:
    return {
        name: stream(table["time_s"], **{column: table[field]})
        for name, table in instances.items()
        if field in table
    }


def _ranges(index: _Index) -> dict[str, pd.DataFrame]:
    instances = index.instances("RFND", "Instance")
    if "Dist1" in (old := instances.get("RFND.0", ())):  # two sensors to a message
        instances = {
            f"RFND.{n - 1}": old.rename(columns={f"{x}{n}": x for x in ("Dist", "Stat", "Orient")})
            for n in (1, 2)
            if f"Dist{n}" in old and old[f"Dist{n}"].any()
        }
    ranges = {}
    for name, table in instances.items():
        table = table.assign(Stat=table.get("Stat", _GOOD), Orient=table.get("Orient", DOWNWARD))
        table = table[table["Orient"] == DOWNWARD]
        status, range_m = table["Stat"], table["Dist"]
        # The log has the autopilot's verdict on each reading; its limits follow from those.
        low_m = range_m[status == _GOOD].min() if (status == _TOO_LOW).any() else np.nan
        range_m = range_m.mask(status < _TOO_LOW, 0.0).mask(status == _TOO_HIGH, np.inf)
        range_m = range_m.mask(
            (status == _TOO_LOW) & ~range_m.between(0, low_m, "neither"), -np.inf
        )
        ranges[name] = stream(table["time_s"], range_m=range_m, range_min_m=low_m)
    return ranges


def _imus(index: _Index) -> dict[str, pd.DataFrame]:
    attitude = index.instances("ATT").get("ATT.0")
    if attitude is None:
        return {}
    roll, pitch = np.radians(attitude[["Roll", "Pitch"]].to_numpy().T)
    down = np.stack([-np.sin(pitch), np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch)], 1)
    columns = ["time_s", "AccX", "AccY", "AccZ"]
    imus = index.instances("IMU", "I") or {"ATT.0": pd.DataFrame(columns=columns)}
    forces = {name: table[columns].to_numpy(float) for name, table in imus.items()}
    return {
        name: imu_stream(attitude["time_s"].to_numpy(), down, force[:, 0], force[:, 1:])
        for name, force in forces.items()
    }
