"""Any supported log, as a Flight."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions

# Each module has `read(path, options)`, and is imported only for a log of its format.
_READERS = {
    ".csv": "csv_log",
    ".tsv": "csv_log",
    ".txt": "csv_log",
    ".db3": "bag",
    ".mcap": "bag",
    ".zstd": "bag",
    ".bag": "bag",
    ".active": "bag",
    ".ulg": "ulog",
    ".bin": "dataflash",
    ".mat": "mat",
}
_ENOUGH_ROWS, _LONGEST_INTERVAL_S = 20, 5.0


def read_flight(path: Path | str, options: ReadOptions | None = None) -> Flight:
    """Read a bag, ULog, DataFlash log, CSV, node recording or the paper's .mat."""
    path = Path(path)
    try:
        flight = _read(path, options or ReadOptions())
    except HeightFusionError as error:
        raise HeightFusionError(f"{path}: {error}") from None
    silent = [name for name in ("range_m", "pressure_pa") if not flight.rows[name].count()]
    if len(silent) == 2:
        raise HeightFusionError(f"{path}: no range or pressure samples: use a log that has them")
    times_s = flight.rows["time_s"].drop_duplicates()
    if len(times_s) < 2:
        raise HeightFusionError(
            f"{path}: all of it is at one time, which can't be a flight: give a longer log"
        )
    if (
        len(times_s) > _ENOUGH_ROWS
        and (interval_s := times_s.diff().median()) > _LONGEST_INTERVAL_S
    ):
        raise HeightFusionError(
            f"{path}: samples are {interval_s:g} s apart, which can't be a flight: "
            "give a CSV's time unit, as in --unit time=ms"
        )
    warnings = (f"the log has no {name} samples" for name in silent)
    return replace(flight, warnings=(*flight.warnings, *warnings))


def _read(path: Path, options: ReadOptions) -> Flight:
    if not path.exists():
        raise HeightFusionError("no such file or folder: check the path")
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_file() and not path.stat().st_size:
        raise HeightFusionError("the file is empty: check that it was copied whole")
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        from ssl_height_fusion.logs.recording import read_recording

        return read_recording(path)
    module = "bag" if path.is_dir() else _READERS.get(suffix)
    if module is None:
        known = ", ".join([*_READERS, ".jsonl"])
        raise HeightFusionError(f"unknown kind of log: give a bag folder or a file in {known}")
    flight: Flight = import_module(f"{__package__}.{module}").read(path, options)
    return flight
