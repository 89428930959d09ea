"""Accuracy on the real flights: python -m benchmarks.accuracy [held-out FOLDER | parts | warm]

Runs the cases of the scorer that comes with the flights, in two processes of its own.
"""

import json
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.flights import FLIGHTS, real
from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.smoothing import smooth
from ssl_height_fusion.core.adaptive import mapping, schedule, surfaces
from ssl_height_fusion.core.adaptive.method import AdaptiveMethod
from ssl_height_fusion.logs.flight import Flight

sys.path.append(str(FLIGHTS))
sys.dont_write_bytecode = True
scorer = import_module("score")
INDEX = json.loads((FLIGHTS / "baselines.json").read_text())
VEHICLES = {name: entry["vehicle"] for name, entry in INDEX.items()}
_PAUSED = property(lambda _: False, lambda *_: None)
WITHOUT: dict[str, Callable[[], Any]] = {
    "learning": lambda: patch.object(AdaptiveMethod, "learning_enabled", _PAUSED, create=True),
    "the kNN": lambda: patch.object(mapping.Pairs, "add", lambda *_: False),
    "the range's likelihood": lambda: patch.object(surfaces, "learn", lambda known, *_: known),
}
Run = Callable[[Flight], pd.DataFrame]


def _scored(run: Run, name: str) -> list[dict[str, Any]]:
    rows, entry = [], INDEX[name]
    for sensors in ("no_imu", "imu"):
        for case in scorer.cases(FLIGHTS, name, entry["airborne_s"], sensors == "imu"):
            estimates = run(Flight(name, case.log.reset_index(drop=True)))
            measured = scorer.measure(case, *estimates.iloc[:, :3].to_numpy(float).T)
            labels = {"sensors": sensors, "vehicle": VEHICLES[name], "case": case.kind}
            rows.append(labels | measured | entry[sensors][case.kind])
    return rows


def scores(run: Run = replay) -> pd.DataFrame:
    with ProcessPoolExecutor(2) as pool:
        return pd.DataFrame(
            [row for rows in pool.map(partial(_scored, run), INDEX) for row in rows]
        )


def show(title: str, table: pd.DataFrame) -> None:
    print(f"{title}; the paper's flight as logged: {table.mae.iloc[0]:.3f} m")
    for sensors, rows in table.groupby("sensors", sort=False):
        print(f"  {sensors}", scorer.summarise(rows))
        print(
            "   ",
            {name: scorer.summarise(its)["vs_fixed_ekf"] for name, its in rows.groupby("vehicle")},
        )


def _held_out(folder: Path, flight: Flight) -> pd.DataFrame:
    """With the weights whose file names this vehicle as left out."""
    (path,) = (
        each for each in folder.glob("*.npz") if VEHICLES[flight.name] in each.stem.split("+")
    )
    with patch.object(schedule, "shipped", partial(schedule.Network.load, path)):
        return replay(flight)


def _without(part: str, flight: Flight) -> pd.DataFrame:
    with WITHOUT.get(part, nullcontext)():
        return replay(flight, {"surface_model": part != "several surfaces"})


@cache
def _model(name: str) -> Mapping[str, object]:
    """As `model_file` would hold it after the vehicle's other flights."""
    model: Mapping[str, object] = {}
    for other in (each for each in INDEX if VEHICLES[each] == VEHICLES[name] and each != name):
        seen: list[HeightEstimator] = []
        replay(real(other), model, lambda _, estimator, seen=seen: seen.append(estimator), np.inf)
        model = seen[-1].learned() or model
    return model


def _warm(flight: Flight) -> pd.DataFrame:
    return replay(flight, _model(flight.name))


def main(what: str = "", folder: str = "") -> None:
    if what == "held-out":
        show("Weights trained without the vehicle", scores(partial(_held_out, Path(folder))))
    elif what == "parts":
        for part in (*WITHOUT, "several surfaces"):
            show(f"Without {part}", scores(partial(_without, part)))
    elif what == "warm":
        show("From the vehicle's other flights", scores(_warm))
    else:
        show("Live", scores())
        show("Smoothed", scores(smooth))


if __name__ == "__main__":
    main(*sys.argv[1:])
