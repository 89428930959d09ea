import numpy as np
import pytest

from ssl_height_fusion.analysis.graph_model import Inference, Model
from ssl_height_fusion.analysis.graph_nodes import joined
from ssl_height_fusion.analysis.simulator import Imu, Simulation
from ssl_height_fusion.analysis.smoother_inputs import runs
from ssl_height_fusion.analysis.smoother_rounds import solve
from ssl_height_fusion.core.adaptive.dynamics import SEES_RANGE


@pytest.fixture(scope="module", params=[None, Imu(bias_mps2=0.2)], ids=["no IMU", "IMU"])
def inference(request):
    simulation = Simulation(imu=request.param, start_m=1.5).hover(3, 0.1).terrain(0.6).hover(2)
    simulation.drop("range", 2).drop("pressure", 0.5).climb(1.0).hover(1)
    (run,) = runs(simulation.flight())
    return solve(run).inference


def test_solution_and_marginals_agree_with_gtsam(inference):
    gtsam = pytest.importorskip("gtsam")
    solution, theirs = inference.solution, gtsam.GaussianFactorGraph()
    size = solution.states.shape[1]
    unit = gtsam.noiseModel.Unit.Create
    for key, (transition, disturbance, *sensors) in enumerate(zip(*solution.graph, strict=True)):
        whiten = np.linalg.inv(np.linalg.cholesky(disturbance))
        earlier = (key - 1, -whiten @ transition) if key else ()
        theirs.add(gtsam.JacobianFactor(*earlier, key, whiten, np.zeros(size), unit(size)))
        for row, value, precision in zip(*sensors, strict=True):
            if weight := np.sqrt(precision):
                theirs.add(gtsam.JacobianFactor(key, weight * row[None], [weight * value], unit(1)))

    states = theirs.optimize()
    marginals = gtsam.Marginals(theirs, states)
    assert inference.nodes.terrain_m2.any()
    for key, (state, covariance) in enumerate(
        zip(solution.states, solution.covariances, strict=True)
    ):
        sigmas = np.sqrt(np.diag(covariance))
        assert np.abs((states.at(key) - state) / sigmas).max() < 1e-4
        error = (marginals.marginalCovariance(key) - covariance) / np.outer(sigmas, sigmas)
        assert np.abs(error).max() < 1e-4


def test_log_z_is_the_density_of_the_readings(inference):
    solution = Inference(inference.nodes.cut(slice(12)), Model()).solution
    transitions, disturbances, rows, values, precisions = solution.graph
    count, size, _ = transitions.shape
    # Every reading as a sum of all the disturbances before it.
    reach, seen = np.zeros((size, count * size)), []
    for node in range(count):
        reach = transitions[node] @ reach
        reach[:, node * size : (node + 1) * size] = np.linalg.cholesky(disturbances[node])
        seen.append(rows[node] @ reach)
    read = precisions > 0
    mixing = np.array(seen)[read]
    covariance = mixing @ mixing.T + np.diag(1 / precisions[read])
    misfit = values[read] @ np.linalg.solve(covariance, values[read])
    expected = -0.5 * (misfit + np.linalg.slogdet(2 * np.pi * covariance)[1])
    assert solution.log_z == pytest.approx(expected, abs=1e-4)


def test_joined_chains_are_independent(inference):
    chains = [inference.nodes.cut(part) for part in (slice(20), slice(50, 90))]
    apart, together = [Inference(each, Model()) for each in chains], joined(chains)
    together = Inference(together, Model())
    assert together.loss == pytest.approx(sum(each.loss for each in apart))
    heights_m = np.concatenate([each.mean(SEES_RANGE) for each in apart])
    assert together.mean(SEES_RANGE) == pytest.approx(heights_m)
