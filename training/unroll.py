"""Runs the onboard step over many flights at once, and back again for the loss's gradient."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive import doubts, history, hypotheses, kalman, step, surfaces
from ssl_height_fusion.core.adaptive.schedule import OUTPUTS, Network, Schedule
from ssl_height_fusion.core.adaptive.step import State
from training import loss as losses
from training.examples import COLUMNS, TICK, Rows
from training.kernels import Kernel, aligned
from training.loss import Target
from training.symbols import Value, apply, flatten, gradient, inputs, shaped, symbolic

_STEEPEST = 12.0  # one tick of one flight may pull this hard, so that no freak decides a step
_SAMPLED = 0.2  # of the ticks go back through the network, as neighbours pull much alike


class Report(NamedTuple):
    """What a run keeps of each tick."""

    loss: float
    height_loss: float
    height_m: float


def _unless_nan(value: Value) -> Value:
    """A kernel's comparison with NaN fails, which picks the zeros."""
    return apply("max", value, 0.0) - apply("max", -value, 0.0)


class Unrolled:
    """Fill `states[0]` and `rows`, which are ticks by columns by flights, and call `forward`."""

    def __init__(self, ticks: int, width: int) -> None:
        cold, columns, shown = State.cold(), inputs("row"), list[Value]()
        before, outputs = shaped(cold, inputs("state")), list(islice(inputs("output"), OUTPUTS))
        tick, target = shaped(TICK, columns), Target(*islice(columns, len(Target._fields)))

        def network(features: list[Value]) -> Schedule:
            shown.extend(features)
            return Schedule.of(outputs)

        with symbolic(doubts, history, hypotheses, kalman, step, surfaces, losses):
            after, outcome = step.step(before, tick, network)
            loss = losses.loss(after, outcome, target)
            height_loss = losses.height_loss(outcome, target)
        report = Report(loss, height_loss, outcome.published.height_m)
        # The gradient flows through the filter, and not through what the network is shown.
        carried = len(flatten(cold[: State._fields.index("starting")]))
        weighted = [(loss, 1.0), *zip(flatten(after)[:carried], inputs("later"), strict=False)]
        slopes = gradient(weighted, flatten(before)[:carried] + outputs)
        by_logs = [slope * output for slope, output in zip(slopes[carried:], outputs, strict=True)]

        given = "state", "row", "output"
        squashed = [
            (gain * each).arcsinh() for each, gain in zip(shown, inputs("gain"), strict=False)
        ]
        self._show = Kernel(("state", "row", "gain", "shown"), {"shown": squashed}, width)
        results = {"next": flatten(after), "report": report}
        self._step = Kernel((*given, *results), results, width)
        steepness = apply("sqrt", sum(each * each for each in by_logs))
        eased = _STEEPEST / apply("max", steepness, _STEEPEST)
        results = {
            "earlier": [_unless_nan(eased * each) for each in slopes[:carried]],
            "slope": [_unless_nan(eased * each) for each in by_logs],
        }
        self._back = Kernel((*given, "later", *results), results, width)

        self.states = aligned(ticks + 1, len(flatten(cold)), width)
        self.rows = aligned(ticks, COLUMNS, width)
        self.reports = aligned(ticks, len(report), width)
        self.shown, self._gains = aligned(ticks, len(shown), width), aligned(len(shown), width)
        self._outputs, self._slopes = aligned(ticks, OUTPUTS, width), aligned(ticks, OUTPUTS, width)
        self._carried = aligned(2, carried, width)
        arrays = self.states, self.rows, self.shown, self._outputs, self.reports, self._slopes
        self._addresses = [[each.ctypes.data for each in array] for array in arrays]

    def forward(self, network: Network) -> Report:
        """The network's gains and centres must be columns. Each field is ticks by flights."""
        states, rows, shown, outputs, reports, _ = self._addresses
        self._gains[:], gains = network.gains, self._gains.ctypes.data
        for at, row in enumerate(rows):
            self._show(states[at], row, gains, shown[at])
            self._outputs[at] = network.outputs(network.layers(self.shown[at])[-1])
            self._step(states[at], row, outputs[at], states[at + 1], reports[at])
        return Report(*self.reports.swapaxes(0, 1))

    def backward(self, network: Network, sampled: float = _SAMPLED) -> list[Rows]:
        """The mean loss's slope for each of the network's three matrices."""
        states, rows, _, outputs, _, slopes = self._addresses
        self._carried[:], carried = 0.0, [each.ctypes.data for each in self._carried]
        for at in reversed(range(len(rows))):
            later, earlier = carried[1 - at % 2], carried[at % 2]
            self._back(states[at], rows[at], outputs[at], later, earlier, slopes[at])
        # The harder a tick pulls, the likelier it is picked, and the fewer others it stands for.
        pulls = np.sqrt(np.einsum("tof,tof->ft", self._slopes, self._slopes)).ravel()
        chances = np.minimum(sampled * pulls / (pulls.mean() + 1e-9), 1.0)
        picked = np.flatnonzero(np.diff(np.cumsum(chances, dtype=float).round(), prepend=0.0))
        flights, ticks = np.divmod(picked, len(rows))
        shown = self.shown[ticks, :, flights]
        early, late, bounded = network.layers(shown.T)
        by_outputs = self._slopes[ticks, :, flights].T / (chances[picked] * len(pulls))
        by_last = by_outputs * network.spans * (1.0 - bounded * bounded)
        by_second = network.last.T.dot(by_last) * (late > 0.0)
        by_second[0] = 0.0
        by_first = network.second.T.dot(by_second) * (early > 0.0)
        by_first[0] = 0.0
        return [by_first.dot(shown), by_second.dot(early.T), by_last.dot(late.T)]
