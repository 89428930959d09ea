"""Many logs, evaluated in parallel. One bad log doesn't stop the rest."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from ssl_height_fusion.analysis.evaluation import Progress, evaluate, in_parallel
from ssl_height_fusion.analysis.evaluation.summary import Summary, summarise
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
    options: ReadOptions,
    for_report: bool,
    jobs: int,
    progress: Progress,
    **how: Any,
) -> list[Outcome]:
    """Each log's outcome, in order. With no `jobs`, every core is used. `how` is for `evaluate`."""
    jobs = jobs or cpu_count()
    outcome = partial(_outcome, options=options, share=for_report / len(paths), **how)
    if len(paths) == 1:
        return [outcome(path=paths[0], jobs=jobs, progress=progress)]
    return list(in_parallel([partial(outcome, path=path) for path in paths], jobs, progress))


def _outcome(path: Path, options: ReadOptions, share: float, **how: Any) -> Outcome:
    try:
        evaluation = evaluate(read_flight(path, options), **how)
        summary = {"log": str(path), **summarise(evaluation)}
        return Outcome(summary, section(evaluation, share) if share else None)
    except HeightFusionError as error:
        reason = str(error)
    except OSError as error:
        reason = f"{path}: {error.strerror or error}: check the path and its permissions"
    except Exception as error:
        reason = f"{path}: unexpected {type(error).__name__} ({error}): please report this log"
    return Outcome({"log": str(path), "error": reason})
