"""A flight's readings, averaged into the nodes of its graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssl_height_fusion.core.adaptive.dynamics import TICK_S, Floats

Mask = NDArray[np.bool_]

SENSORS = 5
RANGE, PRESSURE, IMU, CEILING, TRUTH = range(SENSORS)
NODE_S = 4 * TICK_S
_LONGEST_CHAIN, _LEAST_RANGES = 500, 10


class Nodes(NamedTuple):
    """Arrays by node. One instance may hold several chains, end to end."""

    step_s: Floats  # since the node before; 0 starts a chain
    # By node and sensor. Pressures are unscaled, and their precision is their number.
    values: Floats
    precisions: Floats
    leads_s: Floats  # of the readings' mean time over the node's
    # The best guess so far at the situation, on which the noise depends.
    height_m: Floats
    speed_mps: Floats
    accel_mps2: Floats
    tilt_rad: Floats
    factors: Floats  # by node and source of noise: its variance here, over its usual one
    terrain_m2: Floats  # of a step in the ground since the node before
    offset_m2: Floats  # of a step in the barometer
    imu_m2ps2: Floats  # of the speed that the IMU missed

    def with_sensor(
        self, sensor: int, values: Floats, precisions: Floats, leads_s: Floats | float = 0.0
    ) -> "Nodes":
        """With other readings of one sensor."""
        changed = self._replace(
            values=self.values.copy(),
            precisions=self.precisions.copy(),
            leads_s=self.leads_s.copy(),
        )
        changed.values[:, sensor] = np.where(precisions > 0.0, values, 0.0)
        changed.precisions[:, sensor], changed.leads_s[:, sensor] = precisions, leads_s
        return changed

    def only(self, *sensors: int) -> "Nodes":
        """Without the other sensors' readings."""
        return self._replace(precisions=self.precisions * np.isin(np.arange(SENSORS), sensors))

    def without(self, sensor: int, where: Mask) -> "Nodes":
        """With one sensor's readings left out at some nodes."""
        left_out = np.outer(where, np.arange(SENSORS) == sensor)
        return self._replace(precisions=self.precisions * ~left_out)

    def cut(self, part: slice) -> "Nodes":
        """A stretch as a chain of its own, with the relative sensors starting from zero."""
        piece = Nodes(*(field[part].copy() for field in self))
        piece.step_s[0] = 0.0
        for sensor in (PRESSURE, IMU):
            first = (piece.precisions[:, sensor] > 0.0).argmax()
            piece.values[:, sensor] -= piece.values[first, sensor]
        return piece

    def chains(self, chosen: Mask) -> "list[Nodes]":
        """The chosen nodes in chains of under a minute, but for those with too few ranges."""
        pieces: list[Nodes] = []
        for stretch in stretches(chosen):
            count = 1 + (stretch.stop - stretch.start) // _LONGEST_CHAIN
            edges = np.linspace(stretch.start, stretch.stop, count + 1).astype(int)
            pieces += map(self.cut, map(slice, edges[:-1], edges[1:]))
        return [each for each in pieces if (each.precisions[:, RANGE] > 0).sum() >= _LEAST_RANGES]


def joined(chains: Sequence[Nodes]) -> Nodes:
    """Chains that share nothing but their model."""
    return Nodes(*map(np.concatenate, zip(*chains, strict=True)))


def sampled(chains: Sequence[Nodes], most: int) -> Nodes:
    """Chains from all over the list, with about this many nodes at most."""
    count = len(chains) * most // sum(len(chain.step_s) for chain in chains)
    places = np.linspace(0, len(chains), min(max(count, 1), len(chains)), endpoint=False)
    return joined([chains[int(place)] for place in places])


class Grid:
    """A node for each tenth of a second in which there is a sample."""

    def __init__(self, times_s: Floats, breaks_s: Floats) -> None:
        """No node takes samples from both sides of a break."""
        origin_s = times_s.min()
        times_s = np.concatenate([times_s, breaks_s - NODE_S, breaks_s + NODE_S])
        self.times_s: Floats = origin_s + NODE_S * np.unique(
            np.round((times_s - origin_s) / NODE_S)
        )
        self._edges_s = (self.times_s[1:] + self.times_s[:-1]) / 2.0
        self._edges_s[np.searchsorted(self.times_s, breaks_s) - 1] = breaks_s

    def node(self, times_s: Floats) -> np.ndarray:
        """Which node each time belongs to."""
        return np.searchsorted(self._edges_s, times_s, side="right")

    def averaged(
        self, times_s: Floats, values: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For each node: the weighted mean, the sum of weights, and the mean time's lead."""
        nodes = self.node(times_s)
        total, value, lead_s = (
            np.bincount(nodes, weights * each, len(self.times_s))
            for each in (1.0, values, times_s - self.times_s[nodes])
        )
        divisor = np.where(total > 0.0, total, 1.0)
        return value / divisor, total.astype(float), lead_s / divisor


def stretches(chosen: Mask) -> list[slice]:
    """The unbroken runs of true values."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))
