"""The published method's learned mapping: fitted by scikit-learn, kept as a table."""

from bisect import bisect
from collections.abc import Generator
from functools import cache
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.paper.theory import conditional_variance

NEIGHBOURS = 3
_HOLD_OUT_EVERY = 4
_QUERIES_PER_SLICE = 160
_SCALE_PRIOR_M2 = 0.02
_SCALE_BOUNDS = (0.4, 1.5)


class Line(NamedTuple):
    """Pressure altitude as a height. The paper fits this to motion capture; we have the range."""

    scale: float
    centre_altitude_m: float
    centre_height_m: float
    misfit_m2: float = 0.0  # what the range sensor's noise doesn't explain

    def height_m(self, altitude_m: float) -> float:
        """The height at this pressure altitude."""
        return self.centre_height_m + self.scale * (altitude_m - self.centre_altitude_m)


class Model(NamedTuple):
    """The kNN from the secondary cue to the primary, and how it did on pairs held out."""

    edges: list[float]
    heights_m: list[float]
    lowest: float
    highest: float
    conditional_variance_m2: float
    residual_m2: float
    primary_spread_m2: float
    explained_m2: float

    def predict(self, secondary: float) -> float:
        """The mean of the three nearest neighbours."""
        return self.heights_m[bisect(self.edges, secondary)]

    def beyond(self, secondary: float, margin: float = 0.0) -> float:
        """How far a reading lies outside what was seen, with that span narrowed at both ends."""
        margin = min(margin, (self.highest - self.lowest) / 2.0)
        return max(self.lowest + margin - secondary, secondary - self.highest + margin, 0.0)


def fit_line(altitudes_m: Floats, heights_m: Floats, range_noise_m2: float) -> Line:
    """Regress pressure on range, so that barometer noise can't flatten the line in a hover."""
    covariance = np.cov(altitudes_m, heights_m)
    moved_m2 = max(covariance[1, 1] - range_noise_m2, 0.0)
    scale = (moved_m2 + _SCALE_PRIOR_M2) / (max(covariance[0, 1], 0.0) + _SCALE_PRIOR_M2)
    scale = float(np.clip(scale, *_SCALE_BOUNDS))
    misfit_m2 = max(float(np.var(heights_m - scale * altitudes_m)) - range_noise_m2, 0.0)
    return Line(scale, float(altitudes_m.mean()), float(heights_m.mean()), misfit_m2)


def fit_model(secondary: Floats, primary_m: Floats) -> Generator[None, None, Model]:
    """Fit the mapping, pausing after each millisecond or so of work."""
    from sklearn.neighbors import KNeighborsRegressor  # which takes a second to load

    held_out = np.arange(len(secondary)) % _HOLD_OUT_EVERY == 1
    regressor = KNeighborsRegressor(NEIGHBOURS, algorithm="kd_tree")
    regressor.fit(secondary[~held_out, None], primary_m[~held_out])
    yield
    # On a line the neighbours change only halfway between a point and its k-th successor,
    # so one query per cell gives the exact mapping.
    seen = np.sort(secondary[~held_out])
    edges = np.unique((seen[:-NEIGHBOURS] + seen[NEIGHBOURS:]) / 2.0)
    cells = np.concatenate([edges[:1] - 1.0, (edges[:-1] + edges[1:]) / 2.0, edges[-1:] + 1.0])
    heights_m: list[float] = []
    for start in range(0, len(cells), _QUERIES_PER_SLICE):
        heights_m += regressor.predict(cells[start : start + _QUERIES_PER_SLICE, None]).tolist()
        yield
    learned_m = np.array(heights_m)[np.searchsorted(edges, secondary[held_out], side="right")]
    (learned_m2, shared_m2), (_, primary_m2) = np.cov(learned_m, primary_m[held_out]).tolist()
    return Model(
        edges=edges.tolist(),
        heights_m=heights_m,
        lowest=float(seen[0]),
        highest=float(seen[-1]),
        conditional_variance_m2=conditional_variance(learned_m2, shared_m2, primary_m2),
        residual_m2=float(np.mean((learned_m - primary_m[held_out]) ** 2)),
        primary_spread_m2=float(primary_m.var()),
        explained_m2=shared_m2**2 / learned_m2 if shared_m2 > 0.0 and learned_m2 > 0.0 else 0.0,
    )


@cache
def warm_up() -> None:
    """Pay for scikit-learn's first fit, ten times slower than the rest, before the flight."""
    ramp = np.arange(24.0)
    list(fit_model(ramp, ramp))
