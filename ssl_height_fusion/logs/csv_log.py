"""CSV logs, as programs and spreadsheets save them."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.csv_numbers import to_numbers
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import COLUMNS, NOTHING, UNITS, ReadOptions

_REQUIRED = ("time", "range", "pressure")
_MAX_TITLE_LINES = 100
_MAX_HEADER_CHARACTERS = 100_000
_SAMPLES_IN_A_RUN = 50


def read(path: Path, options: ReadOptions) -> Flight:
    text = path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\0\x1a")
    lines = text.split("\n", _MAX_TITLE_LINES)
    at, separator, header = _find_header(lines[:_MAX_TITLE_LINES], options)
    places = _find_columns(header, options)
    body, warnings = "\n".join(lines[at + 1 :]), []
    whole, _, last = body.rpartition("\n")
    if last.strip() and last.count(separator) < whole.rpartition("\n")[2].count(separator):
        body = whole
        warnings.append(f"the last line is cut off: {len(last)} characters were not used")
    cells = _cells(body, separator, len(header), first_line=at + 2)
    labels = [place for place, name in enumerate(header) if _plain(name) == "simulated"]
    simulated = any(pd.to_numeric(cells[place], errors="coerce").eq(1).any() for place in labels)
    cells = cells[[place for place, _ in places.values()]]
    rows = to_numbers(cells.set_axis([COLUMNS[name] for name in places], axis=1))
    rows = (rows * [scale for _, scale in places.values()]).dropna(how="all")
    timeless = ~np.isfinite(rows["time_s"])
    if timeless.any():
        first = rows.index[timeless][0]
        warnings.append(f"{timeless.sum()} rows have no time and were not used, from line {first}")
    rows = _in_time_order(_with_samples(rows[~timeless]))
    return Flight(path.name, rows, simulated, tuple(warnings))


def _with_samples(rows: pd.DataFrame) -> pd.DataFrame:
    """The required columns, and those of the others that aren't empty."""
    for quantity in _REQUIRED[1:]:
        column = COLUMNS[quantity]
        if column in rows and len(rows) and not rows[column].count():
            raise HeightFusionError(
                f"the {quantity} column is empty: log it, or go without by --use {quantity}=none"
            )
    required = [COLUMNS[quantity] for quantity in _REQUIRED]
    others = [name for name in rows if name not in required and rows[name].count()]
    return rows.reindex(columns=[*required, *others])


def _plain(name: str) -> str:
    """`Range (m)` becomes `range_m`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _places(header: list[str], quantity: str, options: ReadOptions) -> list[tuple[int, float]]:
    """Each column that holds the quantity, with the scale of its unit."""
    names = [_plain(name) for name in header]
    asked = options.use.get(quantity)
    if asked is None:
        wanted = {f"{quantity}_{unit}".rstrip("_") for unit in UNITS[quantity]}
        wanted |= {quantity} if quantity in options.units else set()
    else:
        wanted = set() if asked == NOTHING else {_plain(asked)}
    stated = {} if quantity in options.units else UNITS[quantity]
    return [
        (place, stated.get(name.rpartition("_")[2], options.scale(quantity)))
        for place, name in enumerate(names)
        if name in wanted
    ]


def _find_header(lines: list[str], options: ReadOptions) -> tuple[int, str, list[str]]:
    """The line and separator that give the most required columns, and then the most words."""

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = candidate[2]
        found = sum(bool(_places(cells, name, options)) for name in _REQUIRED)
        return found, sum(cell.strip()[:1].isalpha() for cell in cells)

    candidates = [
        (at, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for at, line in enumerate(lines)
        if len(line) < _MAX_HEADER_CHARACTERS and "\0" not in line
        for separator in ",;\t|"
        if separator in line
    ]
    if not candidates or merit(best := max(candidates, key=merit)) < (0, 2):
        raise HeightFusionError(
            "no header: save it as UTF-8 CSV, with a line such as time_s,range_m,pressure_pa on top"
        )
    return best


def _find_columns(header: list[str], options: ReadOptions) -> dict[str, tuple[int, float]]:
    found = {}
    listed = ", ".join(name.strip() for name in header if name.strip())[:300]
    for quantity, column in COLUMNS.items():
        if quantity in ("accel_z", "tilt") and options.use.get("imu") == NOTHING:
            continue
        if quantity != "time" and options.use.get(quantity) == NOTHING:
            continue
        places = _places(header, quantity, options)
        if len(places) > 1:
            names = " and ".join(header[place] for place, _ in places)
            raise HeightFusionError(
                f"{quantity} is in both {names}: remove one, or pick with --use {quantity}=COLUMN"
            )
        if places:
            found[quantity] = places[0]
        elif quantity in _REQUIRED or quantity in options.use:
            raise HeightFusionError(
                f"no column {options.use.get(quantity, column)} among {listed}: "
                f"name it with --use {quantity}=COLUMN, and its unit with --unit {quantity}=UNIT"
            )
    return found


def _cells(body: str, separator: str, width: int, first_line: int) -> pd.DataFrame:
    """The body's cells, indexed by line number. Columns that aren't plain numbers stay text."""
    if "#" in body:
        body = re.sub(r"(?m)^\s*?#.*$", lambda match: "\n" * match[0].count("\n"), body)
    try:
        # Without a row of full width on top, pandas would take surplus cells for an index.
        cells = pd.read_csv(
            io.StringIO(separator * width + "\n" + body),
            sep=separator,
            header=None,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        surplus = re.search(r"in line (\d+)", str(error))
        if not surplus:
            raise HeightFusionError("a quotation mark is never closed: remove it") from None
        raise _too_many_cells(int(surplus[1]) + first_line - 2) from None
    cells.index += first_line - 1
    if cells[width].count():
        raise _too_many_cells(cells[width].first_valid_index())
    return cells


def _too_many_cells(line: int) -> HeightFusionError:
    return HeightFusionError(
        f"line {line} has more cells than the header: remove them, or quote any decimal commas"
    )


def _in_time_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorted rows, unless sorting would shuffle several runs of the clock into one."""
    times_s = rows["time_s"][rows["pressure_pa"].notna()]
    steps_s = times_s.diff()
    restarts = steps_s.index[steps_s < -1.0]
    if 0 < len(restarts) * _SAMPLES_IN_A_RUN < len(times_s) and (steps_s > 0).mean() > 0.5:
        runs = times_s.groupby((steps_s < -1.0).cumsum())
        spanned_s = (runs.count() * steps_s[steps_s > 0].median()).sum()
        if spanned_s > 1.2 * (times_s.max() - times_s.min()):
            raise HeightFusionError(
                f"time starts again on line {restarts[0]}: split the file there, a flight to each"
            )
    return rows.sort_values("time_s", kind="stable", ignore_index=True)
