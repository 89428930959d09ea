"""The forward pass's own time-varying model, along the explanation that won in the end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.replay import Settings, flight_parameters, replay
from ssl_height_fusion.core.adaptive import kalman
from ssl_height_fusion.core.adaptive.constants import STEP_M
from ssl_height_fusion.core.adaptive.hypotheses import Correction, opinion
from ssl_height_fusion.core.adaptive.kalman import Transition, Update
from ssl_height_fusion.core.adaptive.schedule import Caution, Sources
from ssl_height_fusion.core.adaptive.step import Outcome, State
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight

RANGE, PRESSURE, OTHER, TRUTH = range(4)  # the kinds of Factor
_JUMPS = [Sources._fields.index(name) for name in ("terrain", "anchor")]


class Factor(NamedTuple):
    """A reading of `row` times the state."""

    kind: int
    row: Floats
    value_m: float
    variance_m2: float


class Link(NamedTuple):
    """One tick: how the state moves into it, and what was read of it."""

    time_s: float
    moving: Transition
    variances: Floats  # of the process noise, by source
    factors: list[Factor]
    starting: bool
    caution: Caution


class _Account(NamedTuple):
    """What one hypothesis made of a tick."""

    inherited: float
    variances: Floats
    factors: list[Factor]  # the readings that it believed, but for an echo
    echo: Factor | None
    belief: float  # in that echo


class _Tick(NamedTuple):
    link: Link  # with the factors that don't depend on the hypothesis
    seeing: _Account
    blind: _Account
    seeing_weight: float
    doubt_m2: float  # what the live variance added, to cover other explanations


def forward(flight: Flight, settings: Settings = None) -> tuple[pd.DataFrame, list[list[Link]]]:
    """A replay's rows, and a chain for each stretch in which time doesn't go back."""
    parameters = flight_parameters(flight, settings)
    if parameters.method != "adaptive":
        raise HeightFusionError(
            f"method {parameters.method} has no factor graph: set method to adaptive"
        )
    runs: list[list[_Tick]] = []

    def witness(time_s: float, state: State, outcome: Outcome, others: Sequence[Outcome]) -> None:
        context, moving = outcome.context, outcome.context.moving
        if not runs or time_s < runs[-1][-1].link.time_s:
            runs.append([])
        if starting := bool(context.starting) or not runs[-1]:
            known = np.zeros(kalman.STATES)
            known[kalman.OF_THE_VEHICLE] = state.bank.seeing.mean[kalman.OF_THE_VEHICLE]
            moving = moving._replace(matrix=0.0 * moving.matrix, push=known)
        echoes = [echo for each in others if (echo := _account(each.seeing).echo)]
        link = Link(time_s, moving, np.zeros(0), echoes, starting, context.schedule.caution)
        accounts = _account(outcome.seeing), _account(outcome.blind)
        doubt_m2 = outcome.published.variance_m2
        doubt_m2 -= opinion(state.bank.likelier, link.caution).variance_m2
        runs[-1].append(_Tick(link, *accounts, state.bank.seeing_weight, doubt_m2))

    rows = replay(flight, parameters, witness=witness)
    return rows, [_along_the_winner(run) for run in runs]


def _factor(kind: int, update: Update, belief: float = 1.0) -> Factor:
    """A reading that was half believed becomes a noisier one that moves the state as far."""
    row, innovation_m, variance_m2 = update.reading
    variance_m2 += update.innovation_variance_m2 * (1.0 / belief - 1.0)
    return Factor(kind, row, row.dot(update.before.mean) + innovation_m, variance_m2)


def _account(correction: Correction) -> _Account:
    heard = correction.range if correction.echo_share > 0.5 else None
    updates = (PRESSURE, correction.pressure), (OTHER, correction.outside)
    factors = [
        _factor(kind, update, update.belief)
        for kind, update in (*updates, (OTHER, None if heard else correction.range))
        if update and update.belief > 1e-3
    ]
    echo, belief = (_factor(RANGE, heard), heard.belief) if heard else (None, 0.0)
    return _Account(correction.inherited, correction.variances, factors, echo, belief)


def _along_the_winner(ticks: list[_Tick]) -> list[Link]:
    """Back from the last tick, each hypothesis hands its weight to those that it came from."""
    links: list[Link] = []
    weight, next_echo_m, next_at = ticks[-1].seeing_weight, np.nan, 0
    for link, seeing, blind, _, doubt_m2 in reversed(ticks):
        winner = seeing if weight > 0.5 else blind
        link = link._replace(
            variances=winner.variances.copy(), factors=link.factors + winner.factors
        )
        if echo := seeing.echo:
            believed = weight * seeing.belief > 0.5
            # The first echoes from new ground were doubted, but hindsight knows them for a step.
            if not believed and abs(echo.value_m - next_echo_m) < STEP_M / 2.0:
                later = links[next_at].variances
                if believed := float(later[_JUMPS].sum()) > STEP_M**2:
                    link.variances[_JUMPS], later[_JUMPS] = later[_JUMPS], 0.0
            if believed:
                link.factors.append(echo)
                if doubt_m2 > (2.0 * STEP_M) ** 2:  # later readings may not have settled it
                    link = link._replace(caution=link.caution._replace(height_m2=doubt_m2))
            next_echo_m, next_at = echo.value_m if believed else np.nan, len(links)
        links.append(link)
        weight = weight * (1.0 - seeing.inherited) + (1.0 - weight) * blind.inherited
    return links[::-1]
