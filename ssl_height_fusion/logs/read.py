"""Any supported log, as a Flight that has been checked for what no flight can be."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.libraries import explain_missing
from ssl_height_fusion.logs.options import COLUMNS, NOTHING, ReadOptions
from ssl_height_fusion.logs.streams import in_order

# Each module has `read(name, data, options)`, and is imported only for a log of its format.
_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv_log"),
    **dict.fromkeys((".bin", ".log"), "ardupilot"),
    ".ulg": "ulog",
    ".mat": "mat",
    ".jsonl": "recording",
}
_BAGS = (".db3", ".mcap", ".zstd", ".bag", ".active")
_MAX_BYTES = 2 * 10**9  # an hour of an autopilot's fullest logging is under half of this
_BLOCK_BYTES = 1 << 16
_ENOUGH_ROWS, _LONGEST_INTERVAL_S = 20, 5.0  # sparser rows than this have the wrong time unit


def read_flight(path: Path | str, options: ReadOptions | None = None) -> Flight:
    """Read a bag, ULog, ArduPilot log, CSV, node recording or the paper's .mat."""
    try:
        return _checked(_read(Path(path), options or ReadOptions()), Path(path))
    except HeightFusionError as error:
        raise HeightFusionError(f"{path}: {error}") from None
    except ModuleNotFoundError as error:
        raise HeightFusionError(f"{path}: {explain_missing(error)}") from None
    except MemoryError:
        raise HeightFusionError(f"{path}: too large for the memory: split the log") from None


def _read(path: Path, options: ReadOptions) -> Flight:
    if not path.exists():
        raise HeightFusionError("no such file or folder: check the path")
    path = path.parent if path.name == "metadata.yaml" else path
    if path.is_file() and not path.stat().st_size:
        raise HeightFusionError("the file is empty: check that it was copied whole")
    if reader := None if path.is_dir() else _READERS.get(path.suffix.lower()):
        module = import_module(f"{__package__}.{reader}")
        flight: Flight = module.read(path.name, _unpadded(path), options)
    elif path.is_dir() or path.suffix.lower() in _BAGS:
        flight = import_module(f"{__package__}.bag").read(path, options)
    else:
        known = ", ".join([*_READERS, *_BAGS])
        raise HeightFusionError(f"unknown kind of log: give a bag folder or a file in {known}")
    for quantity, source in options.use.items():
        if source != NOTHING and quantity not in flight.sources:
            raise HeightFusionError(
                f"{quantity} can't be chosen in this kind of log: leave out --use {quantity}"
            )
    if reader == "csv_log":  # which needs its units while it is read
        return flight
    if "time" in options.units:
        raise HeightFusionError("only a CSV's time has a unit to give: leave out --unit time")
    unwanted = [column for name, column in COLUMNS.items() if options.leaves_out(name)]
    rows = in_order(flight.rows.drop(columns=unwanted, errors="ignore"))
    return replace(flight, rows=options.converted(rows, {}))


def _unpadded(path: Path) -> bytes:
    """The file, without the blocks of zeros that a power loss or a preallocation leaves."""
    if (size := path.stat().st_size) > _MAX_BYTES:
        raise HeightFusionError(f"{size / 1e9:.1f} GB is over the limit of 2 GB: split the log")
    with path.open("rb") as file:
        zeros = bytes(_BLOCK_BYTES)
        while size > len(zeros) and os.pread(file.fileno(), len(zeros), size - len(zeros)) == zeros:
            size -= len(zeros)
        return file.read(size or -1)


def _checked(flight: Flight, path: Path) -> Flight:
    silent = [name for name in ("range_m", "pressure_pa") if not flight.rows[name].count()]
    if len(silent) == 2:
        raise HeightFusionError("no range or pressure samples: use a log that has them")
    times_s = flight.rows["time_s"].drop_duplicates()
    if len(times_s) < 2:
        raise HeightFusionError("all of it is at one time, so it is no flight: give a longer log")
    if len(times_s) > _ENOUGH_ROWS and (step_s := times_s.diff().median()) > _LONGEST_INTERVAL_S:
        raise HeightFusionError(
            f"samples are {step_s:g} s apart, which can't be a flight: "
            "give a CSV's time unit, as in --unit time=ms"
        )
    warnings = [f"the log has no {name} samples" for name in silent]
    if "pressure_pa" not in silent and (fault := _pressure_fault(flight.rows)):
        if path.suffix != ".jsonl":  # what the node flew on has to replay as it is
            raise HeightFusionError(fault)
        warnings.append(fault)
    return replace(flight, warnings=(*flight.warnings, *warnings))


def _pressure_fault(rows: pd.DataFrame) -> str:
    """Why the pressures can't be pressures, if so."""
    pressures = rows["pressure_pa"].dropna()
    middle, metres = pressures.median(), "if they are altitudes, add --unit pressure=m"
    if not any(map(pressure_altitude, pressures)):
        cause = "if they are in kPa, add --unit pressure=kPa; " * bool(80 < middle < 110) + metres
        return (
            f"no air has the log's pressures, of about {middle:g}: {cause}; "
            "if the barometer is dead, add --use pressure=none"
        )
    # An altitude of 190 to 1400 m passes for hPa, but it rises with the range, metre for metre.
    pairs = pd.DataFrame({"range": rows["range_m"], "pressure": rows["pressure_pa"].ffill()})
    pairs = pairs[pairs["range"].between(0.01, 100.0) & np.isfinite(pairs["pressure"])]
    if middle < 1400.0 and len(pairs) > _ENOUGH_ROWS and pairs.std().gt(0.2).all():
        rising = pairs.corr(method="spearman").iloc[0, 1] > 0.7
        return f"the log's pressures rise with the range: {metres}" if rising else ""
    return ""
