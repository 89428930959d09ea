"""What each part of the adaptive method is worth: python -m benchmarks.accuracy

Runs the cases of the scorer that comes with the real flights, in this process.
"""

import json
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.flights import FLIGHTS, print_row, real
from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.core.adaptive import learner
from ssl_height_fusion.core.adaptive.ceiling import Ceiling
from ssl_height_fusion.core.adaptive.correction import NO_CORRECTION
from ssl_height_fusion.core.adaptive.dynamics import Noise
from ssl_height_fusion.core.adaptive.scale_fit import Scale
from ssl_height_fusion.core.adaptive.surface_learner import SurfaceLearner
from ssl_height_fusion.core.adaptive.surfaces import Readings
from ssl_height_fusion.logs.flight import Flight

sys.path.append(str(FLIGHTS))
sys.dont_write_bytecode = True
scorer = import_module("score")
INDEX = json.loads((FLIGHTS / "baselines.json").read_text())
WITHOUT: dict[str, Callable[[], Any]] = {
    "nothing": nullcontext,
    "kNN correction": lambda: patch.object(learner, "fit_correction", lambda *_: NO_CORRECTION),
    "learned scale": lambda: patch.object(learner, "fit_scale", lambda *_: Scale()),
    "learned noise": lambda: patch.object(learner, "fit_noise", lambda *_: Noise()),
    "learned range likelihood": lambda: patch.object(SurfaceLearner, "add", lambda *_: None),
    "ceiling": lambda: patch.object(Ceiling, "lose", lambda *_: None),
}


@cache
def cases(imu: bool) -> list[Any]:
    return [
        case
        for name, entry in INDEX.items()
        for case in scorer.cases(FLIGHTS, name, entry["airborne_s"], imu)
    ]


def scores(imu: bool, settings: Callable[[str], dict[str, Any]] = lambda _: {}) -> pd.DataFrame:
    rows = []
    for case in cases(imu):
        log = Flight(case.flight, case.log.reset_index(drop=True))
        estimates = replay(log, settings(case.flight))[["time_s", "height_m", "variance_m2"]]
        baselines = INDEX[case.flight]["imu" if imu else "no_imu"][case.kind]
        measured = scorer.measure(case, *estimates.to_numpy().T)
        labels = {"vehicle": vehicle(case.flight), "flight": case.flight, "case": case.kind}
        rows.append(labels | measured | baselines)
    return pd.DataFrame(rows)


def ratio(table: pd.DataFrame) -> float:
    return float(scorer.summarise(table)["vs_fixed_ekf"])


def after(flight: Flight) -> HeightEstimator:
    seen: list[HeightEstimator] = []
    replay(flight, None, lambda _, estimator: seen.append(estimator), np.inf)
    return seen[-1]


def vehicle(flight: str) -> str:
    return str(INDEX[flight]["vehicle"])


def parts() -> None:
    print_row("without", "no IMU", "IMU", "the paper's flight, m")
    results = {}
    for name, patched in WITHOUT.items():
        with patched():
            results[name] = scores(False), scores(True)
    results["several surfaces"] = (
        scores(False, lambda _: {"surface_model": False}),
        scores(True, lambda _: {"surface_model": False}),
    )
    for name, (plain, inertial) in results.items():
        print_row(name, ratio(plain), ratio(inertial), f"{plain.mae.iloc[0]:.3f}")
    plain, inertial = results["nothing"]
    paired = plain.merge(inertial, on=["flight", "case"])
    gain = np.exp(np.log(paired.mae_y / paired.mae_x).groupby(paired.flight.map(vehicle)).mean())
    print("Error with the IMU over that without:", gain.round(2).to_dict())
    for table in (plain, inertial):
        print(
            "By vehicle:",
            {name: ratio(rows) for name, rows in table.groupby(table.flight.map(vehicle))},
        )


def leaving_vehicles_out() -> None:
    """Each vehicle starts from the mean of what was learned on the others, not from our priors."""
    learned = {name: np.log(after(real(name)).method.learner.noise) for name in INDEX}
    means = pd.DataFrame(learned).T.groupby(vehicle).median()

    def others(flight: str) -> dict[str, Any]:
        return {"model_noise": np.exp(means.drop(vehicle(flight)).median()).tolist()}

    with patch.object(learner, "_WARM_SPREAD", 1.0):
        print(
            "Priors from the other vehicles:",
            ratio(scores(False, others)),
            ratio(scores(True, others)),
        )


def warm_start() -> None:
    """The first 20 s in the air of each quiver flight, from each other quiver flight's model."""
    models = {name: after(real(name)).learned() for name in INDEX if vehicle(name) == "quiver"}
    for imu in (False, True):
        logs = []
        for case in cases(imu):
            early = case.times < INDEX[case.flight]["airborne_s"][0] + 20.0
            if case.flight not in models or early.sum() < 20:
                continue
            log = Flight(
                case.flight,
                case.log[case.log.time_s <= case.times[early][-1]].reset_index(drop=True),
            )
            part = scorer.Case(
                case.flight, case.kind, log, case.times[early], case.reference[early]
            )
            cold, *warm = (
                scorer.measure(part, *replay(log, model).iloc[:, :3].to_numpy().T)["mae"]
                for model in ({}, *(model for name, model in models.items() if name != case.flight))
            )
            logs += [np.log(each / cold) for each in warm]
        print(f"Warm start over cold, IMU {imu}: {np.exp(np.mean(logs)):.2f} in {len(logs)} runs")


def held_out_gain_nats(flight: Flight) -> float:
    """On the later half: the model then in use, over the best Gaussian for the earlier half."""
    seen, ours, add = [], [], SurfaceLearner.add

    def noting(self: SurfaceLearner, time_s: float, reading: tuple[float, ...]) -> None:
        if not reading[-1]:
            likelihoods = self.surfaces.log_likelihoods(Readings(*np.array(reading)[:, None]))
            ours.append(np.log(self.surfaces.shares @ np.exp(likelihoods[:, 0])))
            seen.append(reading)
        add(self, time_s, reading)

    with patch.object(SurfaceLearner, "add", noting):
        after(flight)
    readings, half = Readings(*np.array(seen).T), len(seen) // 2
    noises_m2 = np.geomspace(0.003, 3.0, 100)[:, None] ** 2
    spreads_m2 = readings.known_variance_m2 + readings.noisy_ends * noises_m2
    gaussians = -0.5 * (readings.residual_m**2 / spreads_m2 + np.log(2 * np.pi * spreads_m2))
    best = gaussians[:, :half].sum(axis=1).argmax()
    return float(np.mean(ours[half:]) - gaussians[best, half:].mean())


def main() -> None:
    parts()
    leaving_vehicles_out()
    warm_start()
    print(
        "Nats a reading over one Gaussian:",
        {name: round(held_out_gain_nats(real(name)), 3) for name in INDEX},
    )


if __name__ == "__main__":
    main()
