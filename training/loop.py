"""Gradient descent through the filter, 20 s at a time, with the state carried through a flight."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from multiprocessing.synchronize import Barrier

import numpy as np

from ssl_height_fusion.core.adaptive.kalman import HEIGHT, OFFSET
from ssl_height_fusion.core.adaptive.schedule import Network
from ssl_height_fusion.core.adaptive.step import State
from training import start
from training.dice import Dice
from training.examples import TICK_COLUMNS, Rows
from training.loss import Target
from training.soap import Soap
from training.symbols import flatten, shaped
from training.unroll import Unrolled

TICKS, WIDTH = 200, 32
Career = Sequence[Rows]  # one vehicle's flights, each of which starts from what the last learned
Draw = Callable[[Dice], Career]
_WORKERS = 2
_COLD = State.cold()
_DECAY = 0.1  # of the weights, as a share of the rate
_REPORT_STEPS = 1000
_BLUR = 0.08  # of each input's gain, so that no vehicle is known by its exact figures
_UPSET_SHARE = 0.05  # of stretches with a true range begin with the filter lost, to teach a way out


def _lively(rows: Rows) -> bool:
    """Whether a true range shows the vehicle moving, which no fault would look like."""
    target = Target(*rows[:, TICK_COLUMNS:].T)
    return bool(target.honest.mean() > 0.7 and target.height_m[: TICKS // 3].std() > 0.06)


class Feeder:
    """Keeps every lane of an Unrolled in flight."""

    def __init__(self, unrolled: Unrolled, draw: Draw, dice: Dice) -> None:
        self._unrolled, self._draw, self._dice = unrolled, draw, dice
        self._left: list[list[Rows]] = [[] for _ in range(WIDTH)]
        self._cold = np.array(flatten(_COLD))

    def advance(self) -> None:
        rows, states = self._unrolled.rows, self._unrolled.states
        states[0] = states[-1]
        lost = ~(np.abs(states[0]).max(axis=0) < 1e8)
        for lane, left in enumerate(self._left):
            if lost[lane] or not left or (len(left) == 1 and len(left[0]) < TICKS / 3):
                left[:], states[0, :, lane] = self._draw(self._dice), self._cold
            elif len(left[0]) < TICKS / 3:
                landed = shaped(_COLD, iter(states[0, :, lane].tolist()))
                left[:], states[0, :, lane] = left[1:], flatten(landed.memory().start())
            elif self._dice.chance(_UPSET_SHARE) and _lively(left[0][:TICKS]):
                states[0, :, lane] = flatten(self._upset(states[0, :, lane]))
            part, left[0] = left[0][:TICKS], left[0][TICKS:]
            rows[: len(part), :, lane], rows[len(part) :, :, lane] = part, 0.0

    def _upset(self, numbers: Rows) -> State:
        state = shaped(_COLD, iter(numbers.tolist()))
        bank, error_m = state.bank, self._dice.signed(0.2, 12.0, 0.7)
        for gaussian in (bank.blind, bank.seeing)[: self._dice.pick(1, 2, 2)]:
            gaussian.mean[[HEIGHT, OFFSET]] += error_m, -error_m
        weight = self._dice.size(1e-4, 1.0)
        bank = bank._replace(seeing_weight=weight, blind_weight=1.0 - weight)
        offset_m = state.doubts.offset_m - error_m * self._dice.chance(0.5)
        return state._replace(bank=bank, doubts=state.doubts._replace(offset_m=offset_m))


class Trainer:
    def __init__(self, seed: int, draw: Draw) -> None:
        self._seed, dice = seed, Dice(seed)
        self._unrolled = unrolled = Unrolled(TICKS, WIDTH)
        feeder, samples = Feeder(unrolled, draw, dice), []
        network = start.untrained(dice.rng, unrolled.shown.shape[1])
        for _ in range(12):
            feeder.advance()
            unrolled.forward(network._replace(last=0.0 * network.last))
            samples.append(np.sinh(np.hstack(unrolled.shown)))
        shown = np.nan_to_num(np.hstack(samples), posinf=0.0, neginf=0.0)
        gains = start.gains(shown)
        self._standardising = start.standardising(np.arcsinh(shown * gains))
        self.network = network._replace(gains=gains, first=network.first.dot(self._standardising))
        self._optimisers = [Soap(*each.shape) for each in network[1:4]]

    def descend(self, draw: Draw, rates: Sequence[float]) -> Network:
        """Take a step at each rate. The network as it flies, with vectors for its columns."""
        # Copies, so that a copy of this trainer can go another way from the same start.
        self.network, self._optimisers = deepcopy((self.network, self._optimisers))
        forks, size = (
            multiprocessing.get_context("fork"),
            sum(each.size for each in self.network[1:4]),
        )
        shared = np.frombuffer(forks.RawArray("f", 2 * _WORKERS * size), np.float32)
        meeting = shared.reshape(2, _WORKERS, size), forks.Barrier(_WORKERS, timeout=600.0)
        for worker in range(1, _WORKERS):
            forks.Process(
                target=self._work, args=(worker, draw, rates, *meeting), daemon=True
            ).start()
        self._work(0, draw, rates, *meeting)
        return Network(*(each.squeeze().copy() for each in self.network))

    def _work(
        self, worker: int, draw: Draw, rates: Sequence[float], shared: Rows, barrier: Barrier
    ) -> None:
        """Each worker flies its own flights. All take the same step, on the sum of their slopes."""
        dice, unrolled, network = Dice(self._seed, len(rates), worker), self._unrolled, self.network
        feeder, usual, losses, began_s = Feeder(unrolled, draw, dice), np.inf, [], time.monotonic()
        matrices = network[1:4]
        ends = np.cumsum([each.size for each in matrices])
        for number, rate in enumerate(rates, 1):
            feeder.advance()
            blur = np.exp(_BLUR * dice.rng.standard_normal(unrolled.shown.shape[1:], np.float32))
            blur[0] = 1.0
            with np.errstate(all="ignore"):
                report = unrolled.forward(network._replace(gains=network.gains * blur))
                first, *others = unrolled.backward(network)
            own = np.concatenate([first.dot(self._standardising.T), *others], axis=None)
            shared[number % 2, worker] = own if np.isfinite(own).all() else 0.0
            barrier.wait()
            slope = shared[number % 2].sum(axis=0)
            size = float(np.linalg.norm(slope)) + 1e-9
            eased = min(1.0, 2.0 * usual / size)
            usual = size if usual == np.inf else usual + 0.02 * (eased * size - usual)
            parts = zip(self._optimisers, np.split(eased * slope, ends[:-1]), matrices, strict=True)
            first, second, last = (soap.direction(its.reshape(of.shape)) for soap, its, of in parts)
            # The last layer's outputs are stretched by their spans, so it takes smaller steps.
            changes = first.dot(self._standardising), second, last / 6.0
            for matrix, change in zip(matrices, changes, strict=True):
                matrix -= rate * (change + _DECAY * matrix)
            losses.append((report.loss.mean(), report.height_loss.mean()))
            if number % _REPORT_STEPS == 0 and not worker:
                loss, of_height = np.nanmean(losses[-_REPORT_STEPS:], axis=0)
                print(
                    f"step {number} of {len(rates)}: loss {loss:.4f}, height's {of_height:.4f},"
                    f" {time.monotonic() - began_s:.0f} s",
                    flush=True,
                )
