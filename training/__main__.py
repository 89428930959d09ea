"""python -m training: two simulated fleets in turn, and then the second mixed with real logs."""

import argparse
import copy
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ssl_height_fusion.core.adaptive.schedule import WEIGHTS, Network
from training import examples, fleet, real
from training.dice import Dice
from training.flights import Flown
from training.loop import Career, Trainer
from training.paths import Kind

VEHICLES, REAL_VARIANTS = 26_000, 4_000
# The second fleet. Any vehicles alone leave the network too wary, and unused to great heights.
KINDS: dict[Kind, int] = {"any": 4_500, "plain": 8_500, "high": 6_500, "windy": 2_500}
REAL_SHARE = 0.28  # of the last stage's flights
# Of each stage: its steps, and the rate at its start and at its end.
FIRST, SECOND, LAST = (18_000, 1.8e-3, 4e-4), (9_000, 8e-4, 4e-4), (5_000, 6e-4, 1e-5)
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


def _fleet(pool: Executor, seed: int, numbers: range, kind: Kind = "any") -> list[Career]:
    batches = [numbers[at : at + 500] for at in range(0, len(numbers), 500)]
    flown = pool.map(partial(simulated_careers, seed, kind=kind), batches)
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


def first_stage(seed: int, size: float) -> Trainer:
    """On any vehicles."""
    with ProcessPoolExecutor(2) as pool:
        draw = partial(_draw, _fleet(pool, seed, range(math.ceil(size * VEHICLES))), [])
    trainer = Trainer(seed, draw)
    trainer.descend(draw, _rates(size, *FIRST))
    return trainer


def second_stage(trainer: Trainer, seed: int, size: float) -> list[Career]:
    """On new vehicles of every kind, which it returns."""
    simulated, numbers = list[Career](), range(VEHICLES)
    with ProcessPoolExecutor(2) as pool:
        for kind, count in KINDS.items():
            numbers = range(numbers.stop, numbers.stop + math.ceil(size * count))
            simulated += _fleet(pool, seed, numbers, kind)
    trainer.descend(partial(_draw, simulated, []), _rates(size, *SECOND))
    return simulated


def last_stage(
    trainer: Trainer, size: float, simulated: list[Career], flown: list[Career]
) -> Network:
    """On the same vehicles and real logs. The trainer stays as it was."""
    return copy.copy(trainer).descend(partial(_draw, simulated, flown), _rates(size, *LAST))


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
    seed, logs = given.seed, real.read_logs(given.logs) if given.logs else []
    names, left_out = sorted({log.vehicle for log in logs}), {given.out: list[str]()}
    if given.held_out:
        left_out |= {
            given.held_out / f"{'+'.join(names[at::2])}.npz": names[at::2] for at in (0, 1)
        }
    simulated_careers(seed, range(1))  # compiles the gathering before any pool forks
    trainer = first_stage(seed, given.size)
    simulated = second_stage(trainer, seed, given.size)
    careers = real_careers(seed, logs, math.ceil(given.size * REAL_VARIANTS))
    for path, unseen in left_out.items():
        flown = [career for vehicle, career in careers if vehicle not in unseen]
        _save(last_stage(trainer, given.size, simulated, flown), path)


if __name__ == "__main__":
    main()
