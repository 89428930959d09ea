"""The surface model on simulated flights over three surfaces: python -m benchmarks.surfaces"""

from itertools import permutations

import numpy as np

from benchmarks.flights import print_row
from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Simulation
from ssl_height_fusion.analysis.simulator.scenarios import script

SEEDS, SPAN_S = range(8), 270.0


def judged(simulation: Simulation) -> tuple[float, float, float]:
    """How often the surface is right from 2 s after a change, and the errors with and without."""
    flight, inferred = simulation.flight(), {}

    def note(time_s: float, estimator: HeightEstimator) -> None:
        inferred[time_s] = estimator.learning().surface

    many, one = replay(flight, None, note, 0.25), replay(flight, {"surface_model": False})
    truth = simulation.truth(list(inferred)).assign(inferred=list(inferred.values()))
    steady = truth.surface == simulation.truth(truth.time_s - 2.0).surface
    truth = truth[steady & (truth.height_m > 0.5) & (truth.surface != "floor")]
    right = max(
        (truth.inferred.map(dict(enumerate(names))) == truth.surface).mean()
        for names in permutations([*truth.surface.unique(), "none"])
    )
    flying_m = flight.rows.truth_m[flight.rows.truth_m > 0.5]
    return right, *((each.height_m - flying_m).abs().mean() for each in (many, one))


def main() -> None:
    print_row("IMU", "surface right", "worst flight", "error m", "one surface m", "ratio", "worst")
    for imu in (True, False):
        simulations = [script("surfaces", seed, SPAN_S) for seed in SEEDS]
        for simulation in simulations:
            simulation.imu = simulation.imu if imu else None
        right, many_m, one_m = np.array([judged(each) for each in simulations]).T
        ratios = many_m.sum() / one_m.sum(), (many_m / one_m).max()
        print_row(
            imu, *np.round([right.mean(), right.min(), many_m.mean(), one_m.mean(), *ratios], 3)
        )


if __name__ == "__main__":
    main()
