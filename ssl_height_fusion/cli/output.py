"""Where a command writes, and what it may replace there.

An input is never replaced. Without --force, only the command's own earlier result is, and a
flight log only by the same flight.
"""

import filecmp
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ssl_height_fusion.cli.terminal import progress, wrote
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.output import atomic_output, ends, is_stream

if TYPE_CHECKING:
    import pandas as pd

    from ssl_height_fusion.logs.flight import Flight

# A CSV is known by its header, as a comment line would trip other programs' readers.
_HEADERS = {
    "replay": rb"time_s,height_m,variance_m2,.*_innovation_m(,explanation)?\n",
    "smooth": rb"time_s,height_m,variance_m2(,(altitude|speed)_\w+)+(,explanation)?\n",
} | dict.fromkeys(("convert", "simulate", "dataset"), rb"time_s,range_m,pressure_pa")
_BAG_PART = re.compile(r"metadata\.yaml|.*\.(db3|mcap|zstd)(-wal|-shm)?")


class Output:
    """Refuses a path at once, before the work is done. Says what it wrote."""

    def __init__(
        self, path: Path, command: str, inputs: Iterable[Path | None] = (), force: bool = False
    ) -> None:
        self.path, self._mark = path, f"Written by ssl-height {command}"
        if any(_is_part_of(path, each) for each in inputs if each and each.exists()):
            raise HeightFusionError(f"{path} would overwrite the input: choose another output")
        names = [each.name for each in path.iterdir()] if path.is_dir() else []
        if not all(map(_BAG_PART.fullmatch, names)):
            raise HeightFusionError(f"{path} is a folder with other files in it: choose a new name")
        self._guarded = not (force or is_stream(path)) and bool(names or ends(path))
        if self._guarded and not (
            self._mark.encode() in ends(path) or re.match(_HEADERS.get(command, b"$^"), ends(path))
        ):
            raise self._refusal(f"is not an earlier result of {command}")

    def write_text(self, text: str, what: str) -> None:
        """Write HTML or YAML, with our mark in a last comment."""
        comment = f"<!-- {self._mark} -->" if text.lstrip()[0] == "<" else f"# {self._mark}"
        with atomic_output(self.path) as draft:
            draft.write_text(f"{text.rstrip()}\n{comment}\n", encoding="utf-8", errors="replace")
        wrote(self.path, what)

    def write_estimates(self, estimates: "pd.DataFrame") -> None:
        from ssl_height_fusion.logs.write import write_csv

        with atomic_output(self.path) as draft:
            write_csv(estimates, draft)
        wrote(self.path, f"{len(estimates)} estimates")

    def write_flight(self, flight: "Flight", estimates: "pd.DataFrame | None" = None) -> None:
        from ssl_height_fusion.logs.write import save_flight

        mark = f"{self._mark} from {flight.fingerprint()}"
        with progress("Writing"), atomic_output(self.path) as draft:
            save_flight(flight, draft, estimates, mark)
            if self._guarded and not (
                mark.encode() in ends(self.path) or filecmp.cmp(draft, self.path, shallow=False)
            ):
                raise self._refusal("holds another flight")
        what = f"{flight.duration_s:.0f} s of {'simulated ' * flight.simulated}flight"
        wrote(self.path, what if estimates is None else f"{what} and {len(estimates)} estimates")

    def _refusal(self, reason: str) -> HeightFusionError:
        return HeightFusionError(f"{self.path} {reason}: choose a new name, or add --force")


def _is_part_of(path: Path, source: Path) -> bool:
    """Whether writing to `path` would change this input."""
    target = path.resolve()
    source = source.parent if source.name == "metadata.yaml" else source
    if target in source.resolve().parents:
        return True
    if target.parent == source.resolve() and _BAG_PART.fullmatch(target.name):
        return True
    inside = source.iterdir() if source.is_dir() else ()
    parts = [source, *(each for each in inside if _BAG_PART.fullmatch(each.name) and each.exists())]
    return path.exists() and any(map(path.samefile, parts))
