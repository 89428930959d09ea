"""Which surface lay under each segment of readings: the posterior, and the bound that it gives.

The surface tends to stay the same from one segment to the next, so the segments form a chain.
"""

from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats

CHANGES_PER_S = 0.05


class Belief(NamedTuple):
    """A distribution q over the surfaces of all segments."""

    chances: Floats  # as surfaces by segments
    divergence: float  # KL(q || prior)

    def lower_bound(self, log_likelihood: Floats) -> float:
        """E_q[log P(readings | surfaces, viewpoints)] - KL(q || prior), for any model.

        Where a segment ends in a viewpoint-predictive reading, this less the log evidence of
        the readings before it is the predictive bound, so the same training raises both.
        """
        return float(np.sum(self.chances * log_likelihood)) - self.divergence


def infer(log_likelihood: Floats, shares: Floats, gaps_s: Floats) -> Belief:
    """The belief that makes the bound tight. The first gap is infinite."""
    if len(shares) == 1:
        return Belief(np.ones_like(log_likelihood), 0.0)
    peaks = log_likelihood.max(axis=0)
    stays = np.exp(-CHANGES_PER_S * gaps_s)[:, None, None]
    steps = stays * np.eye(len(shares)) + (1.0 - stays) * shares
    steps *= np.exp(log_likelihood - peaks).T[:, None, :]
    forward, log_scale = _running_products(steps)
    backward, _ = _running_products(steps[:0:-1].swapaxes(1, 2))
    chances = forward[:, 0]
    log_evidence = peaks.sum() + log_scale + np.log(chances[-1].sum())
    chances[:-1] *= backward[::-1].sum(axis=1)
    chances = chances.T / chances.sum(axis=1)
    return Belief(chances, float(np.sum(chances * log_likelihood) - log_evidence))


def _running_products(matrices: Floats) -> tuple[Floats, float]:
    """By doubling, as a loop over segments would be slow. Also the log of the last one's scale."""
    products, log_scales, reach = matrices.copy(), np.zeros(len(matrices)), 1
    while reach < len(products):
        joined = products[:-reach] @ products[reach:]
        scales = np.einsum("nij->n", joined)
        products[reach:] = joined / scales[:, None, None]
        log_scales[reach:] = log_scales[reach:] + log_scales[:-reach] + np.log(scales)
        reach *= 2
    return products, float(log_scales[-1:].sum())
