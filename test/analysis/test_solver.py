"""The chain's solver, against the dense solution of the same linear Gaussian model."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from ssl_height_fusion.analysis.simulator import Imu, Simulation
from ssl_height_fusion.analysis.smoothing.chain import forward
from ssl_height_fusion.analysis.smoothing.solver import solve
from ssl_height_fusion.core.adaptive.kalman import STATES, Gaussian, process_noise


def test_means_marginals_and_log_z_are_exact():
    flight = Simulation(imu=Imu(), start_m=1.5).hover(1).drop("range", 1).hover(2, 0.2).flight()
    (chain,) = forward(flight)[1]
    size = STATES * len(chain)
    moves, noise, pushes, readings = np.eye(size), np.zeros((size, size)), np.zeros(size), []
    for at, link in enumerate(chain):
        here = slice(at * STATES, (at + 1) * STATES)
        noise[here, here] = process_noise(link.moving, link.variances)
        noise[here, here] += link.starting * Gaussian.unknown().covariance
        pushes[here] = link.moving.push
        if at:
            moves[here, here.start - STATES : here.start] = -link.moving.matrix
        for each in link.factors:
            row = np.pad(each.row, (here.start, size - here.stop))
            readings.append((row, each.value_m, each.variance_m2))
    rows, values, variances = map(np.array, zip(*readings, strict=True))
    unrolled = np.linalg.inv(moves)
    mean, covariance = unrolled @ pushes, unrolled @ noise @ unrolled.T
    spread = rows @ covariance @ rows.T + np.diag(variances)
    gain = np.linalg.solve(spread, rows @ covariance).T

    solution = solve(chain)
    assert solution.means.ravel() == pytest.approx(mean + gain @ (values - rows @ mean), abs=1e-6)
    marginals = np.diagonal(solution.covariances, axis1=1, axis2=2).ravel()
    assert marginals == pytest.approx(np.diag(covariance - gain @ rows @ covariance), abs=1e-6)
    assert solution.log_z == pytest.approx(multivariate_normal(rows @ mean, spread).logpdf(values))
