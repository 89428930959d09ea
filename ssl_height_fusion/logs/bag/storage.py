"""A bag's serialised messages: through rosbags, or by salvage from a file that it can't read."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.bag.salvage import Channel, Salvage, zstd
from ssl_height_fusion.logs.output import ends

_STORAGE_FILE = r"[^\s/'\"\[,]+\.(?:db3|mcap)"
_MAX_MESSAGES = 10_000_000  # in a file, of the wanted topics: seven hours at 400 Hz
Wanted = Callable[[str, str], bool]  # by a topic and its type


def load(path: Path, wanted: Wanted, warnings: list[str]) -> tuple[list[Channel], list[str]]:
    """Every channel of a bag's file or folder, and the files of which a part is missing.

    Only the wanted channels have their messages.
    """
    joined: dict[tuple[str, str], Channel] = {}
    damaged = []
    for file in _files(path, warnings) if path.is_dir() else [path]:
        with _decompressed(file) as plain:
            channels = _healthy(plain, wanted)
            if channels is None:
                salvage = Salvage(plain, wanted)
                channels = salvage.channels
                damaged += [] if salvage.whole else [file.name]
        for each in channels:
            first = joined.setdefault((each.topic, each.kind), each._replace(messages=[]))
            first.messages.extend(each.messages)
    for each in joined.values():
        each.messages.sort(key=itemgetter(0))
    return list(joined.values()), damaged


def _healthy(path: Path, wanted: Wanted) -> list[Channel] | None:
    if Path(f"{path}-wal").exists():  # rosbags would miss the last messages, which are there
        return None
    ros1 = path.suffix.lower() == ".bag"
    try:
        with import_module("rosbags.rosbag1" if ros1 else "rosbags.rosbag2").Reader(path) as reader:
            channels = {
                each.id: Channel(each.topic, each.msgtype, each.msgdef.data if ros1 else "", [])
                for each in reader.connections
            }
            kept = [each for each in reader.connections if wanted(each.topic, each.msgtype)]
            if (count := sum(each.msgcount for each in kept)) > _MAX_MESSAGES:
                raise HeightFusionError(
                    f"{count} sensor messages are over the limit of {_MAX_MESSAGES}: split the bag"
                )
            for connection, arrival_ns, data in reader.messages(kept) if kept else ():
                channels[connection.id].messages.append((arrival_ns, data))
        return list(channels.values())
    except (HeightFusionError, MemoryError):
        raise
    except Exception:  # rosbags has no one error for a bad file, and a vehicle may not have it
        return None


def _files(folder: Path, warnings: list[str]) -> list[Path]:
    files = sorted(each for each in folder.iterdir() if each.suffix in (".db3", ".mcap", ".zstd"))
    # A recorder that dies while compressing leaves a file and part of its compressed twin.
    files = [each for each in files if each.with_suffix("") not in files]
    if not files:
        raise HeightFusionError("no .db3 or .mcap file in this folder: give a bag, or a log file")
    named = set(re.findall(_STORAGE_FILE, ends(folder).decode(errors="replace")))
    present = " ".join(each.name for each in files)
    if not named:
        warnings.append("no metadata.yaml, so the recording may be cut off; every file was read")
    elif missing := sorted(name for name in named if name not in present):
        warnings.append(f"{len(missing)} of the bag's files are missing: {', '.join(missing)}")
    return files


@contextmanager
def _decompressed(file: Path) -> Iterator[Path]:
    if file.suffix != ".zstd":
        yield file
        return
    with TemporaryDirectory() as scratch, zstd().open(file) as source:
        with Path(scratch, file.stem).open("wb") as target, suppress(EOFError, zstd().ZstdError):
            while block := source.read1(1 << 20):
                target.write(block)
        yield Path(scratch, file.stem)
