"""Solves a run's graph again and again, refitting its model and reweighting its factors."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ssl_height_fusion.analysis.graph_fit import Prior, descend
from ssl_height_fusion.analysis.graph_model import Inference, Model
from ssl_height_fusion.analysis.graph_nodes import PRESSURE, RANGE, Mask, Nodes, sampled
from ssl_height_fusion.analysis.smoother_echoes import left_out, weigh
from ssl_height_fusion.analysis.smoother_inputs import Run
from ssl_height_fusion.analysis.smoother_limits import blind_readings, with_ceiling
from ssl_height_fusion.core.adaptive import dynamics
from ssl_height_fusion.core.adaptive.dynamics import CRUISE, SEES_RANGE, Floats
from ssl_height_fusion.core.adaptive.method import GROUNDED_M
from ssl_height_fusion.core.adaptive.surfaces import features

_ROUNDS = 2
_BLIND_OFFSET_M2 = 0.3**2  # a node: ground effect is at its worst, with no range to show it
_FIT_NODES, _FIT_STEPS, _FIT_SPREAD, _LEAST_SCALE_ERROR = 1500, 6, 0.2, 0.1
_SHARED_NOISE = 3.0  # neighbouring ranges err together, so their scatter understates the noise
# Sources that grow together, the nodes over which they do, and the evidence that it takes.
_BURSTS = (
    ([dynamics.BY_ROUGHNESS], 10.0, 5.0),
    ([dynamics.BY_PRESSURE], 10.0, 10.0),
    ([dynamics.BY_FLUTTER, dynamics.BY_GUST], 10.0, 3.0),
    ([dynamics.BY_DRIFT], 3.0, 1.0),
    ([dynamics.BY_CRUISE, dynamics.BY_SWAY], 10.0, 2.0),
    ([dynamics.BY_IMU, dynamics.BY_IMU_BIAS], 10.0, 2.0),
)


class Smoothed(NamedTuple):
    """The last solve, and the nodes where the range would read the same if the vehicle moved."""

    inference: Inference
    stuck: Mask


def solve(run: Run) -> Smoothed:
    """Also leaves the final trust and noise of each reading in the run's ranges."""
    ranges, blind = run.ranges, blind_readings(run)
    stuck = np.zeros(len(run.grid.times_s), bool)
    stuck[run.grid.node(blind[0])] = True
    nodes = run.nodes._replace(offset_m2=run.nodes.offset_m2 + _BLIND_OFFSET_M2 * stuck)
    stuck[run.grid.node(ranges.times_s[ranges.held])] = True

    def with_ranges(nodes: Nodes) -> Nodes:
        echoes = ranges.times_s, ranges.heights_m, ranges.trust / ranges.variances_m2
        both = map(np.concatenate, zip(echoes, blind, strict=True))
        return nodes.with_sensor(RANGE, *run.grid.averaged(*both))

    model = _refitted(run, with_ranges(nodes), stuck)
    heights_m = nodes.height_m[run.grid.node(ranges.times_s)]
    ranges.variances_m2 *= np.exp(features(heights_m, ranges.tilts_rad) @ model.shape)
    least_m2, model = _SHARED_NOISE * ranges.variances_m2, Model(model.noise, model.scale)
    inference = Inference(with_ranges(nodes), model)
    for _ in range(_ROUNDS):
        weigh(ranges, run.learned.surfaces, left_out(run, inference), least_m2)
        nodes = with_ceiling(run, nodes, inference)._replace(
            height_m=inference.mean(SEES_RANGE),
            speed_mps=inference.mean(dynamics.summing(CRUISE)),
            factors=_factors(inference),
        )
        del inference  # before the next takes as much memory
        inference = Inference(with_ranges(nodes), model)
    return Smoothed(inference, stuck)


def _refitted(run: Run, nodes: Nodes, stuck: Mask) -> Model:
    """The likeliest model near the onboard one.

    Noise that grows with the speed or the measured acceleration would let the readings explain
    themselves, so the fit goes without those, and the IMU keeps its onboard model.
    """
    model, scale_error, _ = run.learned
    nodes = nodes.only(RANGE, PRESSURE)._replace(speed_mps=0.0 * nodes.speed_mps)
    chains = nodes.chains(~stuck & (nodes.height_m > GROUNDED_M))
    if not chains:
        return model
    prior = Prior.around(model, max(scale_error, _LEAST_SCALE_ERROR), _FIT_SPREAD)
    return descend([(1.0, sampled(chains, _FIT_NODES))], prior, model, _FIT_STEPS)


def _factors(inference: Inference) -> Floats:
    """Heavy tails: a source's variance grows around the places where it misfits."""
    factors, misfits = inference.nodes.factors.copy(), inference.misfits()
    for sources, width, evidence in _BURSTS:
        seen, expected = (
            gaussian_filter1d(each[:, sources].sum(axis=1), width) * width * np.sqrt(2.0 * np.pi)
            for each in misfits
        )
        grown = (factors[:, sources[0]] * seen + evidence) / (expected + evidence)
        factors[:, sources] = np.clip(grown, 1.0, 1e6)[:, None]
    return factors
