"""python -m training: the simulated fleet first, and then the fleet mixed with real logs."""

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

VEHICLES, FLEET_STEPS = 30_000, 20_000
MIXED_VEHICLES, REAL_VARIANTS, MIXED_STEPS = 12_000, 4_000, 2_400
PLAIN_SHARE, REAL_SHARE = 0.4, 0.3  # of those vehicles; of the second stage's flights
_FLEET_RATES, _MIXED_RATES = (1.5e-3, 2e-4), (6e-4, 1e-5)  # at the start and at the end
_SPAN_S, _REAL_SPAN_S = 108.0, 88.0
_WARM_SHARE, _PAUSED_SHARE = 0.15, 0.02  # of vehicles: flown a second time; learning switched off


def _career(flight: Callable[[int], Flown], dice: Dice) -> Career:
    pairs, paused = examples.Pairs(), dice.chance(_PAUSED_SHARE)
    learning_s = dice.even(0.0, 60.0) * dice.chance(0.5) if paused else math.inf
    flights = range(1 + dice.chance(_WARM_SHARE))
    return [examples.example(flight(each), pairs, learning_s) for each in flights]


def simulated_careers(seed: int, numbers: range, plain: bool = False) -> list[Career]:
    flight = partial(fleet.simulated, seed, span_s=_SPAN_S, plain=plain)
    return [_career(partial(flight, number), Dice(seed, number, 9)) for number in numbers]


def _fleet(pool: Executor, seed: int, numbers: range, plain: bool = False) -> list[Career]:
    batches = [numbers[at : at + 500] for at in range(0, len(numbers), 500)]
    flown = pool.map(partial(simulated_careers, seed, plain=plain), batches)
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


def _rates(first: float, last: float, steps: int) -> list[float]:
    warming = np.minimum(np.arange(1, steps + 1) / 100.0, 1.0)
    return list((warming * np.linspace(first, last, steps)).tolist())


def _save(network: Network, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, **network._asdict())
    print(f"Wrote {path}", flush=True)


def first_stage(seed: int, size: float) -> Trainer:
    """On the simulated fleet alone."""
    with ProcessPoolExecutor(2) as pool:
        draw = partial(_draw, _fleet(pool, seed, range(math.ceil(size * VEHICLES))), [])
    trainer = Trainer(seed, draw)
    trainer.descend(draw, _rates(*_FLEET_RATES, math.ceil(size * FLEET_STEPS)))
    return trainer


def second_stage(
    trainer: Trainer, seed: int, size: float, logs: list[real.Log], left_out: dict[Path, list[str]]
) -> None:
    """On real logs and new vehicles, many of them plain: the first stage leaves it too wary."""
    numbers = range(VEHICLES, VEHICLES + math.ceil(size * MIXED_VEHICLES))
    with ProcessPoolExecutor(2) as pool:
        flying = pool.submit(real_careers, seed, logs, math.ceil(size * REAL_VARIANTS))
        plain = round(PLAIN_SHARE * len(numbers))
        simulated = _fleet(pool, seed, numbers[:plain], True) + _fleet(pool, seed, numbers[plain:])
        flown = flying.result()
    rates = _rates(*_MIXED_RATES, math.ceil(size * MIXED_STEPS))
    for path, unseen in left_out.items():
        draw = partial(_draw, simulated, [each for name, each in flown if name not in unseen])
        _save(copy.copy(trainer).descend(draw, rates), path)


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
    second_stage(first_stage(seed, given.size), seed, given.size, logs, left_out)


if __name__ == "__main__":
    main()
