"""All-or-nothing output that never overwrites an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ssl_height_fusion.core.errors import HeightFusionError

OWN_BAG_KEY, OWN_BAG_NAME = "ssl_height_fusion", "flight"


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which can be written to but not replaced."""
    return path == Path("/dev/stdout") or path.is_fifo() or path.is_char_device()


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that holds an input, or a folder that we didn't write."""
    if not path.exists():
        return
    target = path.resolve()
    for source in (each.resolve() for each in inputs if each.exists()):
        if path.samefile(source) or target in source.parents or source in target.parents:
            raise HeightFusionError(f"{path} would overwrite the input: choose another output")
    if path.is_dir() and any(path.iterdir()) and not _is_own_bag(path):
        raise HeightFusionError(f"{path} is a folder with other files in it: choose a new name")


@contextmanager
def atomic_output(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path for a file or a folder, which becomes `path` if the block succeeds."""
    check_output(path, inputs)
    if is_stream(path):
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise HeightFusionError(f"{path} is read-only: choose another output")
    with TemporaryDirectory(prefix=".ssl-height-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if target.exists() and target.is_dir() != draft.is_dir():
            kind = "a folder" if target.is_dir() else "a file"
            raise HeightFusionError(f"{path} is already {kind}: choose a new name")
        if target.is_dir():
            target.rename(Path(scratch, f"{target.name}.old"))
        draft.replace(target)


def _is_own_bag(folder: Path) -> bool:
    metadata = folder / "metadata.yaml"
    return {each.name for each in folder.iterdir()} == {
        metadata.name,
        f"{OWN_BAG_NAME}.db3",
    } and f" {OWN_BAG_KEY}: ".encode() in metadata.read_bytes()
