"""The experiments of de Croon's paper, run again by its own protocols."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsRegressor

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.paper import theory
from ssl_height_fusion.core.paper.model import NEIGHBOURS
from ssl_height_fusion.logs.flight import Flight

# (T, G, F): the primary and the fused error, each as simulated and by formula.
PAPER_TABLE_1 = {
    (6.25, 1.0, 1.0): (0.98, 1.00, 0.47, 0.49),
    (6.25, 1.0, 16.0): (1.02, 1.00, 1.11, 1.15),
    (0.25, 1.0, 1.0): (1.00, 1.00, 0.18, 0.18),
    (0.25, 1.0, 100.0): (1.00, 1.00, 0.25, 0.25),
}
PAPER_THRESHOLD = 11.57
# The primary, secondary and fused error, and how often fusion wins.
PAPER_TABLE_2 = {"sonar": (0.22, 0.20, 0.17, 1.00), "barometer": (0.15, 0.19, 0.14, 0.98)}

DRAWS = 1_000_000
SPLITS = 1000
_SAMPLES = 314
_WINDOW = 0.05


class Errors(NamedTuple):
    """Each cue less the truth: a row for each split, a column for each test sample."""

    primary_m: Floats
    secondary_m: Floats
    fused_m: Floats

    def summary(self) -> tuple[float, ...]:
        """A row of Table 2."""
        primary_m, secondary_m, fused_m = (np.abs(errors_m).mean(axis=1) for errors_m in self)
        columns = primary_m, secondary_m, fused_m, fused_m < primary_m
        return tuple(float(each.mean()) for each in columns)


def simulate_minimal_model(
    variances: tuple[float, float, float], rng: np.random.Generator
) -> tuple[float, float]:
    """The mean squared error of the primary cue and of the fusion, as in section 2.2.4."""
    target, primary_noise, secondary_noise = (rng.normal(0, v**0.5, DRAWS) for v in variances)
    primary, secondary = target + primary_noise, target + secondary_noise
    learned = secondary * (secondary @ primary) / (secondary @ secondary)
    weight = theory.learned_weight(variances[1], learned[np.abs(primary) <= _WINDOW].var())
    fused = primary + weight * (learned - primary)
    return float(np.mean(primary_noise**2)), float(np.mean((fused - target) ** 2))


def table_1(seed: int = 0) -> dict[tuple[float, float, float], tuple[float, ...]]:
    """Our figures, laid out as PAPER_TABLE_1."""
    rng = np.random.default_rng(seed)
    table: dict[tuple[float, float, float], tuple[float, ...]] = {}
    for case in PAPER_TABLE_1:
        primary, fused = simulate_minimal_model(case, rng)
        # The primary cue's expected error is its noise's variance, G (Eq. 7).
        table[case] = primary, case[1], fused, theory.fused_error(*case)
    return table


def samples_of(flight: Flight) -> pd.DataFrame:
    """The paper's flight, one row for each sample."""
    columns = ["time_s", "range_m", "pressure_pa", "truth_m"]
    samples = flight.rows.reindex(columns=columns).groupby("time_s").first()
    if len(samples) != _SAMPLES or not (np.isfinite(samples) & (samples > 0)).all(axis=None):
        raise HeightFusionError(
            f"{flight.name} is not the paper's flight of {_SAMPLES} samples: give its data.mat, "
            "or use `ssl-height evaluate` for other logs"
        )
    return samples


def barometer_height_m(pressure_pa: Floats, truth_m: Floats, fitted_on: NDArray[np.intp]) -> Floats:
    """Eq. 27, then a straight line to the truth. The line absorbs the equation's constants."""
    altitude = -np.log(pressure_pa / pressure_pa.mean())
    line = np.polyfit(altitude[fitted_on], truth_m[fitted_on], 1)
    return np.asarray(np.polyval(line, altitude), float)


def case_study(samples: pd.DataFrame, primary: str, splits: int = SPLITS, seed: int = 0) -> Errors:
    """Section 3.1: random 80/10/10 splits for training, validation and test."""
    sonar_m, pressure_pa, truth_m = samples[["range_m", "pressure_pa", "truth_m"]].to_numpy().T
    cuts = [round(0.8 * len(samples)), round(0.9 * len(samples))]
    rng = np.random.default_rng(seed)
    errors_m = []
    for _ in range(splits):
        train, validate, test = np.split(rng.permutation(len(samples)), cuts)
        if primary == "sonar":
            primary_m, secondary = sonar_m, pressure_pa
        else:
            primary_m, secondary = barometer_height_m(pressure_pa, truth_m, train), sonar_m
        regressor = KNeighborsRegressor(NEIGHBOURS).fit(secondary[train, None], primary_m[train])
        learned_m = regressor.predict(secondary[:, None])
        (learned_m2, shared_m2), (_, primary_m2) = np.cov(learned_m[validate], primary_m[validate])
        weight = theory.learned_weight(
            np.var(primary_m[train] - truth_m[train]),
            theory.conditional_variance(learned_m2, shared_m2, primary_m2),
        )
        fused_m = primary_m + weight * (learned_m - primary_m)
        errors_m.append([(cue_m - truth_m)[test] for cue_m in (primary_m, learned_m, fused_m)])
    return Errors(*np.swapaxes(errors_m, 0, 1))
