"""CSV logs, as programs and spreadsheets save them."""

import csv
import io
import json
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.csv_numbers import DATE, to_numbers
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import COLUMNS, LENGTHS, UNITS, ReadOptions
from ssl_height_fusion.logs.streams import in_order

_REQUIRED = ("time", "range", "pressure")
# Taken where a quantity has no column of its own name. A time with no unit has to be a date.
_OTHER_NAMES = {
    "time": {"time", "timestamp", "datetime", "date_time", "time_utc"},
    "pressure": {f"baro_altitude_{unit}" for unit in LENGTHS},
}
_MAX_TITLE_LINES, _MAX_HEADER_CHARACTERS = 100, 100_000
_SAMPLES_IN_A_RUN = 50  # a clock that steps back more often than this is just unsorted


class Header(NamedTuple):
    line: int  # from 1
    separator: str
    titles: list[str]
    names: list[str]  # `Range (m)` is `range_m` here


def read(name: str, data: bytes, options: ReadOptions) -> Flight:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read().rstrip("\0\x1a")
    lines = text.split("\n", _MAX_TITLE_LINES)
    header = _find_header(lines[:_MAX_TITLE_LINES], options)
    body, warnings = "\n".join(lines[header.line :]), []
    whole, _, last = body.rpartition("\n")
    separators = [each.count(header.separator) for each in (last, whole.rpartition("\n")[2])]
    if last.strip() and separators[0] < separators[1]:
        body = whole
        warnings.append(f"the last line is cut off: {len(last)} characters were not used")
    places = _find_columns(header, options)
    cells = _cells(body, header)
    rows = cells[list(places.values())].set_axis([COLUMNS[each] for each in places], axis=1)
    units = {each: header.names[place].rpartition("_")[2] for each, place in places.items()}
    units = {each: unit for each, unit in units.items() if unit in UNITS[each]}
    if rows["time_s"].dropna()[:1].astype(str).str.match(DATE).any():
        options = replace(options, units={**options.units, "time": "s"})
    elif "time" not in {*units, *options.use, *options.units}:
        raise HeightFusionError(
            "the time has no unit: add one, as in --unit time=s, or write dates as 2025-06-30T14:05"
        )
    rows = options.converted(to_numbers(rows), units).dropna(how="all")
    if (timeless := ~np.isfinite(rows["time_s"])).any():
        first = timeless.idxmax()
        warnings.append(f"{timeless.sum()} rows have no time and were not used, from line {first}")
    for quantity in ("range", "pressure"):
        if quantity in places and len(rows) and not rows[COLUMNS[quantity]].count():
            raise HeightFusionError(
                f"the {quantity} column is empty: log it, or go without by --use {quantity}=none"
            )
    labels = {each: cells[place].dropna() for place, each in enumerate(header.names)}
    simulated = "simulated" in labels and bool(labels["simulated"].isin([1, "1"]).any())
    try:  # `convert` keeps the mounting in one cell, as JSON
        parameters = dict(json.loads(next(iter(labels.get("parameters", ())), "{}")))
    except (TypeError, ValueError):
        raise HeightFusionError("the parameters column isn't JSON: correct or rename it") from None
    rows = _in_time_order(in_order(rows[~timeless]))
    sources = {each: options.use[each] for each in places if each in options.use}
    return Flight(name, rows, simulated, tuple(warnings), parameters, sources)


def _plain(title: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", title.casefold()))


def _places(header: Header, quantity: str, options: ReadOptions) -> list[int]:
    """Each column that holds the quantity."""
    if quantity in options.use:
        wanted = {_plain(options.use[quantity])}
    else:
        wanted = {f"{quantity}_{unit}".rstrip("_") for unit in UNITS[quantity]}
        wanted |= {quantity} if options.gives_unit(quantity) else set()
        wanted = wanted.intersection(header.names) or _OTHER_NAMES.get(quantity, set())
    return [place for place, name in enumerate(header.names) if name in wanted]


def _find_header(lines: list[str], options: ReadOptions) -> Header:
    """The line and separator that give the most required columns, and then the most words."""

    def merit(header: Header) -> tuple[int, int]:
        found = sum(bool(_places(header, name, options)) for name in _REQUIRED)
        return found, sum(title.strip()[:1].isalpha() for title in header.titles)

    candidates = [
        Header(number, separator, titles, [_plain(title) for title in titles])
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
        if separator in line and len(line) < _MAX_HEADER_CHARACTERS and "\0" not in line
        for titles in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    if not candidates or merit(best := max(candidates, key=merit)) < (0, 2):
        raise HeightFusionError(
            "no header: save it as UTF-8 CSV, with a line such as time_s,range_m,pressure_pa on top"
        )
    return best


def _find_columns(header: Header, options: ReadOptions) -> dict[str, int]:
    found = {}
    for quantity in (each for each in COLUMNS if not options.leaves_out(each)):
        places = _places(header, quantity, options)
        if len(places) > 1:
            names = " and ".join(header.titles[place] for place in places)
            raise HeightFusionError(
                f"{quantity} is in both {names}: remove one, or pick with --use {quantity}=COLUMN"
            )
        if places:
            found[quantity] = places[0]
        elif quantity in _REQUIRED or quantity in options.use:
            listed = ", ".join(filter(None, map(str.strip, header.titles)))[:300]
            raise HeightFusionError(
                f"no column {options.use.get(quantity, COLUMNS[quantity])} among {listed}: "
                f"name it with --use {quantity}=COLUMN, and its unit with --unit {quantity}=UNIT"
            )
    return found


def _cells(body: str, header: Header) -> pd.DataFrame:
    """The body's cells, indexed by line number. Columns that aren't plain numbers stay text."""
    if "#" in body:
        body = re.sub(r"(?m)^[^\S\n]*#(?!N/A).*$", "", body)
    width, separator = len(header.names), header.separator
    try:
        # Without a row of full width on top, pandas would take surplus cells for an index.
        cells = pd.read_csv(
            io.BytesIO(f"{separator * width}\n{body}".encode()),
            sep=separator,
            header=None,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
        surplus = cells[width].first_valid_index()
    except pd.errors.ParserError as error:
        if not (line := re.search(r"in line (\d+)", str(error))):
            raise HeightFusionError("a quotation mark is never closed: remove it") from None
        surplus = int(line[1]) - 1
    if surplus:
        raise HeightFusionError(
            f"line {surplus + header.line} has more cells than the header: "
            "remove them, or quote any decimal commas"
        )
    return cells.set_axis(cells.index + header.line)


def _in_time_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorted rows, unless sorting would shuffle several runs of the clock into one."""
    times_s = rows["time_s"][rows["pressure_pa"].notna()]
    steps_s = times_s.diff()
    restarts = steps_s.index[steps_s < -1.0]
    if 0 < len(restarts) * _SAMPLES_IN_A_RUN < len(times_s) and (steps_s > 0).mean() > 0.5:
        spanned_s = len(times_s) * steps_s[steps_s > 0].median()
        if spanned_s > 1.2 * (times_s.max() - times_s.min()):
            raise HeightFusionError(
                f"time starts again on line {restarts[0]}: split the file there, a flight to each"
            )
    return rows.sort_values("time_s", kind="stable", ignore_index=True)
