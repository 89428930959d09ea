"""python -m training: a simulated fleet, and then the same mixed with real logs."""

import argparse
import copy
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from ssl_height_fusion.core.adaptive.schedule import WEIGHTS, Network
from training import examples, fleet, real
from training.dice import Dice
from training.flights import Flown
from training.loop import Career, Trainer
from training.paths import Kind

# Any vehicles alone leave the network too wary, and unused to great heights.
VEHICLES: dict[Kind, int] = {"any": 13_000, "plain": 14_000, "high": 9_500, "windy": 4_500}
LATER_VEHICLES: dict[Kind, int] = {"brisk": 7_000}  # join in the second stage
REAL_VARIANTS, REAL_SHARE = 6_000, 0.3  # the share is of the second stage's flights
# Of each stage: its steps, and the rate at its start and at its end.
FIRST, SECOND = (36_000, 1.8e-3, 5e-4), (10_000, 7e-4, 1e-5)
_SPAN_S, _REAL_SPAN_S = 108.0, 88.0
_WARM_SHARE, _PAUSED_SHARE = 0.25, 0.02  # of vehicles: flown a second time; learning switched off
_DOUBTED_SHARE = 0.1  # their kNN starts late, as it does onboard behind a doubted range


def _career(flight: Callable[[int], Flown], dice: Dice) -> Career:
    pairs, paused = examples.Pairs(), dice.chance(_PAUSED_SHARE)
    learning_s = dice.even(0.0, 60.0) * dice.chance(0.5) if paused else math.inf
    pairing_s = dice.size(10.0, 200.0) * dice.chance(_DOUBTED_SHARE)
    flights = range(1 + dice.chance(_WARM_SHARE))
    return [examples.example(flight(each), pairs, learning_s, pairing_s) for each in flights]


def simulated_careers(seed: int, numbers: range, kind: Kind = "any") -> list[Career]:
    flight = partial(fleet.simulated, seed, span_s=_SPAN_S, kind=kind)
    return [_career(partial(flight, number), Dice(seed, number, 9)) for number in numbers]


def simulated_fleet(seed: int, size: float, vehicles: dict[Kind, int]) -> list[Career]:
    simulated_careers(seed, range(1))  # compiles the gathering before the pool forks
    batches, numbers = list[tuple[range, Kind]](), range(0)
    for kind, count in vehicles.items():
        numbers = range(numbers.stop, numbers.stop + math.ceil(size * count))
        batches += [(numbers[at : at + 500], kind) for at in range(0, len(numbers), 500)]
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        flown = pool.map(partial(simulated_careers, seed), *zip(*batches, strict=True))
        return [career for batch in flown for career in batch]


def real_careers(seed: int, logs: Sequence[real.Log], count: int) -> list[tuple[str, Career]]:
    """A vehicle with many logs gets more variants, but not in proportion."""
    vehicles = [log.vehicle for log in logs]
    shares, careers = np.array([vehicles.count(each) ** -0.6 for each in vehicles]), []
    for number in range(count if logs else 0):
        dice = Dice(seed, number, 10)
        first = logs[dice.rng.choice(len(logs), p=shares / shares.sum())]
        flown = first, dice.pick(*(log for log in logs if log.vehicle == first.vehicle))

        def flight(at: int, flown: Sequence[real.Log] = flown, number: int = number) -> Flown:
            dices = Dice(seed, number, 11), Dice(seed, number, 12, at)
            return real.varied(flown[at], *dices, _REAL_SPAN_S)

        careers.append((first.vehicle, _career(flight, dice)))
    return careers


def _draw(simulated: list[Career], flown: list[Career], dice: Dice) -> Career:
    careers = flown if flown and dice.chance(REAL_SHARE) else simulated
    return careers[dice.rng.integers(len(careers))]


def _rates(size: float, steps: int, first: float, last: float) -> list[float]:
    steps = math.ceil(size * steps)
    warming = np.minimum(np.arange(1, steps + 1) / 100.0, 1.0)
    return list((warming * np.linspace(first, last, steps)).tolist())


def _save(network: Network, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, **network._asdict())
    print(f"Wrote {path}", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder of real logs; they need no truth")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the shipped weights")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1.0, help="scales the data and the steps")
    parser.add_argument(
        "--held-out",
        type=Path,
        help="a folder for more weights, each trained without half of the logs' vehicles",
    )
    given = parser.parse_args(arguments)
    seed, size, logs = given.seed, given.size, real.read_logs(given.logs) if given.logs else []
    names, left_out = sorted({log.vehicle for log in logs}), {given.out: list[str]()}
    if given.held_out:
        left_out |= {
            given.held_out / f"{'+'.join(names[at::2])}.npz": names[at::2] for at in (0, 1)
        }
    simulated = simulated_fleet(seed, size, VEHICLES)
    careers = real_careers(seed, logs, math.ceil(size * REAL_VARIANTS))
    trainer = Trainer(seed, partial(_draw, simulated, []))
    trainer.descend(partial(_draw, simulated, []), _rates(size, *FIRST))
    simulated += simulated_fleet(seed, size, LATER_VEHICLES)
    for path, unseen in left_out.items():
        flown = [career for vehicle, career in careers if vehicle not in unseen]
        draw = partial(_draw, simulated, flown)
        _save(copy.copy(trainer).descend(draw, _rates(size, *SECOND)), path)


if __name__ == "__main__":
    main()
