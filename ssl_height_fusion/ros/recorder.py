"""Writes what the estimator consumes as JSON lines: a header, then one line per event."""

import json
import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.recording import FORMAT, VERSION

_MOST_UNWRITTEN_BATCHES = 600  # a minute's worth


class Recorder:
    """Takes events at once. A thread waits for the disk, so that a slow card never stalls us."""

    def __init__(self, folder: Path, name: str, parameters: Mapping[str, object]) -> None:
        self.path = folder / f"{name}_{datetime.now():%Y%m%d_%H%M%S}_{os.getpid()}.jsonl"
        self.problem = ""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
        except OSError as error:
            raise HeightFusionError(
                f"can't record in {folder} ({error.strerror}): set record_folder to a writable one"
            ) from None
        header = {"format": FORMAT, "version": VERSION, "parameters": parameters}
        self._events: list[object] = [header]
        self._batches: list[str] = []
        self._disk = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self.add = self._events.append

    def flush(self) -> None:
        """Hand the events so far to the disk, unless it is still busy with earlier ones."""
        if self._events and not self.problem:
            self._batches.append("\n".join(map(json.dumps, self._events)) + "\n")
        self._events.clear()
        if len(self._batches) > _MOST_UNWRITTEN_BATCHES:
            self.problem = "the disk doesn't keep up"
        if self.problem:
            self._batches.clear()  # a recording with a hole would replay a different flight
        elif self._batches and (self._writing is None or self._writing.done()):
            self._writing = self._disk.submit(self._write, "".join(self._batches).encode())
            self._batches.clear()

    def close(self) -> None:
        if self._writing:
            self._writing.result()
        self.flush()
        self._disk.shutdown()
        self._file.close()

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self.problem = str(error.strerror)
