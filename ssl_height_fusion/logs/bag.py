"""ROS 2 and ROS 1 bags, read without ROS."""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag_samples import GETTERS, KINDS, SCAN, samples
from ssl_height_fusion.logs.bag_storage import Storage, zstd
from ssl_height_fusion.logs.bag_topics import choose
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import NOTHING, ReadOptions
from ssl_height_fusion.logs.stamps import on_one_clock
from ssl_height_fusion.logs.streams import merge

_STORAGE_FILE = r"[^\s/'\"\[,]+\.(?:db3|mcap)(?:\.zstd)?"


def read(path: Path, options: ReadOptions) -> Flight:
    # A lidar's scans can fill a bag, and are a range only when asked for.
    storage = Storage(KINDS if "range" in options.use else KINDS - {SCAN})
    warnings: list[str] = []
    cut_off = [file.name for file in _files(path, storage, warnings) if not _load(file, storage)]
    channels = list(storage.channels.values())
    if not channels:
        raise HeightFusionError("not a bag, or cut off before its first topic: use another copy")
    tables, sources = {}, {}
    for quantity in GETTERS:
        channel = choose(quantity, channels, options, warnings)
        table = samples(quantity, channel, warnings) if channel else None
        if channel and table is not None and len(table):
            tables[quantity], sources[quantity] = table, channel.topic
        elif quantity in ("range", "pressure") and options.use.get(quantity) != NOTHING:
            listed = ", ".join(sorted(each.topic for each in channels))[:300]
            also = "; the bag is cut off" if cut_off else ""
            raise HeightFusionError(
                f"no {next(iter(GETTERS[quantity]))} messages among {listed}{also}: "
                f"record the {quantity} topic, or go without by --use {quantity}=none"
            )
    rows = merge(on_one_clock(tables, sources, warnings), options)
    if cut_off:
        seconds = rows["time_s"].max() - rows["time_s"].min()
        warnings.append(
            f"{', '.join(cut_off)} is cut off or damaged: "
            f"{len(rows)} rows over {seconds:.1f} s could be read"
        )
    simulated = "ssl_height_fusion: simulated" in storage.metadata
    return Flight(path.resolve().name, rows, simulated, tuple(warnings), sources=sources)


def _files(path: Path, storage: Storage, warnings: list[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(each for each in path.iterdir() if each.suffix in (".db3", ".mcap", ".zstd"))
    # A recorder that dies while compressing leaves a file and part of its compressed twin.
    files = [each for each in files if each.with_suffix("") not in files]
    if not files:
        raise HeightFusionError("no .db3 or .mcap file in this folder: give a bag, or a log file")
    metadata = path / "metadata.yaml"
    if not metadata.exists():
        warnings.append("no metadata.yaml, so the recording may be cut off; every file was read")
        return files
    storage.metadata = metadata.read_text(encoding="utf-8", errors="replace")
    present = " ".join(each.name for each in files)
    named = {name.removesuffix(".zstd") for name in re.findall(_STORAGE_FILE, storage.metadata)}
    if missing := sorted(name for name in named if name not in present):
        warnings.append(f"{len(missing)} of the bag's files are missing: {', '.join(missing)}")
    return files


def _load(file: Path, storage: Storage) -> bool:
    if file.suffix != ".zstd":
        return storage.load(file)
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, file.stem)
        with (
            zstd.open(file) as source,
            plain.open("wb") as target,
            suppress(EOFError, zstd.ZstdError),
        ):
            while block := source.read1(1 << 20):
                target.write(block)
        return storage.load(plain)
