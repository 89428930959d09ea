"""From the moments to the noise of each source."""

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import (
    BY_IMU_RATIO,
    SOURCES,
    Floats,
    Noise,
)
from ssl_height_fusion.core.adaptive.moments import MIXES, WIDTHS, WORTH, Sums

# Overlapping windows, and statistics that share readings, are worth less than their number.
_EVIDENCE = 0.35
_NEWTON_STEPS = 2
_LOG_BOUNDS = -9.0, 3.0


def fit_noise(sums: Sums, scale: float, start: Noise, prior: Noise, log_spread: Floats) -> Noise:
    """Newton steps on the log noise, under chi-squared likelihoods and log-normal priors."""
    mixes = MIXES * (1.0, scale, 1.0)
    seen = np.einsum("si,swij,sj->sw", mixes, sums.products, mixes).ravel()
    responses = sums.responses.reshape(-1, SOURCES).copy()
    responses[:, BY_IMU_RATIO] = (MIXES[:, 2:] ** 2 * sums.products[..., 2, 2]).ravel()
    degrees = (_EVIDENCE * WORTH[:, None] * sums.weights / WIDTHS).ravel()
    logs, centre, precision = np.log(start), np.log(prior), log_spread**-2.0
    for _ in range(_NEWTON_STEPS):
        parts = responses * np.exp(2.0 * logs)
        expected = parts.sum(axis=1) + 1e-30
        shares, excess = parts.T / expected, seen / expected
        slope = shares @ (degrees * (excess - 1.0)) + precision * (centre - logs)
        curvature = (shares * (2.0 * degrees * np.maximum(excess, 1.0))) @ shares.T
        logs += np.clip(np.linalg.solve(curvature + np.diag(precision), slope), -1.0, 1.0)
    return Noise(*np.exp(np.clip(logs, *_LOG_BOUNDS)).tolist())
