"""One flight, run through every method and scored."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from ssl_height_fusion.analysis.evaluation_methods import METHODS
from ssl_height_fusion.analysis.evaluation_reference import Reference, find_reference
from ssl_height_fusion.analysis.evaluation_scores import Score, score
from ssl_height_fusion.analysis.replay import Settings, flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Learning, Mapping, Verdict
from ssl_height_fusion.logs.flight import Flight

_ACCEPTED = ("", Verdict.FUSED.value, Verdict.REPEATED.value)


@dataclass(frozen=True)
class Evaluation:
    """`estimates`, `history` and `mapping` are of the configured method on the log as it is."""

    flight: Flight
    parameters: Parameters
    estimates: pd.DataFrame
    history: pd.DataFrame  # `time_s` and the fields of Learning
    learning: Learning
    mapping: Mapping
    reference: Reference
    tracks: dict[str, pd.DataFrame]  # each method's, on the reference's flight
    scores: dict[str, Score]

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.flight.warnings + self.reference.warnings

    def rejections(self, sensor: str) -> dict[str, float]:
        """The share of the sensor's readings not used, by reason, the commonest first."""
        verdicts = self.estimates[f"{sensor}_verdict"]
        shares = verdicts[verdicts != ""].value_counts(normalize=True)
        return {reason: float(share) for reason, share in shares.items() if reason not in _ACCEPTED}


def evaluate(flight: Flight, settings: Settings = None) -> Evaluation:
    """Judge every method against the flight's truth or, with none, on bridging hidden range."""
    parameters = flight_parameters(flight, settings)
    flight = replace(flight, rows=flight.rows.reset_index(drop=True))
    reference = find_reference(flight, parameters)
    estimates, history, estimator = _observed_replay(flight, parameters)
    tracks = {}
    for name, method in METHODS.items() if len(reference.times_s) else ():
        if reference.is_truth and name == parameters.method:
            tracks[name] = estimates
        else:
            with suppress(HeightFusionError):  # a method that gives no estimate gets no score
                tracks[name] = method.run(reference.flight, parameters)
    scores = {
        name: result
        for name, track in tracks.items()
        if (result := score(track, reference, METHODS[name].own_origin))
    }
    learning, mapping = estimator.learning(), estimator.mapping()
    return Evaluation(
        flight, parameters, estimates, history, learning, mapping, reference, tracks, scores
    )


def _observed_replay(
    flight: Flight, parameters: Parameters
) -> tuple[pd.DataFrame, pd.DataFrame, HeightEstimator]:
    seen: list[tuple[float, Learning, HeightEstimator]] = []
    estimates = replay(flight, parameters, lambda at_s, it: seen.append((at_s, it.learning(), it)))
    history = pd.DataFrame([{"time_s": at_s, **learning._asdict()} for at_s, learning, _ in seen])
    return estimates, history, seen[-1][2]
