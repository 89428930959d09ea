"""From flights to the chains of nodes that a model is learned on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.analysis.evaluation.reference import Reference, find_reference
from ssl_height_fusion.analysis.evaluation.scores import score
from ssl_height_fusion.analysis.graph_model import Model
from ssl_height_fusion.analysis.graph_nodes import RANGE, TRUTH, Mask, Nodes, sampled
from ssl_height_fusion.analysis.heights import range_alone
from ssl_height_fusion.analysis.replay import flight_parameters
from ssl_height_fusion.analysis.smoother_echoes import left_out, reshaped, weigh
from ssl_height_fusion.analysis.smoother_inputs import Learned, Run, runs
from ssl_height_fusion.analysis.smoother_rounds import Smoothed, solve
from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.method import GROUNDED_M
from ssl_height_fusion.core.adaptive.surfaces import FEATURES, Surfaces, features
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight

_TRUTH_NOISE_M = 0.003
_WINDY_SCALE = 0.2
_MOST_NODES = 3600
_LEAST_DELAY_S, _MOST_DELAY_S = 0.02, 0.5
_TIMED_INTERVAL_S = 0.25  # between slower readings, interpolation passes for a delay


class Training(NamedTuple):
    """Airborne stretches, the smoother's model of them, and how late the ranges were."""

    nodes: Nodes
    start: Learned
    delay_s: float


def training(
    flights: Sequence[Flight],
    settings: Mapping[str, object] | None = None,
    surfaces: Surfaces | None = None,
) -> Training:
    """The ranges' precisions are by `surfaces`: unless given, those of the longest flight."""
    given = [flight_parameters(flight, settings) for flight in flights]
    references = list(map(find_reference, flights, given))
    lags_s = list(map(_lag_s, flights, given, references))
    delay_s = given[0].range_delay_s or _delay_s(lags_s)
    solved = [
        (run, solve(run), reference, np.nan_to_num(lag_s - delay_s))
        for flight, reference, lag_s in zip(flights, references, lags_s, strict=True)
        for run in runs(flight, {**(settings or {}), "range_delay_s": delay_s})
    ]
    aloft = [_airborne(smoothed).sum() for _, smoothed, *_ in solved]
    longest, its_solve, *_ = solved[int(np.argmax(aloft))]
    surfaces = surfaces or _as_smoothed(longest, its_solve)
    chains = [chain for each in solved for chain in _chains(*each, surfaces)]
    if not chains:
        raise HeightFusionError(
            f"too few ranges above {GROUNDED_M} m to learn from and check on: give a longer flight"
        )
    vectors = [smoothed.inference.model.vector() for _, smoothed, *_ in solved]
    model = Model.from_vector(np.average(vectors, 0, aloft))
    # Wind that grows with height passes for a small change of scale, which onboard is resisted.
    if abs(np.log(model.scale / longest.learned.model.scale)) < _WINDY_SCALE:
        model = model._replace(scale=longest.learned.model.scale)
    start = Learned(model, longest.learned.scale_error, surfaces)
    return Training(sampled(chains, _MOST_NODES), start, delay_s)


def _lag_s(flight: Flight, parameters: Parameters, reference: Reference) -> float:
    """Of the range's stamps behind the truth, or NaN if that doesn't show."""
    ranges = range_alone(flight, parameters)
    if not (reference.is_truth and ranges["time_s"].diff().median() < _TIMED_INTERVAL_S):
        return np.nan
    despiked = ranges.assign(height_m=ranges["height_m"].rolling(5, 1, center=True).median())
    found = score(despiked, reference.in_flight())
    return np.nan if found is None or found.lag_s is None else found.lag_s


def _delay_s(lags_s: Sequence[float]) -> float:
    lag_s = float(np.median([each for each in lags_s if np.isfinite(each)] or [0.0]))
    return lag_s if _LEAST_DELAY_S <= lag_s <= _MOST_DELAY_S else 0.0


def _as_smoothed(run: Run, smoothed: Smoothed) -> Surfaces:
    """The onboard surfaces, with their noise raised to what the smoother settled on."""
    surfaces, settled_m2 = run.learned.surfaces, run.ranges.variances_m2
    if not len(settled_m2):
        return surfaces
    readings = left_out(run, smoothed.inference)
    weigh(run.ranges, surfaces, readings, 0.0 * settled_m2)
    views = features(readings.height_m, readings.tilt_rad)
    excess = np.log(settled_m2 / run.ranges.variances_m2)
    level: Floats = excess.mean() * (np.arange(FEATURES) < FEATURES - 1)
    course = np.linalg.solve(views.T @ views + np.eye(FEATURES), views.T @ (excess - excess.mean()))
    run.ranges.variances_m2 = settled_m2
    return reshaped(surfaces, level + course)


def _airborne(smoothed: Smoothed) -> Mask:
    """On the ground the barometer is in the rotors' wash and the range at its floor."""
    height_m = smoothed.inference.nodes.height_m
    return np.asarray((height_m > GROUNDED_M) & ~(smoothed.stuck & (height_m < 2.0 * GROUNDED_M)))


def _chains(
    run: Run, smoothed: Smoothed, reference: Reference, shift_s: float, surfaces: Surfaces
) -> list[Nodes]:
    ranges, nodes = run.ranges, smoothed.inference.nodes
    weigh(ranges, surfaces, left_out(run, smoothed.inference), 0.0 * ranges.variances_m2)
    weights = ranges.trust * ~ranges.held / ranges.variances_m2
    nodes = nodes.with_sensor(RANGE, *run.grid.averaged(ranges.times_s, ranges.heights_m, weights))
    # What hindsight knew of the motion and the noise is no part of the model.
    nodes = nodes._replace(factors=np.ones_like(nodes.factors), speed_mps=0.0 * nodes.speed_mps)
    if reference.is_truth:
        inside = np.isin(reference.times_s, run.rows["stamp_s"])
        truth = reference.times_s + shift_s, reference.heights_m + reference.mounting_offset_m
        heights_m, counts, leads_s = run.grid.averaged(*truth, inside.astype(float))
        nodes = nodes.with_sensor(TRUTH, heights_m, (counts > 0) / _TRUTH_NOISE_M**2, leads_s)
    return nodes.chains(_airborne(smoothed))
