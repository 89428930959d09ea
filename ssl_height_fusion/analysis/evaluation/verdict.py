"""An evaluation in plain words."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ssl_height_fusion.analysis.evaluation import Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.scores import BLUNDER_M, Score, score
from ssl_height_fusion.analysis.hiding import GAP_PERIOD_S, GAP_S

_LEAST_COVERAGE = 0.85
_MOST_BLUNDERS = 0.02
_CAUTIOUS_WIDTH = 2.0
_MOST_RESTING = 0.2
_TIE = 1.1
_TIE_M = 0.005
_WORTH_NAMING = 0.005


class Verdict(NamedTuple):
    grade: str  # good, mixed, poor or unknown
    headline: str
    details: list[str]


def judge(evaluation: Evaluation) -> Verdict:
    """The verdict on the configured method."""
    ours = evaluation.scores.get(evaluation.parameters.method)
    details = [*_sensors(evaluation), *_learned(evaluation.learning._asdict())]
    if ours is None:
        headline = (
            "Nothing to judge by: no usable truth, and too little usable range in flight to hide."
        )
        return Verdict("unknown", headline, details)
    rivals = {
        METHODS[name].label: its.mean_m
        for name, its in evaluation.scores.items()
        if name != evaluation.parameters.method
        and METHODS[name].onboard
        and (evaluation.reference.is_truth or not METHODS[name].sees_hidden_range)
    }
    best = min(rivals, key=rivals.__getitem__)
    beaten = ours.mean_m > _TIE * rivals[best] + _TIE_M
    rank = "ahead of" if rivals[best] > _TIE * ours.mean_m + _TIE_M else "level with"
    task = (
        "Against the truth" if evaluation.reference.is_truth else f"Through {GAP_S:g} s range gaps"
    )
    variance = "is too confident" if _overconfident(ours) else "covers its error"
    headline = (
        f"{task} the estimate is off by {ours.mean_m:.3f} m on average, "
        f"{'behind' if beaten else rank} the best alternative ({best}, {rivals[best]:.3f} m). "
        f"Its variance {variance}."
    )
    grade = "poor" if _overconfident(ours) else "mixed" if beaten else "good"
    return Verdict(
        grade, headline, [_basis(evaluation), _honesty(ours), *_in_flight(evaluation), *details]
    )


def _overconfident(ours: Score) -> bool:
    return (ours.coverage or 0.0) < _LEAST_COVERAGE or (ours.blunders or 0.0) > _MOST_BLUNDERS


def _basis(evaluation: Evaluation) -> str:
    if not evaluation.reference.is_truth:
        return (
            f"With no truth, the range was hidden for {GAP_S:g} s in every {GAP_PERIOD_S:g} "
            "and used as the reference there. Its own faults, and ground that changes in a gap, "
            "count as error."
        )
    offset_m = evaluation.reference.mounting_offset_m
    return (
        f"The range reads {abs(offset_m):.3f} m {'above' if offset_m > 0 else 'below'} the truth "
        "on average. That is taken as a mounting offset and left out of the errors."
    )


def _honesty(ours: Score) -> str:
    words = f"The 95 % interval holds the reference {percent(ours.coverage)} of the time"
    if (ours.width or 0.0) > _CAUTIOUS_WIDTH:
        words += f", and is {ours.width:.1f} times as wide as the errors call for"
    if (ours.blunders or 0.0) >= _WORTH_NAMING:
        words += (
            f"; {percent(ours.blunders)} of the time the height is over {BLUNDER_M:g} m "
            "and four sigmas off"
        )
    return words + "."


def _in_flight(evaluation: Evaluation) -> Iterator[str]:
    whole, aloft = evaluation.reference, evaluation.reference.in_flight()
    resting = 1.0 - len(aloft.times_s) / len(whole.times_s)
    if resting > _MOST_RESTING and (ours := score(evaluation.estimates, aloft)):
        yield (
            f"{percent(resting)} of the log is on the ground. In flight alone the mean error is "
            f"{ours.mean_m:.3f} m and the coverage {percent(ours.coverage)}."
        )


def _sensors(evaluation: Evaluation) -> Iterator[str]:
    for sensor in ("range", "pressure"):
        shares = evaluation.rejections(sensor).items()
        reasons = [
            f"{percent(share)} {reason}" for reason, share in shares if share >= _WORTH_NAMING
        ]
        if reasons:
            yield f"{sensor.capitalize()} readings not used: {', '.join(reasons)}."
    if (invalid := 1.0 - evaluation.estimates["valid"].mean()) >= _WORTH_NAMING:
        yield f"The status was invalid for {percent(invalid)} of the estimates."


def _learned(learning: dict[str, float]) -> Iterator[str]:
    phrases = {
        "range_noise_m": "range noise {:.3f} m",
        "pressure_noise_m": "barometer noise {:.2f} m",
        "pressure_scale": "{:.2f} m of height per metre of pressure altitude",
        "ceiling_m": "range usable up to {:.1f} m over the last surface",
    }
    known = [text.format(learning[n]) for n, text in phrases.items() if math.isfinite(learning[n])]
    if known:
        yield f"Learned by the end: {', '.join(known)}."


def percent(share: float | None) -> str:
    return f"{100 * (share or 0.0):.0f} %"
