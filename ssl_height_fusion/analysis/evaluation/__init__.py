"""One flight, run through every method and scored."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from operator import methodcaller
from typing import Any, NamedTuple

import pandas as pd

from ssl_height_fusion.analysis.evaluation.findings import Finding, find_faults
from ssl_height_fusion.analysis.evaluation.methods import METHODS, has_own_origin
from ssl_height_fusion.analysis.evaluation.phases import phase_scores
from ssl_height_fusion.analysis.evaluation.reference import (
    Reference,
    as_logged,
    main_case,
    stress_cases,
)
from ssl_height_fusion.analysis.evaluation.scores import TRACK_COLUMNS, Score, score
from ssl_height_fusion.analysis.replay import Settings, flight_parameters, replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.core.records import Learning, Mapping, Verdict
from ssl_height_fusion.logs.flight import Flight

ACCEPTED = (Verdict.FUSED.value, Verdict.REPEATED.value)
_ROWS_WORTH_A_PROCESS = 10_000  # fewer are replayed in the time that one takes to start
_OBSERVATIONS, _OBSERVED_EVERY_S = 1000, 0.2  # about one to a pixel, and no oftener than this

Progress = Callable[[float], None]  # is told the share of the work that is done


class Replayed(NamedTuple):
    """The configured method on the log as it is."""

    estimates: pd.DataFrame
    history: pd.DataFrame  # `time_s`, the fields of Learning, and each Explanation's weight
    learning: Learning
    mapping: Mapping


@dataclass(frozen=True)
class Evaluation:
    logged: Reference
    replayed: Replayed
    reference: Reference  # the main case, which `tracks` and `scores` are of
    tracks: dict[str, pd.DataFrame]
    scores: dict[str, Score]
    stress: dict[str, dict[str, Score]]  # by case and method, the main case included
    phases: dict[str, Score]
    findings: list[Finding]


def evaluate(
    flight: Flight,
    settings: Settings = None,
    jobs: int = 1,
    stress: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Judge every method against the flight's truth or, with none, on bridging hidden range."""
    parameters = flight_parameters(flight, settings)
    # Without the log's own parameters, or they would come back wherever ours are the default.
    flight = replace(flight, rows=flight.rows.reset_index(drop=True), parameters={})
    logged = as_logged(flight, parameters)
    main, ours = main_case(logged), parameters.method
    quick = [name for name, method in METHODS.items() if not method.slow]
    # With truth, the configured method's track is the replay that is made anyway.
    slow = [name for name in METHODS if name not in quick and (name != ours or main is not logged)]
    runs = [(main, [name]) for name in reversed(slow)] + [(main, quick)]
    runs += [(case, [*quick, ours]) for case in stress_cases(logged)] if stress else []
    runs = [(case, names) for case, names in runs if len(case.times_s)]
    work: list[Callable[[], Any]] = [partial(_tracks, *run) for run in runs]
    work = [partial(_observed_replay, logged), *work, partial(find_faults, logged)]
    jobs = jobs if len(flight.rows) > _ROWS_WORTH_A_PROCESS else 1
    replayed, *made, findings = in_parallel(work, jobs, progress)

    tracks = {main.name: {ours: replayed.estimates} if main is logged else {}}
    for (case, _), more in zip(runs, made, strict=True):
        tracks.setdefault(case.name, {}).update(more)
    cases = {case.name: case for case, _ in runs}
    by_case = {name: _scores(case, tracks[name]) for name, case in cases.items()}
    scores, stressed = by_case.get(main.name, {}), by_case if stress else {}
    phases = phase_scores(logged, replayed.estimates)
    return Evaluation(logged, replayed, main, tracks[main.name], scores, stressed, phases, findings)


def in_parallel(
    work: Sequence[Callable[[], Any]], jobs: int, progress: Progress | None
) -> Iterator[Any]:
    """The results, in order."""
    # Forked workers need no imports, and no guard in the caller's script.
    context = get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(jobs := min(jobs, len(work)), context) as pool:
        results = (pool.map if jobs > 1 else map)(methodcaller("__call__"), work)
        for done, result in enumerate(results, 1):
            yield result
            if progress:
                progress(done / len(work))


def _tracks(case: Reference, names: list[str]) -> dict[str, pd.DataFrame]:
    tracks = {}
    for name in names:
        with suppress(HeightFusionError):  # a method that gives no estimate gets no score
            tracks[name] = METHODS[name].run(case).filter(TRACK_COLUMNS)
    return tracks


def _scores(case: Reference, tracks: dict[str, pd.DataFrame]) -> dict[str, Score]:
    names = [name for name in METHODS if name in tracks]
    scores = {name: score(tracks[name], case, has_own_origin(name, case)) for name in names}
    return {name: result for name, result in scores.items() if result}


def _observed_replay(logged: Reference) -> Replayed:
    history: list[dict[str, object]] = []
    estimators: set[HeightEstimator] = set()

    def observe(at_s: float, estimator: HeightEstimator) -> None:
        weights = {it.value: weight for it, weight in estimator.explanations().items()}
        history.append({"time_s": at_s, **estimator.learning()._asdict(), **weights})
        estimators.add(estimator)

    every_s = max(logged.flight.duration_s / _OBSERVATIONS, _OBSERVED_EVERY_S)
    estimates = replay(logged.flight, logged.parameters, observe, every_s)
    (estimator,) = estimators
    return Replayed(estimates, pd.DataFrame(history), estimator.learning(), estimator.mapping())
