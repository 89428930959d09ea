"""Learns a vehicle from its logs, as parameters for the onboard estimator."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis import hiding
from ssl_height_fusion.analysis.evaluation.reference import Reference, despiked, gapped
from ssl_height_fusion.analysis.evaluation.scores import score
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.smoothing.chain import TRUTH, Factor, Link, forward
from ssl_height_fusion.analysis.tuning import check, leo
from ssl_height_fusion.analysis.tuning.check import Values
from ssl_height_fusion.core.adaptive.kalman import HEIGHT, STATES
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import HeightEstimator
from ssl_height_fusion.logs.flight import Flight

LOSSES = ("leo", "surrogate", "self")
LEAST_AIRBORNE_S = 60.0  # less shows one mood of the barometer, and not the vehicle
LEAST_GAIN = 0.05  # the check's own noise is a few per cent
_MOST_TICKS = 2400  # LEO's few noises gain nothing from more than four minutes
_CLAMP_EVERY_S = 0.5  # any denser, and the loss is about the truth's smoothness, not the height
_TRUTH_M2, _DESPIKED_M2 = 0.01**2, 0.03**2
_LEAST_DELAY_S, _MOST_DELAY_S = 0.02, 0.5
_TIMED_INTERVAL_S = 0.25  # between slower readings, interpolation passes for a delay


class Tuning(NamedTuple):
    """`values` are learned from all the flights. `moments` are errors on held-out flight."""

    loss: str
    values: dict[str, object]
    moments: pd.DataFrame
    worst_ratio: float  # after over before, on the half that gained less
    warnings: tuple[str, ...]

    @property
    def error_ratio(self) -> float:
        """After over before."""
        return check.error_ratio(self.moments)

    @property
    def helps(self) -> bool:
        return self.error_ratio < 1.0 - LEAST_GAIN and self.worst_ratio < 1.0


def tune(
    flights: Sequence[Flight],
    settings: Values | None = None,
    loss: str = "",
    progress: Callable[[str], object] = lambda stage: None,
) -> Tuning:
    """Learn by LEO if there is truth and by self-supervision if not, and cross-validate that."""
    settings = dict(settings or {})
    loss, flights, warnings = _choose([check.aloft(each, settings) for each in flights], loss)
    progress(f"[1/5] learning from all of the flight ({loss})")
    values = learn(flights, settings, loss)
    halves, moments = check.folds(flights, settings), []
    for stage, (taught, held_out) in ((2, halves), (4, halves[::-1])):
        progress(f"[{stage}/5] learning from one half")
        tuned = settings | learn(taught, settings, loss)
        progress(f"[{stage + 1}/5] checking on the other half")
        moments.append(check.errors(check.trials(held_out, settings), settings, tuned))
    if any(each.empty for each in moments):
        raise HeightFusionError("too little time in the air to check on: give a longer flight")
    worst_ratio = max(map(check.error_ratio, moments))
    return Tuning(loss, values, pd.concat(moments, ignore_index=True), worst_ratio, warnings)


def _choose(found: list[Reference], loss: str) -> tuple[str, list[Flight], tuple[str, ...]]:
    """The loss, the flights that it can use, and what is wrong with the others."""
    if loss not in ("", *LOSSES):
        raise HeightFusionError(f"no loss {loss!r}: choose one of {', '.join(LOSSES)}")
    warnings = [f"{each.flight.name}: {why}" for each in found for why in each.warnings]
    loss = loss or ("leo" if any(each.is_truth for each in found) else "self")
    usable = [each for each in found if each.is_truth or loss == "self"]
    if not usable:
        raise HeightFusionError(f"the {loss} loss needs a log with usable truth: use --loss self")
    warnings += [
        f"{each.flight.name} has no truth and is left out: --loss self uses every log"
        for each in found
        if not each.is_truth and loss != "self"
    ]
    airborne_s = sum(np.diff(each.times_s).clip(max=1.0).sum() for each in usable)
    if airborne_s < LEAST_AIRBORNE_S:
        raise HeightFusionError(
            f"{airborne_s:.0f} s in the air is too little to tune on, as it takes"
            f" {LEAST_AIRBORNE_S:.0f} s: give a longer flight, or several"
        )
    return loss, [each.flight for each in usable], tuple(warnings)


def learn(flights: Sequence[Flight], settings: Values, loss: str) -> dict[str, object]:
    """Parameter values from these flights, unchecked."""
    references = [check.aloft(flight, settings) for flight in flights]
    values: dict[str, object] = {}
    if not references[0].parameters.range_delay_s and (delay_s := _delay_s(references)):
        values["range_delay_s"] = delay_s

    for flight in flights:
        values |= _learned_in(flight, {**settings, **values})

    share = _MOST_TICKS // len(flights)
    chain = [
        link for each in references for link in clamped(each, {**settings, **values}, loss)[:share]
    ]
    return values | {"model_noise": leo.model_noise(chain, loss == "surrogate")}


def _learned_in(flight: Flight, settings: Values) -> dict[str, object]:
    estimators: list[HeightEstimator] = []
    replay(flight, settings, lambda _, each: estimators.append(each), np.inf)
    return {**estimators[-1].learned()}


def clamped(reference: Reference, settings: Values, loss: str) -> list[Link]:
    """The chain of a flight with gaps in its range, and with factors for what is true.

    Without truth that is the hidden range, so that no reading is both target and evidence.
    """
    gaps = check.gaps_from(reference.flight, check.GAP_STARTS_S[1])
    chain = max(forward(gapped(reference.flight, gaps), settings)[1], key=len)
    times_s = np.array([link.time_s for link in chain])
    heights_m = reference.heights_m + reference.mounting_offset_m
    if loss == "self":
        echoes_s, echoes_m = reference.ranges.to_numpy().T
        heights_m = hiding.sampled(echoes_s, hiding.despiked(echoes_s, echoes_m), reference.times_s)
    heights_m = hiding.sampled(reference.times_s, heights_m, times_s)
    last_of_each = np.diff(times_s // _CLAMP_EVERY_S, append=np.inf) > 0.0
    known = last_of_each & np.isfinite(heights_m) & (gaps.contain(times_s) | (loss != "self"))
    row, variance_m2 = np.eye(STATES)[HEIGHT], _DESPIKED_M2 if loss == "self" else _TRUTH_M2
    for at in np.flatnonzero(known):
        chain[at].factors.append(Factor(TRUTH, row, heights_m[at], variance_m2))
    return chain


def _delay_s(references: Sequence[Reference]) -> float:
    """Of the range's stamps behind the truth, or 0 if that doesn't show."""
    lags_s = []
    for each in references:
        if each.is_truth and each.ranges["time_s"].diff().median() < _TIMED_INTERVAL_S:
            found = score(despiked(each.ranges), each)
            lags_s += [found.lag_s] if found and found.lag_s is not None else []
    lag_s = float(np.median(lags_s or [0.0]))
    return lag_s if _LEAST_DELAY_S <= lag_s <= _MOST_DELAY_S else 0.0
