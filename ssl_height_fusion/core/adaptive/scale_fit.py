"""From the moments to the barometer's scale.

Pressure is regressed on range. Range noise and uneven ground both flatten that slope, as they
move the range alone, so the share of the range's movement that was the vehicle's is summed out.
"""

from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import BY_PRESSURE, Noise
from ssl_height_fusion.core.adaptive.moments import WIDTHS, Sums

_EVIDENCE = 2.0
_GAINS = np.geomspace(0.6, 2.4, 57)  # metres of pressure altitude per metre of height
_USUAL_ERROR, _ODD_ERROR, _ODD_SHARE = 0.05, 0.4, 0.05
_MISFIT_FLOOR_M2 = 0.2**2
# Each case: a factor on the range noise, the share of the rest not due to terrain, and its odds.
_NOISE_FACTORS, _LEVEL_SHARES, _ODDS = np.array(
    [(factor, 1.0, 1.0) for factor in (0.8, 1.2, 1.7)]
    + [(1.0, share, 0.2) for share in (0.9, 0.8, 0.65, 0.5, 0.3, 0.05)]
).T[..., None, None]


class Scale(NamedTuple):
    """Metres of height per metre of pressure altitude, and its relative standard deviation."""

    value: float = 1.0
    error: float = 0.08


def fit_scale(sums: Sums, noise: Noise, prior: float) -> Scale:
    """The posterior over a grid. Most barometers are near their prior; a few are far off."""
    weights = sums.weights[0, :, None] + 1e-9
    (range_m2, shared_m2), (_, pressure_m2) = sums.products[0, :, :2, :2].T[..., None] / weights
    range_noise_m2 = sums.responses[0, :, :BY_PRESSURE] @ np.square(noise[:BY_PRESSURE])
    noisy = range_noise_m2[:, None] / weights / (range_m2 + 1e-12)
    flown = _LEVEL_SHARES * np.maximum(1.0 - _NOISE_FACTORS * noisy, 0.0)
    slopes = _GAINS * flown
    misfit_m2 = np.abs(pressure_m2 + slopes * (slopes * range_m2 - 2.0 * shared_m2))
    misfit_m2 += _MISFIT_FLOOR_M2
    # Whatever blurs the range must also blur the regression: a tight fit rules it out.
    expected_m2 = np.maximum(misfit_m2, slopes * (_GAINS - slopes) * range_m2)
    degrees = _EVIDENCE * weights[:, 0] / WIDTHS
    log_likelihoods = -0.5 * degrees @ (np.log(expected_m2) + misfit_m2 / expected_m2)
    straying = np.log(_GAINS * prior)
    belief = _ODDS.ravel() @ np.exp(log_likelihoods - log_likelihoods.max())
    belief *= sum(
        share / error * np.exp(-0.5 * (straying / error) ** 2)
        for share, error in ((1.0, _USUAL_ERROR), (_ODD_SHARE, _ODD_ERROR))
    )
    belief /= belief.sum()
    mean = belief @ straying
    return Scale(float(prior * np.exp(-mean)), float(np.sqrt(belief @ (straying - mean) ** 2)))
