"""Many logs, evaluated in parallel. One bad log doesn't stop the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, cpu_count, delayed

from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.summary import Summary, summarise
from ssl_height_fusion.analysis.replay import Settings
from ssl_height_fusion.analysis.report import Section, section
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight


class Outcome(NamedTuple):
    """A failed log's summary has only `log` and `error`."""

    summary: Summary
    section: Section | None = None


def evaluate_logs(
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    settings: Settings = None,
    for_report: bool = False,
    jobs: int = 0,
) -> Iterator[Outcome]:
    """Each log's outcome, in the order given. With no `jobs`, every core is used."""
    share = 1 / len(paths) if for_report else 0.0
    jobs = jobs or cpu_count()
    jobs_each = jobs if len(paths) == 1 else 1
    yield from Parallel(min(jobs, len(paths)), return_as="generator")(
        delayed(_outcome)(path, options, settings, share, jobs_each) for path in paths
    )


def _outcome(
    path: Path, options: ReadOptions | None, settings: Settings, share: float, jobs: int
) -> Outcome:
    try:
        evaluation = evaluate(read_flight(path, options), settings, jobs)
        summary = {"log": str(path), **summarise(evaluation)}
        return Outcome(summary, section(evaluation, share) if share else None)
    except HeightFusionError as error:
        reason = str(error)
    except OSError as error:
        reason = f"{path}: {error.strerror or error}: check the path and its permissions"
    except Exception as error:
        reason = f"{path}: unexpected {type(error).__name__} ({error}): please report this log"
    return Outcome({"log": str(path), "error": reason})
