"""All-or-nothing output, and the marks by which our own files are known."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ssl_height_fusion.core.errors import HeightFusionError

_END_BYTES = 1 << 18  # holds a bag's metadata, which precedes an MCAP file's index


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which can be written to but not replaced."""
    return path == Path("/dev/stdout") or path.is_fifo() or path.is_char_device()


def ends(path: Path) -> bytes:
    """The start and the end of a file, or of a bag folder's metadata. Our marks are there."""
    path = path / "metadata.yaml" if path.is_dir() else path
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(len(start), path.stat().st_size - _END_BYTES))
        return start + file.read()


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """A scratch path for a file or a folder, which becomes `path` if the block succeeds."""
    if is_stream(path):
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise HeightFusionError(f"{path} is read-only: choose another output")
    with TemporaryDirectory(prefix=".ssl-height-", dir=target.parent) as scratch:
        draft = Path(scratch, path.name or target.name)
        yield draft
        if target.exists() and target.is_dir() != draft.is_dir():
            kind = "a folder" if target.is_dir() else "a file"
            raise HeightFusionError(f"{path} is already {kind}: choose a new name")
        if target.is_dir():
            target.rename(f"{draft}.old")
        draft.replace(target)
