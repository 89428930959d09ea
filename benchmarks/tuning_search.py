"""LEO and the surrogate loss against black-box searches: held-out error, and graph solves."""

import time
from collections.abc import Callable, Iterator

import cma
import numpy as np
from scipy.optimize import minimize

from benchmarks.flights import VEHICLES, flown, print_row, real
from ssl_height_fusion.analysis.graph_fit import Prior, descend
from ssl_height_fusion.analysis.graph_model import Inference, Model
from ssl_height_fusion.analysis.graph_nodes import IMU, PRESSURE, RANGE, TRUTH, Nodes
from ssl_height_fusion.analysis.leo import LOSSES, with_gaps
from ssl_height_fusion.analysis.tuning_check import folds
from ssl_height_fusion.analysis.tuning_data import training
from ssl_height_fusion.core.adaptive.dynamics import BY_RANGE, SEES_RANGE, SEES_SPEED, Floats
from ssl_height_fusion.core.adaptive.surfaces import Surfaces
from ssl_height_fusion.logs.flight import Flight

BUDGET = 1000
CLOSE = 1.02
# The best model so far, each time that it changes, with the solves spent until then.
Course = list[tuple[int, Model]]


def tracking_error_m(gapped: Nodes, model: Model) -> float:
    """Mean absolute error of the graph's solution, gaps in the range included."""
    inference = Inference(gapped.only(RANGE, PRESSURE, IMU), model)
    heights_m = inference.mean(SEES_RANGE) + gapped.leads_s[:, TRUTH] * inference.mean(SEES_SPEED)
    misses_m = (heights_m - gapped.values[:, TRUTH])[gapped.precisions[:, TRUTH] > 0]
    return float(np.abs(misses_m).mean())


def by_loss(name: str, nodes: Nodes) -> tuple[Course, int]:
    objective, models = LOSSES[name](nodes), [Model()]
    descend(objective, Prior.around(Model()), Model(), on_step=models.append)
    course = [(len(objective) * (step + 1), model) for step, model in enumerate(models)]
    return course, course[-1][0]


def by_search(name: str, nodes: Nodes) -> tuple[Course, int]:
    """On the training error itself, over the entries of the model that have any effect."""
    gapped, start = with_gaps(nodes), Model().vector()
    free = np.abs(Inference(gapped, Model()).gradient()) > 1e-9
    free[BY_RANGE] = False
    spreads = np.minimum(np.diag(np.linalg.inv(Prior.around(Model()).precision)) ** 0.5, 1.0)[free]
    course: Course = []
    errors_m: list[float] = []

    def error_m(point: Floats) -> float:
        vector = start.copy()
        vector[free] += spreads * np.clip(point, -6.0, 6.0)
        errors_m.append(tracking_error_m(gapped, Model.from_vector(vector)))
        if errors_m[-1] == min(errors_m):
            course.append((len(errors_m), Model.from_vector(vector)))
        return errors_m[-1]

    origin = np.zeros(free.sum())
    if name == "CMA-ES":
        settings = {"maxfevals": BUDGET, "seed": 1, "verbose": -9, "verb_log": 0}
        cma.CMAEvolutionStrategy(origin, 0.5, settings).optimize(error_m)
    else:
        simplex = np.vstack([origin, np.eye(len(origin))])
        options = {"maxfev": BUDGET, "adaptive": True, "initial_simplex": simplex}
        minimize(error_m, origin, method="Nelder-Mead", options=options)
    return course, len(errors_m)


METHODS: dict[str, Callable[[Nodes], tuple[Course, int]]] = {
    "LEO": lambda nodes: by_loss("leo", nodes),
    "surrogate": lambda nodes: by_loss("surrogate", nodes),
    "Nelder-Mead": lambda nodes: by_search("Nelder-Mead", nodes),
    "CMA-ES": lambda nodes: by_search("CMA-ES", nodes),
}


def splits() -> Iterator[tuple[str, list[Flight], list[Flight]]]:
    for name, sensors in VEHICLES.items():
        yield f"simulated {name}", [flown(sensors, 0, 120)], [flown(sensors, 1, 340)]
    first, second = folds([real("ardrone_paper")], {})
    yield "paper's flight, first half", first, second
    yield "paper's flight, second half", second, first


def solves_to(goal_m: float, course: Course, errors_m: Floats) -> str:
    """Until the held-out error came under the goal for good."""
    settled = np.append(-1, np.flatnonzero(errors_m > goal_m))[-1] + 1
    return str(course[settled][0]) if settled < len(course) else "never"


def main() -> None:
    print("Held-out error; solves to within 2 % of the better search, of all solves; CPU time")
    print_row("Trained on", "defaults", *METHODS)
    print_row(*["---"] * (2 + len(METHODS)))
    for name, *flights in splits():
        taught, held_out = (training(each, None, Surfaces.from_values()).nodes for each in flights)
        held_out, results = with_gaps(held_out), []
        for method in METHODS.values():
            began_s = time.process_time()
            course, spent = method(taught)
            took_s = time.process_time() - began_s
            errors_m = np.array([tracking_error_m(held_out, model) for _, model in course])
            results.append((errors_m, course, spent, took_s))
        goal_m = CLOSE * min(errors_m[-1] for errors_m, *_ in results[-2:])
        cells = [
            f"{100 * errors_m[-1]:.2f} cm; {solves_to(goal_m, course, errors_m)} of {spent}; "
            f"{took_s:.1f} s"
            for errors_m, course, spent, took_s in results
        ]
        print_row(name, f"{100 * tracking_error_m(held_out, Model()):.2f} cm", *cells)


if __name__ == "__main__":
    main()
