"""The node's own recording, as a Flight."""

import io
import json
import math
from typing import Any

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import MOUNTING, Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.messages.recording import EVENTS, FORMAT, VERSION

# In a Flight NaN means no sample, so a NaN reading becomes another that is just as invalid.
_INVALID = {kind: -1.0 if kind.startswith("range") else math.inf for kind in EVENTS}


def read(name: str, data: bytes, options: ReadOptions) -> Flight:
    """Every event in arrival order, up to the first damaged line, as power loss leaves one."""
    events: dict[str, list[list[Any]]] = {kind: [] for kind in EVENTS}
    warnings: tuple[str, ...] = ()
    mounting = {name: it for name, it in options.parameters.items() if name.endswith(MOUNTING)}
    with io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace") as lines:
        parameters = _parameters(lines.readline())
        for number, line in enumerate(lines, start=2):
            try:
                if line.strip():
                    kind, *values = json.loads(line)
                    if kind == "command":
                        events[kind].append([number, *_command(mounting, *values)])
                    else:
                        events[kind].append([number, *_sample(kind, *values)])
            except (ValueError, TypeError, KeyError):
                warnings = (f"the recording is cut off at line {number}; the rest is left out",)
                break
    tables = [
        pd.DataFrame(rows, columns=["line", "time_s", *EVENTS[kind]]).set_index("line")
        for kind, rows in events.items()
        if rows
    ]
    rows = pd.concat(tables).sort_index(ignore_index=True) if tables else pd.DataFrame()
    if "command" in rows:  # before its first sample the node has no time, and writes 0
        rows["time_s"] = rows["time_s"].mask(rows["command"].notna().cummin()).bfill()
    return Flight(name.rpartition(".")[0], rows, warnings=warnings, parameters=parameters)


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


def _command(mounting: dict[str, object], time_s: float, command: object) -> list[Any]:
    """As text. The user's mounting wins over one that the node found on /tf_static."""
    if isinstance(command, dict):
        command = {name: mounting.get(name, value) for name, value in command.items()}
    return [float(time_s), command if isinstance(command, str) else json.dumps(command)]


def _sample(kind: str, time_s: float, *values: Any) -> list[Any]:
    if len(values) != len(EVENTS[kind]):
        raise ValueError(kind)
    reading, *details = map(float, values)
    if math.isnan(reading) and (kind != "imu" or math.isnan(details[0])):
        reading = _INVALID[kind]
    return [float(time_s), reading, *details]
