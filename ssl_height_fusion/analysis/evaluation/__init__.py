"""One flight, run through every method and scored."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd
from joblib import Parallel, delayed

from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.reference import Reference, find_reference
from ssl_height_fusion.analysis.evaluation.scores import TRACK_COLUMNS, Score, score
from ssl_height_fusion.analysis.replay import Settings, flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Learning, Mapping, Verdict
from ssl_height_fusion.logs.flight import Flight

ACCEPTED = (Verdict.FUSED.value, Verdict.REPEATED.value)
_ROWS_WORTH_A_PROCESS = 10_000
_MOST_JOBS = 4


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
        return {reason: float(share) for reason, share in shares.items() if reason not in ACCEPTED}


def evaluate(flight: Flight, settings: Settings = None, jobs: int = 1) -> Evaluation:
    """Judge every method against the flight's truth or, with none, on bridging hidden range."""
    parameters = flight_parameters(flight, settings)
    flight = replace(flight, rows=flight.rows.reset_index(drop=True))
    reference = find_reference(flight, parameters)
    names = list(METHODS) if len(reference.times_s) else []
    # With truth, the configured method's track is the replay that is made anyway.
    reruns = [name for name in names if not (reference.is_truth and name == parameters.method)]
    # Forked workers start at once, where joblib's default ones would import everything again.
    jobs = min(jobs, _MOST_JOBS) if len(flight.rows) > _ROWS_WORTH_A_PROCESS else 1
    (estimates, history, learning, mapping), *others = Parallel(jobs, "multiprocessing")(
        [delayed(_observed_replay)(flight, parameters)]
        + [delayed(_track)(name, reference.flight, parameters) for name in reversed(reruns)]
    )
    made = {parameters.method: estimates} | dict(zip(reversed(reruns), others, strict=True))
    tracks = {name: made[name] for name in names if made[name] is not None}
    scores = {
        name: result
        for name, track in tracks.items()
        if (result := score(track, reference, METHODS[name].own_origin))
    }
    return Evaluation(
        flight, parameters, estimates, history, learning, mapping, reference, tracks, scores
    )


def _track(name: str, flight: Flight, parameters: Parameters) -> pd.DataFrame | None:
    with suppress(HeightFusionError):  # a method that gives no estimate gets no score
        return METHODS[name].run(flight, parameters).filter(TRACK_COLUMNS)
    return None


def _observed_replay(
    flight: Flight, parameters: Parameters
) -> tuple[pd.DataFrame, pd.DataFrame, Learning, Mapping]:
    seen: list[tuple[float, Learning, HeightEstimator]] = []
    estimates = replay(flight, parameters, lambda at_s, it: seen.append((at_s, it.learning(), it)))
    history = pd.DataFrame([{"time_s": at_s, **learning._asdict()} for at_s, learning, _ in seen])
    _, learning, estimator = seen[-1]
    return estimates, history, learning, estimator.mapping()
