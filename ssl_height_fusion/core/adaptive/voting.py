"""Each range sensor has a filter of its own, and these vote. One sensor is the usual case."""

import math
from collections.abc import Sequence

import numpy as np

from ssl_height_fusion.core.adaptive.constants import (
    AGREEING_SIGMAS,
    SCALES_S,
    STALE_S,
    STEP_M,
    TICK_S,
)
from ssl_height_fusion.core.adaptive.hypotheses import Published
from ssl_height_fusion.core.adaptive.kalman import OFFSET
from ssl_height_fusion.core.adaptive.schedule import Network
from ssl_height_fusion.core.adaptive.step import Outcome, State, step
from ssl_height_fusion.core.adaptive.ticks import RangeWindow, Tick

_ABSURD = 1e15  # a sum of outputs that only a diverged filter gives


class Voter:
    """One range sensor, and the filter that fuses it with the other kinds of sensor."""

    outcome: Outcome

    def __init__(self, start: State) -> None:
        self.window = RangeWindow()
        self.state = self._start = start
        self.believed = True  # its last echo
        self.offset_m = 0.0  # how much higher it reads than the sensors before it
        self.unexplained_m = 0.0  # how far it has lately moved without the barometer

    def advance(self, tick: Tick, network: Network) -> bool:
        """Take a tick. False if the filter diverged, and has started again."""
        offset_m = self.state.bank.seeing.mean.item(OFFSET)
        try:
            self.state, outcome = step(self.state, tick, network.schedule)
        except (ArithmeticError, ValueError):
            self.state = self._start
            return False
        if not sum(map(abs, outcome.published)) < _ABSURD:
            self.state = self._start
            return False
        self.outcome = outcome
        self.unexplained_m /= 1.0 + tick.step_s / SCALES_S[1]
        self.unexplained_m += self.state.bank.seeing.mean.item(OFFSET) - offset_m
        if tick.ranges.echoes:
            self.believed = outcome.seen.trusted
        return True

    @property
    def ranging(self) -> bool:
        return self.state.history.untrusted_s <= STALE_S + self.window.interval_s and self.believed

    def agrees_with(self, other: "Voter") -> bool:
        own, its = self.outcome.published, other.outcome.published
        gap_m = abs(own.height_m - its.height_m)
        return gap_m < STEP_M + AGREEING_SIGMAS * math.sqrt(own.variance_m2 + its.variance_m2)


def vote(voters: Sequence[Voter], leader: Voter) -> tuple[Voter, Published]:
    """The voter that speaks for all, and what to publish.

    The largest group that agrees wins, and of equal ones that which moves most like the barometer.
    The last leader keeps its place unless another is clearly better. Without a majority, the
    variance covers them all.
    """
    ranging = [each for each in voters if each.ranging]
    standing = ranging or voters
    groups = [[other for other in standing if each.agrees_with(other)] for each in standing]
    heights_m = [each.outcome.published.height_m for each in standing]
    gap_m = max(heights_m) - min(heights_m)
    winners = max(
        groups,
        key=lambda group: (
            len(group),
            (leader in group) * gap_m / 2.0 - abs(group[0].unexplained_m),
        ),
    )
    opinions = np.array([each.outcome.published for each in winners])
    weights = opinions[:, 1] ** -2.0  # steeper than the inverse variance, as errors are shared
    agreed = Published(*(weights @ opinions / weights.sum()).tolist())
    leader = winners[int(weights.argmax())]
    for each in voters:
        if each in winners and ranging:
            above_m = each.outcome.published.height_m - winners[0].outcome.published.height_m
            each.offset_m += (abs(above_m) < 2.0 * STEP_M) * above_m * TICK_S / SCALES_S[-1]
        elif each in ranging:
            each.believed = False
        elif ranging:
            _follow(each, leader)
    if 2 * len(winners) > len(standing):
        return leader, agreed
    return leader, agreed._replace(variance_m2=agreed.variance_m2 + (gap_m / AGREEING_SIGMAS) ** 2)


def _follow(voter: Voter, leader: Voter) -> None:
    """A sensor that doesn't see the ground starts from the height that another has seen."""
    bank, known = voter.state.bank, leader.state.bank.seeing
    lying = voter.outcome.context.tick.ranges.age_s < STALE_S
    bank = bank._replace(seeing=bank.seeing if lying else known, blind=known)
    voter.state = voter.state._replace(bank=bank, doubts=leader.state.doubts)
