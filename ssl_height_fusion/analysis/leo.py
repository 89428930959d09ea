"""The losses that `tune` descends, each a signed sum of graphs' minus log Z.

LEO is Sodhi et al.'s energy-based loss. Truth covers the height only, so the other states are
integrated out on both sides: the loss is log Z(free) - log Z(height clamped to the truth).
"""

import numpy as np

from ssl_height_fusion.analysis.graph_fit import Objective
from ssl_height_fusion.analysis.graph_nodes import IMU, PRESSURE, RANGE, TRUTH, Nodes, joined
from ssl_height_fusion.analysis.hiding import GAP_PERIOD_S, GAP_S

_GAP_PHASES_S = (3.0, 10.5)
_CLAMP_EVERY_S = 0.5  # any denser, and the loss is about the truth's smoothness, not the height


def leo(nodes: Nodes) -> Objective:
    """How unlikely the truth is, given the sensors, with the range hidden now and then."""
    ticks = np.floor(np.cumsum(nodes.step_s) / _CLAMP_EVERY_S + 1e-6)
    clamped = with_gaps(nodes.without(TRUTH, np.diff(ticks, prepend=-1.0) == 0.0))
    return [(1.0, clamped), (-1.0, clamped.only(RANGE, PRESSURE, IMU))]


def surrogate(nodes: Nodes) -> Objective:
    """How unlikely each sensor is on its own, given the truth; and the truth's own motion."""
    sensors = [each for each in (RANGE, PRESSURE, IMU) if nodes.precisions[:, each].any()]
    alone = [(1.0, nodes.only(each, TRUTH)) for each in sensors]
    return [*alone, (1.0 - len(sensors), nodes.only(TRUTH))]


def self_supervised(nodes: Nodes) -> Objective:
    """How unlikely the hidden ranges are, given the rest. None is both target and evidence."""
    nodes = nodes.only(RANGE, PRESSURE, IMU)
    return [(float(len(_GAP_PHASES_S)), nodes), (-1.0, with_gaps(nodes))]


def with_gaps(nodes: Nodes) -> Nodes:
    """Copies of the chains, with the range hidden at other times in each."""
    times_s = np.cumsum(nodes.step_s)
    hidden = [(times_s - phase_s) % GAP_PERIOD_S < GAP_S for phase_s in _GAP_PHASES_S]
    return joined([nodes.without(RANGE, each) for each in hidden])


LOSSES = {"leo": leo, "surrogate": surrogate, "self": self_supervised}
