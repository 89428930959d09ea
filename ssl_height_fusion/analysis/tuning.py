"""Learns a vehicle's observation models from its logs, as parameters for the onboard estimator."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis import tuning_check
from ssl_height_fusion.analysis.evaluation.reference import find_reference
from ssl_height_fusion.analysis.graph_fit import Prior, descend
from ssl_height_fusion.analysis.graph_model import Model
from ssl_height_fusion.analysis.graph_nodes import IMU, PRESSURE
from ssl_height_fusion.analysis.leo import LOSSES
from ssl_height_fusion.analysis.replay import flight_parameters
from ssl_height_fusion.analysis.smoother_echoes import reshaped
from ssl_height_fusion.analysis.tuning_check import Values
from ssl_height_fusion.analysis.tuning_data import Training, training
from ssl_height_fusion.core.adaptive import dynamics
from ssl_height_fusion.core.adaptive.dynamics import BY_PRESSURE, Noise
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight

# How far each loss may take the smoother's model, as a share of how far vehicles differ.
_SPREADS = {"leo": 0.5, "surrogate": 0.5, "self": 0.1}
_MOST_STEPS = 15
_LEAST_SCALE_ERROR = 0.03
# The height hardly shows how the barometer's error splits up, where the surrogate measures it.
_HELD, _HELD_ERRORS = [BY_PRESSURE, dynamics.BY_GUST], [0.02, 0.08]
_LEAST_GAIN = 0.01
_OF_THE_DAY = [dynamics.BY_ROUGHNESS, dynamics.BY_CRUISE, dynamics.BY_SWAY, dynamics.BY_IMU]
_LASTING_EXCESS = 8.0
_LEAST_SHARE = 0.15


class Tuning(NamedTuple):
    """`values` are learned from all the flights. `moments` are errors on held-out flight."""

    loss: str
    values: dict[str, object]
    moments: pd.DataFrame
    warnings: tuple[str, ...]

    @property
    def error_ratio(self) -> float:
        """After over before."""
        return tuning_check.error_ratio(self.moments)

    @property
    def helps(self) -> bool:
        return self.error_ratio < 1.0 - _LEAST_GAIN


def tune(
    flights: Sequence[Flight],
    settings: Values | None = None,
    loss: str = "",
    progress: Callable[[str], object] = lambda stage: None,
) -> Tuning:
    """Learn by LEO if there is truth and by self-supervision if not, and cross-validate that."""
    settings = dict(settings or {})
    loss, flights, warnings = _choose(flights, settings, loss)
    progress(f"[1/5] learning from all of the flight ({loss})")
    values = learn(flights, settings, loss)
    halves, moments = tuning_check.folds(flights, settings), []
    for stage, (taught, held_out) in ((2, halves), (4, halves[::-1])):
        progress(f"[{stage}/5] learning from one half")
        tuned = settings | learn(taught, settings, loss)
        progress(f"[{stage + 1}/5] checking on the other half")
        moments.append(
            tuning_check.errors(tuning_check.trials(held_out, settings), settings, tuned)
        )
    if all(each.empty for each in moments):
        raise HeightFusionError("too little time in the air to check on: give a longer flight")
    return Tuning(loss, values, pd.concat(moments, ignore_index=True), warnings)


def _choose(
    flights: Sequence[Flight], settings: Values, loss: str
) -> tuple[str, Sequence[Flight], tuple[str, ...]]:
    """The loss, the flights that it can use, and what is wrong with the others."""
    if loss not in ("", *LOSSES):
        raise HeightFusionError(f"no loss {loss!r}: choose one of {', '.join(LOSSES)}")
    if loss == "self":
        return loss, flights, ()
    found = [(each, find_reference(each, flight_parameters(each, settings))) for each in flights]
    warnings = [f"{flight.name}: {why}" for flight, its in found for why in its.warnings]
    with_truth = [flight for flight, its in found if its.is_truth]
    if not with_truth:
        if loss:
            raise HeightFusionError(
                f"the {loss} loss needs a log with usable truth: use --loss self"
            )
        return "self", flights, tuple(warnings)
    left = [flight.name for flight, its in found if not its.is_truth]
    warnings += [
        f"{name} has no truth and is left out: --loss self uses every log" for name in left
    ]
    return loss or "leo", with_truth, tuple(warnings)


def learn(flights: Sequence[Flight], settings: Values, loss: str) -> dict[str, object]:
    """Parameter values from these flights, unchecked."""
    data = training(flights, settings)
    return _values(fit(data, loss), data)


def fit(data: Training, loss: str) -> Model:
    """Where a loss is indifferent, the start stays: the smoother's model, or LEO's surrogate."""
    start = fit(data, "surrogate") if loss == "leo" else data.start.model
    prior = Prior.around(start, max(data.start.scale_error, _LEAST_SCALE_ERROR), _SPREADS[loss])
    if loss == "leo":
        prior.precision[_HELD, _HELD] = np.power(_HELD_ERRORS, -2.0)
    return descend(LOSSES[loss](data.nodes), prior, start, _MOST_STEPS)


def _values(model: Model, data: Training) -> dict[str, object]:
    """What will hold on another flight. A sigma of 0 leaves the estimator its own prior."""
    usual, sigmas = np.array(Noise()), np.array(model.noise)
    # The estimator is slow to leave a prior that one calm flight has made tiny.
    sigmas = np.maximum(sigmas, _LEAST_SHARE * usual * (np.arange(len(usual)) != BY_PRESSURE))
    # Rough ground and lively flying inflate these. Only a gross excess is the vehicle's own.
    excess = sigmas / usual
    sigmas[_OF_THE_DAY] *= ((excess < 1.0) | (excess > _LASTING_EXCESS))[_OF_THE_DAY]
    sigmas[dynamics.BY_IMU :] *= data.nodes.precisions[:, IMU].any()
    sigmas[BY_PRESSURE : dynamics.BY_CRUISE] *= data.nodes.precisions[:, PRESSURE].any()
    values: dict[str, object] = {
        "model_noise": tuple(_bounded("model_noise", sigma) for sigma in sigmas),
        "model_pressure_scale": _bounded("model_pressure_scale", model.scale),
        "model_surfaces": reshaped(data.start.surfaces, model.shape).values(),
    }
    return values | ({"range_delay_s": data.delay_s} if data.delay_s else {})


def _bounded(name: str, value: float) -> float:
    low, high = Parameters.declarations()[name].bounds
    return float(f"{min(max(value, low), high):.4g}")
