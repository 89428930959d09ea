"""What an operator can tell the estimator, by the name of the service and in a recording."""

from collections.abc import Callable

from ssl_height_fusion.core.estimator import HeightEstimator

COMMANDS: dict[str, Callable[[HeightEstimator], None]] = {
    "reset": HeightEstimator.reset,
    "zero_altitude": HeightEstimator.zero_altitude,
    "pause_learning": lambda estimator: estimator.set_learning(False),
    "resume_learning": lambda estimator: estimator.set_learning(True),
}
