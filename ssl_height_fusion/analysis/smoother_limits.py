"""What readings past the range sensor's limits say about the height."""

import numpy as np
from scipy.special import ndtr

from ssl_height_fusion.analysis.graph_model import Inference
from ssl_height_fusion.analysis.graph_nodes import CEILING, Nodes, stretches
from ssl_height_fusion.analysis.smoother_inputs import Run
from ssl_height_fusion.core.adaptive.dynamics import SEES_RANGE, Floats
from ssl_height_fusion.core.records import Verdict

_BLIND_MARGIN_M = 0.3
_BLIND_WORTH = 0.4  # readings per node, however fast they come
_CEILING_MARGIN_M, _CEILING_SIGMAS = 0.05, 4.0
_CEILING_NEWS_S = 1.0  # lost echoes closer in time than this say the same thing


def blind_readings(run: Run) -> tuple[Floats, Floats, Floats]:
    """Each "too close" near the ground as a vague reading: times, heights and precisions."""
    rows = run.rows[run.rows["range_verdict"] == Verdict.TOO_CLOSE.value]
    rows = rows[rows["height_m"] < rows["blind_m"] + _BLIND_MARGIN_M]
    times_s, middles_m = rows["taken_s"].to_numpy(), rows["blind_m"].to_numpy() / 2.0
    nodes = run.grid.node(times_s)
    return times_s, middles_m, _BLIND_WORTH / middles_m**2 / np.bincount(nodes)[nodes]


def with_ceiling(run: Run, nodes: Nodes, inference: Inference) -> Nodes:
    """Factors that lift the height over the ceiling where the echo was lost there.

    "Above the ceiling" is not Gaussian, so each is a step of expectation propagation.
    """
    ranges, rows = run.ranges, run.rows[run.rows["range_verdict"] != ""]
    lost = rows["range_verdict"].to_numpy() == Verdict.NO_ECHO.value
    if not (lost.any() and ranges.vouched.any()):
        return nodes
    highest = np.where(ranges.vouched, ranges.heights_m, -np.inf).argmax()
    top_m, noise_m2 = ranges.heights_m[highest], ranges.variances_m2[highest]
    height_m, variance_m2 = inference.mean(SEES_RANGE), inference.variance(SEES_RANGE)
    reach_m = height_m + _CEILING_MARGIN_M + _CEILING_SIGMAS * np.sqrt(variance_m2 + noise_m2)
    above, places = np.zeros(len(height_m), bool), run.grid.node(rows["taken_s"].to_numpy())
    for stretch in stretches(lost):
        above[places[stretch]] = (reach_m[places[stretch]] > top_m).all()

    old_precision = nodes.precisions[:, CEILING]
    old_pull = old_precision * nodes.values[:, CEILING]
    others_m2 = 1.0 / np.maximum(1.0 / variance_m2 - old_precision, 1e-6)
    others_m = others_m2 * (height_m / variance_m2 - old_pull)
    sigma_m = np.sqrt(others_m2 + noise_m2)
    clearance = np.clip((others_m - top_m) / sigma_m, -5.0, 5.0)
    lift = np.exp(-0.5 * clearance**2) / np.sqrt(2.0 * np.pi) / ndtr(clearance)
    narrowing = lift * (lift + clearance) / sigma_m**2
    precision = narrowing / (1.0 - others_m2 * narrowing)
    precision *= above * np.minimum(nodes.step_s / _CEILING_NEWS_S, 1.0)
    pull = precision * (others_m + sigma_m / (lift + clearance))
    if old_precision.any():  # all move at once, so only half way
        precision, pull = (precision + old_precision) / 2.0, (pull + old_pull) / 2.0
    return nodes.with_sensor(CEILING, pull / np.maximum(precision, 1e-300), precision)
