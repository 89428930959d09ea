"""From the moments to the noise of each source and the barometer's scale."""

from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import (
    BY_IMU_RATIO,
    BY_PRESSURE,
    SOURCES,
    Floats,
    Noise,
)
from ssl_height_fusion.core.adaptive.moments import MIXES, WIDTHS, WORTH, Sums

# Overlapping windows, and statistics that share readings, are worth less than their number.
_NOISE_EVIDENCE = 0.35
_SCALE_EVIDENCE = 1.5
_NEWTON_STEPS = 2
_MAX_LOG_RATIO = 7.0

_GAINS = np.geomspace(0.4, 2.5, 121)  # metres of pressure altitude per metre of height
_USUAL_SCALE_ERROR, _ODD_SCALE_ERROR, _ODD_SHARE = 0.05, 0.4, 0.05
_NOISE_MARGIN = 1.3  # some range error is too slow to show as noise
_MISFIT_FLOOR_M2 = 0.2**2


class Scale(NamedTuple):
    """Metres of height per metre of pressure altitude, and its relative standard deviation."""

    value: float = 1.0
    error: float = 0.08


def fit_noise(sums: Sums, scale: float, start: Noise, prior: Noise, log_spread: Floats) -> Noise:
    """Newton steps on the log noise, under chi-squared likelihoods and log-normal priors."""
    mixes = MIXES * (1.0, scale, 1.0)
    seen = np.einsum("si,swij,sj->sw", mixes, sums.products, mixes).ravel()
    responses = sums.responses.reshape(-1, SOURCES).copy()
    responses[:, BY_IMU_RATIO] = (MIXES[:, 2:] ** 2 * sums.products[..., 2, 2]).ravel()
    degrees = (_NOISE_EVIDENCE * WORTH[:, None] * sums.weights / WIDTHS).ravel()
    logs, centre, precision = np.log(start), np.log(prior), log_spread**-2.0
    for _ in range(_NEWTON_STEPS):
        parts = responses * np.exp(2.0 * logs)
        expected = parts.sum(axis=1) + 1e-30
        shares, excess = parts.T / expected, seen / expected
        slope = shares @ (degrees * (excess - 1.0)) + precision * (centre - logs)
        curvature = (shares * (2.0 * degrees * np.maximum(excess, 1.0))) @ shares.T
        logs += np.clip(np.linalg.solve(curvature + np.diag(precision), slope), -1.0, 1.0)
    return Noise(*np.exp(np.clip(logs, -_MAX_LOG_RATIO - 2.0, 3.0)).tolist())


def fit_scale(sums: Sums, noise: Noise, prior: float) -> Scale:
    """The posterior over a grid. Most barometers are near their prior; a few are far off."""
    weights = sums.weights[0, :, None] + 1e-9
    (range_m2, shared_m2), (_, pressure_m2) = sums.products[0, :, :2, :2].T[..., None] / weights
    # The range's own noise flattens a regression on it, by a share that is known.
    range_noise_m2 = sums.responses[0, :, :BY_PRESSURE] @ np.square(noise[:BY_PRESSURE])
    slopes = _GAINS * np.maximum(
        1.0 - _NOISE_MARGIN * range_noise_m2[:, None] / weights / (range_m2 + 1e-12), 0.0
    )
    misfit_m2 = np.maximum(pressure_m2 - 2.0 * slopes * shared_m2 + slopes**2 * range_m2, 0.0)
    degrees = _SCALE_EVIDENCE * weights[:, 0] / WIDTHS
    log_likelihood = -0.5 * degrees @ np.log(misfit_m2 + _MISFIT_FLOOR_M2)
    straying = np.log(_GAINS * prior)
    belief = np.exp(log_likelihood - log_likelihood.max()) * sum(
        share / error * np.exp(-0.5 * (straying / error) ** 2)
        for share, error in ((1.0, _USUAL_SCALE_ERROR), (_ODD_SHARE, _ODD_SCALE_ERROR))
    )
    belief /= belief.sum()
    mean = belief @ straying
    return Scale(float(prior * np.exp(-mean)), float(np.sqrt(belief @ (straying - mean) ** 2)))
