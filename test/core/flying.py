"""Runs a scripted simulation through the estimator, with the truth beside each estimate."""

import numpy as np

from ssl_height_fusion.analysis.replay import replay


def fly(simulation, **parameters):
    seen = []
    rows = replay(simulation.flight(), parameters, lambda _, estimator: seen.append(estimator))
    truth = simulation.truth(rows.time_s).set_index(rows.index)
    rows = rows.assign(
        true_height_m=truth.height_m,
        error_m=(rows.height_m - truth.height_m).abs(),
        altitude_error_m=(rows.altitude_m - truth.altitude_m).abs(),
        speed_error_mps=(rows.speed_mps - truth.speed_mps).abs(),
        sigma_m=np.sqrt(rows.variance_m2),
        surface=truth.surface,
    )
    return rows.set_index("time_s", drop=False), seen[-1]


def blunders(rows):
    """The moments that are wrong by more than both 0.3 m and four sigmas."""
    return rows[rows.error_m > np.maximum(0.3, 4 * rows.sigma_m)]
