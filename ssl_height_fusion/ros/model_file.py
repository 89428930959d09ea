"""Keeps what was learned about the vehicle from one start to the next."""

import json
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import Parameters

FORMAT, VERSION = "ssl_height_fusion model", 2  # 1 has no model_habits or model_pairs
_LARGEST_BYTES = 1 << 20


class ModelFile:
    """`values` are the parameters for a warm start. A file we can't use is never overwritten."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.values: Mapping[str, Value] = {}
        self.unusable = self.unwritable = ""
        self._disk = ThreadPoolExecutor(1)
        with suppress(OSError):  # a node that was killed while it saved left its draft
            for each in self.path.parent.iterdir():
                if re.fullmatch(rf"\.{re.escape(self.path.name)}\.\d+", each.name):
                    each.unlink()
        try:
            self.values = self._read()
        except FileNotFoundError:
            pass
        except OSError as error:
            self.unusable = str(error.strerror)
        except HeightFusionError as error:
            self.unusable = str(error).partition(":")[0]
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            self.unusable = "truncated, or not a model file"
        self._saved: Mapping[str, Value] = self.values

    def save(self, learned: Mapping[str, Value]) -> None:
        """Start writing, if there is anything new."""
        if learned and learned != self._saved and not self.unusable:
            self._disk.submit(self._write, learned)

    def close(self) -> None:
        self._disk.shutdown()

    def _read(self) -> dict[str, Value]:
        with self.path.open("rb") as file:
            content = json.loads(file.read(_LARGEST_BYTES))
        model = content["model"] if content["format"] == FORMAT else None
        if model is not None and content["version"] not in (1, VERSION):
            raise HeightFusionError("written by a newer version")
        if model is None or not all(name.startswith("model_") for name in model):
            raise ValueError
        checked = Parameters().updated(model)
        return {name: getattr(checked, name) for name in model}

    def _write(self, learned: Mapping[str, Value]) -> None:
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("w", encoding="utf-8") as file:
                file.write(json.dumps({"format": FORMAT, "version": VERSION, "model": learned}))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
            self._saved, self.unwritable = learned, ""
        except OSError as error:
            self.unwritable = str(error.strerror)
            with suppress(OSError):
                draft.unlink()
