"""The messages in ArduPilot's DataFlash logs: the .BIN, and Mission Planner's text export."""

import csv
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pandas as pd
from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary

from ssl_height_fusion.core.errors import HeightFusionError

_MAGIC, _HEADER_BYTES = b"\xa3\x95", 3
_LONGEST_MESSAGE_BYTES = 255  # healthy logs end in the middle of one
_TEXT_FIELDS = ("Name", "Message")
_STDERR = 2
Tables = dict[str, pd.DataFrame]  # by the type's name, in the units that pymavlink gives


class _Index(DFReader_binary):  # type: ignore[misc]
    def init_clock(self) -> None:
        """Time since boot will do, so don't search the log for a GPS fix."""


def read_messages(data: bytes, names: Collection[str]) -> tuple[Tables, bool]:
    """The log's messages of these types, and whether it is damaged."""
    tables, damaged = _binary(data, names) if data.startswith(_MAGIC) else _text(data, names)
    if not tables:
        raise HeightFusionError("not an ArduPilot log: give its .BIN, or Mission Planner's .log")
    return tables, damaged


def _binary(data: bytes, names: Collection[str]) -> tuple[Tables, bool]:
    """pymavlink finds the messages, and numpy decodes all of one type at once."""
    with NamedTemporaryFile() as copy:  # pymavlink takes only a file, and crawls over padding
        Path(copy.name).write_bytes(data)
        try:
            with _silenced(), _Index(copy.name) as index:
                layouts, offsets = index.formats, index.offsets
        except Exception:  # it has no one error for a bad file
            raise HeightFusionError("the log is damaged at its start: use another copy") from None
    tables = {}
    for number, layout in ((number, it) for number, it in layouts.items() if it.name in names):
        codes = (FORMAT_TO_STRUCT[letter][0] for letter in layout.format)
        record = np.dtype([("", f"S{code[:-1]}" if "s" in code else f"<{code}") for code in codes])
        starts = [at + _HEADER_BYTES for at in offsets[number] if at + layout.len <= len(data)]
        records = np.frombuffer(
            b"".join([data[at : at + record.itemsize] for at in starts]), record
        )
        columns = {}
        for place, field in enumerate(layout.columns[: len(layout.format)]):
            cells = records[f"f{place}"]
            if cells.dtype.kind == "S":
                columns[field] = np.char.decode(cells, "latin-1")
            else:
                columns[field] = cells.astype(float) * (layout.msg_mults[place] or 1.0)
        tables[layout.name] = pd.DataFrame(columns)
    found_bytes = sum(len(offsets[number]) * layout.len for number, layout in layouts.items())
    return tables, len(data.rstrip(b"\0\xff")) - found_bytes > _LONGEST_MESSAGE_BYTES


def _text(data: bytes, names: Collection[str]) -> tuple[Tables, bool]:
    lines = defaultdict(list)
    # What follows the last newline is cut off.
    for line in data.decode("utf-8-sig", "replace").split("\n")[:-1]:
        name, _, cells = line.partition(",")
        if name in names or name == "FMT":
            lines[name].append(cells)
    tables, damaged = {}, False
    for declaration in csv.reader(lines["FMT"], skipinitialspace=True, quoting=csv.QUOTE_NONE):
        name, fields = "".join(declaration[2:3]), list(dict.fromkeys(declaration[4:]))
        if name in names and lines[name] and fields:
            rows = [line.split(",", len(fields) - 1) for line in lines[name]]
            whole = [row for row in rows if len(row) == len(fields)]
            damaged |= len(whole) < len(rows)
            tables[name] = pd.DataFrame(whole, columns=fields, dtype=object).apply(_typed)
    return tables, damaged


def _typed(cells: pd.Series) -> pd.Series:
    text = cells.str.strip()
    return (
        text if cells.name in _TEXT_FIELDS else pd.to_numeric(text, errors="coerce").astype(float)
    )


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
