"""An evaluation in plain words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.analysis.evaluation import ACCEPTED, Evaluation
from ssl_height_fusion.analysis.evaluation.methods import METHODS
from ssl_height_fusion.analysis.evaluation.phases import PARKED
from ssl_height_fusion.analysis.evaluation.reference import FAULTS, GAPS
from ssl_height_fusion.analysis.evaluation.scores import Score
from ssl_height_fusion.analysis.hiding import GAP_PERIOD_S, GAP_S

GRADES = {
    "good": "worth flying, on this evidence",
    "mixed": "honest about its error, but not clearly the one to fly",
    "poor": "don't fly on it yet",
    "unknown": "too little evidence to say",
}
_LEAST_EVIDENCE_S = 20.0  # four gaps; errors within one are much alike
_LEAST_COVERAGE = 0.85  # a short flight may fall this far under 95 % by chance
_MOST_BLUNDERS, _BLUNDER_S = 0.02, 1.0  # a second on a wrong height is enough to hit the ground
_MOST_INVALID = 0.05  # of the time in flight; more, and a controller can't count on it
_CAUTIOUS_WIDTH = 2.0  # an interval this much too wide wastes a good height
_TIE, _TIE_M = 1.1, 0.005  # smaller differences are chance
_WORTH_NAMING = 0.005  # a share that rounds to 1 %


class Verdict(NamedTuple):
    grade: str  # one of GRADES
    meaning: str
    headline: str
    details: list[str]
    figures: dict[str, float]  # that it rests on, over all its cases


def judge(evaluation: Evaluation) -> Verdict:
    """The verdict on the configured method, over every case that can test its variance."""
    method = evaluation.logged.parameters.method
    cases = [it for name, it in evaluation.stress.items() if name != FAULTS] or [evaluation.scores]
    cases = [it for it in cases if method in it]
    alarms = list(_alarms(evaluation))
    details = [*_sensors(evaluation), *_learned(evaluation.replayed.learning._asdict())]
    if not cases:
        grade = "poor" if alarms else "unknown"
        nothing = "The log has no usable truth, and too little usable range in flight to hide."
        return Verdict(grade, GRADES[grade], " ".join([*alarms, nothing]), details, {})
    ours = [it[method] for it in cases]
    # The gaps of different cases don't overlap, but the other cases score the same flight again.
    gaps = [it[method] for name, it in evaluation.stress.items() if GAPS in name and method in it]
    seconds = max(sum(it.seconds for it in gaps), *(it.seconds for it in ours))
    mean_m, coverage = _mean(ours, "mean_m"), _mean(ours, "coverage")
    max_m = max(it.max_m for it in ours)
    figures = {"seconds": seconds, "mean_m": mean_m, "max_m": max_m, "coverage": coverage}
    if peers := [it["autopilot"] for it in cases if "autopilot" in it]:
        figures["autopilot_m"] = _mean(peers, "mean_m")
    overconfident = coverage < _LEAST_COVERAGE or _mean(ours, "blunders") > _MOST_BLUNDERS
    beaten, ranks = _ranks(cases, evaluation)
    invalid = (aloft := evaluation.phases.get("in flight")) and (aloft.invalid or 0) > _MOST_INVALID
    task = "Against the truth" if evaluation.logged.is_truth else "With the range hidden"
    sentences = [
        *alarms,
        f"{task}, over {seconds:.0f} s{f' in {len(cases)} cases' * (len(cases) > 1)}, the estimate "
        f"is off by {mean_m:.3f} m on average and by {max_m:.2f} m at worst.",
        f"Its variance {'is too confident' if overconfident else 'covers its error'}.",
        *ranks,
        *["Its status is often invalid in flight."] * bool(invalid),
    ]
    grade = "poor" if overconfident else "mixed" if beaten or invalid else "good"
    if seconds < _LEAST_EVIDENCE_S:
        more = "Fly for longer" + ", or add --stress" * (not evaluation.stress)
        sentences.append(f"A verdict needs {_LEAST_EVIDENCE_S:g} s. {more}.")
        grade = "unknown"
    grade = "poor" if alarms else grade
    honesty = f"The 95 % interval holds the reference {percent(coverage)} of the time"
    if (width := _mean(ours, "width")) > _CAUTIOUS_WIDTH:
        honesty += f", and is {width:.1f} times as wide as the errors call for"
    details = [_basis(evaluation), honesty + ".", *details]
    return Verdict(grade, GRADES[grade], " ".join(sentences), details, figures)


def _mean(scores: Sequence[Score], figure: str) -> float:
    weights = [it.seconds + 1e-9 for it in scores]
    return float(np.average([getattr(it, figure) for it in scores], weights=weights))


def _alarms(evaluation: Evaluation) -> Iterator[str]:
    """Confident errors, in the parts of the log where the reference can be trusted to show them."""
    logged = evaluation.logged
    parts = {
        name: it for name, it in evaluation.phases.items() if logged.is_truth or name == PARKED
    }
    if faulty := evaluation.stress.get(FAULTS, {}).get(logged.parameters.method):
        parts[FAULTS] = faulty
    told = logged.flight.rows.filter(["landed"]).count().any()
    for name, it in parts.items():
        share = it.blunders or 0.0  # a slow log's single sample doesn't count as a second
        if share > _MOST_BLUNDERS and share * min(it.seconds, it.moments / 2) >= _BLUNDER_S:
            yield (
                f"{name.capitalize()}: for {share * it.seconds:.0f} s it is sure of a height that "
                f"is wrong by up to {it.max_m:.2f} m."
            ) + " Give the node the autopilot's land detector." * (name == PARKED and not told)


def _ranks(cases: list[dict[str, Score]], evaluation: Evaluation) -> tuple[bool, list[str]]:
    """Whether an onboard method is clearly better, and how the autopilot and the best one rank."""
    method, errors_m = evaluation.logged.parameters.method, {}
    for name in (it for it in METHODS if it != method and METHODS[it].onboard):
        if both := [case for case in cases if name in case]:
            errors_m[name] = [_mean([case[it] for case in both], "mean_m") for it in (method, name)]

    def sentence(name: str, called: str) -> str:
        ours_m, its_m = errors_m[name]
        return f"It is {_rank(ours_m, its_m)} {called} ({ours_m:.3f} m against {its_m:.3f} m)."

    if "autopilot" in errors_m:
        sentences = [sentence("autopilot", "the autopilot")]
    elif evaluation.logged.flight.rows.filter(["peer_height_m"]).count().any():
        why = "its logged height used the range that we hide, and it logged no altitude that didn't"
        sentences = [f"There is no fair comparison with the autopilot: {why}."]
    else:
        sentences = ["The log has no estimate by the autopilot to compare with."]
    others = {it: its_m / (m + 1e-9) for it, (m, its_m) in errors_m.items() if it != "autopilot"}
    if best := min(others, key=others.__getitem__, default=None):
        sentences.append(sentence(best, f"the best other method, {METHODS[best].label}"))
    return any(_rank(*pair) == "behind" for pair in errors_m.values()), sentences


def _rank(ours_m: float, its_m: float) -> str:
    if ours_m > _TIE * its_m + _TIE_M:
        return "behind"
    return "ahead of" if its_m > _TIE * ours_m + _TIE_M else "level with"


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


def rejections(evaluation: Evaluation, sensor: str) -> dict[str, float]:
    """The share of the sensor's readings not used, by reason, the commonest first."""
    verdicts = evaluation.replayed.estimates[f"{sensor}_verdict"]
    shares = verdicts[verdicts != ""].value_counts(normalize=True)
    return {reason: float(share) for reason, share in shares.items() if reason not in ACCEPTED}


def _sensors(evaluation: Evaluation) -> Iterator[str]:
    for sensor in ("range", "pressure"):
        shares = rejections(evaluation, sensor).items()
        if reasons := [f"{percent(it)} {reason}" for reason, it in shares if it >= _WORTH_NAMING]:
            yield f"{sensor.capitalize()} readings not used: {', '.join(reasons)}."


def _learned(learning: dict[str, float]) -> Iterator[str]:
    phrases = {
        "range_noise_m": "range noise {:.3f} m",
        "pressure_noise_m": "barometer noise {:.2f} m",
        "pressure_scale": "{:.2f} m of height per metre of pressure altitude",
        "ceiling_m": "range usable up to {:.1f} m",
    }
    known = [text.format(learning[n]) for n, text in phrases.items() if math.isfinite(learning[n])]
    if known:
        yield f"Learned by the end: {', '.join(known)}."


def percent(share: float) -> str:
    return f"{100 * share:.0f} %"
