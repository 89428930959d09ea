"""The node's own recording, as a Flight."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.messages.recording import EVENTS, FORMAT, VERSION

# In a Flight NaN means no sample, so a NaN reading becomes another that is just as invalid.
_INVALID = {kind: -1.0 if kind.startswith("range") else math.inf for kind in EVENTS}


def read_recording(path: Path) -> Flight:
    """Every event in arrival order, up to the first damaged line, as power loss leaves one."""
    events: dict[str, list[list[Any]]] = {kind: [] for kind in EVENTS}
    warnings: tuple[str, ...] = ()
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        parameters = _parameters(lines.readline())
        for number, line in enumerate(lines, start=2):
            try:
                if line.strip():
                    kind, *values = json.loads(line)
                    events[kind].append([number, *_checked(kind, *values)])
            except (ValueError, TypeError, KeyError):
                warnings = (f"the recording is cut off at line {number}; the rest is left out",)
                break
    tables = [
        pd.DataFrame(rows, columns=["line", "time_s", *EVENTS[kind]]).set_index("line")
        for kind, rows in events.items()
        if rows
    ]
    rows = pd.concat(tables).sort_index() if tables else pd.DataFrame()
    columns = dict.fromkeys(["time_s", "range_m", "pressure_pa", *rows.columns])
    rows = rows.reindex(columns=list(columns)).reset_index(drop=True)
    return Flight(path.stem, rows, warnings=warnings, parameters=parameters)


def _parameters(line: str) -> dict[str, object]:
    try:
        header = json.loads(line)
        if header["format"] == FORMAT:
            if header["version"] not in range(1, VERSION + 1):
                raise HeightFusionError("the recording is from a newer version: upgrade to read it")
            return dict(header["parameters"])
    except (ValueError, TypeError, KeyError):
        pass
    raise HeightFusionError("not a recording by the node: make one with record:=true")


def _checked(kind: str, time_s: float, *values: Any) -> list[Any]:
    if len(values) != len(EVENTS[kind]):
        raise ValueError(kind)
    if kind == "command":
        (command,) = values
        return [float(time_s), command if isinstance(command, str) else json.dumps(command)]
    reading, *details = map(float, values)
    if math.isnan(reading) and (kind != "imu" or math.isnan(details[0])):
        reading = _INVALID[kind]
    return [float(time_s), reading, *details]
