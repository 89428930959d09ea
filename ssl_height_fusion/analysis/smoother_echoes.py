"""The robust part of the graph: weighs each range by the surface model, given all the others."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from ssl_height_fusion.analysis.graph_model import Inference
from ssl_height_fusion.analysis.graph_nodes import RANGE
from ssl_height_fusion.analysis.smoother_inputs import Run
from ssl_height_fusion.analysis.smoother_ranges import Ranges
from ssl_height_fusion.core.adaptive.dynamics import SEES_RANGE, SEES_SPEED, Floats
from ssl_height_fusion.core.adaptive.range_gate import MIN_GATE_M
from ssl_height_fusion.core.adaptive.surface_fit import SEGMENT
from ssl_height_fusion.core.adaptive.surfaces import (
    LOG_VARIANCE,
    WEIGHT_LIMIT,
    Readings,
    Surfaces,
    densities,
    features,
    log_likelihoods,
)

_SURFACE_READINGS = 2 * SEGMENT + 1
_LEAST_CHANCE = 0.1
_CROWD = 7


def left_out(run: Run, inference: Inference) -> Readings:
    """Each reading against the height that the graph gives without the ranges in its node."""
    ranges, solution = run.ranges, inference.solution
    nodes = run.grid.node(ranges.times_s)
    variance_m2 = solution.variances(solution.graph.rows[:, RANGE, None])[:, 0]
    own_share = np.minimum(variance_m2 * solution.graph.precisions[:, RANGE], 1.0 - 1e-6)
    without_m = inference.mean(SEES_RANGE) - solution.misses[:, RANGE] * own_share / (
        1.0 - own_share
    )
    leads_s = ranges.times_s - run.grid.times_s[nodes]
    expected_m = without_m[nodes] + leads_s * inference.mean(SEES_SPEED)[nodes]
    known_m2 = (variance_m2 / (1.0 - own_share))[nodes]
    ones = np.ones(len(nodes))
    return Readings(
        expected_m, ranges.tilts_rad, ranges.heights_m - expected_m, known_m2, ones, 0 * ones
    )


def reshaped(surfaces: Surfaces, shape: Floats) -> Surfaces:
    """With a model's change to the range's noise."""
    weights = surfaces.weights.copy()
    weights[:, LOG_VARIANCE] += shape
    return Surfaces(weights.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT), surfaces.shares)


def weigh(ranges: Ranges, surfaces: Surfaces, readings: Readings, least_m2: Floats) -> None:
    """Set each reading's noise and the chance that it is a true echo."""
    if not len(ranges.times_s):
        return
    behaviour = surfaces.behaviour(features(readings.height_m, readings.tilt_rad))
    behaviour = behaviour._replace(variance_m2=np.maximum(behaviour.variance_m2, least_m2))
    true, short, long = densities(behaviour, readings)
    evidence = log_likelihoods(behaviour, readings, true + short + long)
    nearby = _SURFACE_READINGS * uniform_filter1d(evidence, _SURFACE_READINGS)
    belief = softmax(nearby + np.log(surfaces.shares)[:, None], axis=0)
    ranges.variances_m2 = 1.0 / np.sum(belief / behaviour.variance_m2, axis=0)
    chance = np.sum(belief * true / (true + short + long), axis=0)
    chance[np.abs(readings.residual_m) < MIN_GATE_M] = 1.0
    # A rejected reading can come near by luck: if the estimate is vague, or in a crowd of them.
    crowded = uniform_filter1d(ranges.trust, _CROWD) < 0.3
    vague = readings.known_variance_m2 > np.maximum(MIN_GATE_M**2, 2.0 * ranges.variances_m2)
    chance[((vague | crowded) & (ranges.trust == 0.0)) | (chance < _LEAST_CHANCE)] = 0.0
    ranges.trust = np.where(ranges.vouched, 1.0, chance)
