"""python -m training: the simulated fleet first, and then the fleet mixed with real logs."""

import argparse
import copy
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ssl_height_fusion.core.adaptive.schedule import WEIGHTS, Network
from training import examples, fleet, real
from training.dice import Dice
from training.flights import Flown
from training.loop import Career, Trainer

VEHICLES, REAL_VARIANTS = 30_000, 4_000
FLEET_STEPS, MIXED_STEPS, REAL_SHARE = 20_000, 2_000, 0.3
_FLEET_RATES, _MIXED_RATES = (1.5e-3, 2e-4), (4e-4, 1e-5)  # at the start and at the end
_SPAN_S, _REAL_SPAN_S = 108.0, 88.0
_WARM_SHARE, _PAUSED_SHARE = 0.15, 0.02  # of vehicles: flown a second time; learning switched off


def _career(flight: Callable[[int], Flown], dice: Dice) -> Career:
    pairs, paused = examples.Pairs(), dice.chance(_PAUSED_SHARE)
    learning_s = dice.even(0.0, 60.0) * dice.chance(0.5) if paused else math.inf
    flights = range(1 + dice.chance(_WARM_SHARE))
    return [examples.example(flight(each), pairs, learning_s) for each in flights]


def simulated_careers(seed: int, numbers: range) -> list[Career]:
    return [
        _career(partial(fleet.simulated, seed, number, span_s=_SPAN_S), Dice(seed, number, 9))
        for number in numbers
    ]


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
    vehicles, variants, fleet_steps, mixed_steps = (
        math.ceil(given.size * each) for each in (VEHICLES, REAL_VARIANTS, FLEET_STEPS, MIXED_STEPS)
    )

    simulated = simulated_careers(seed, range(1))  # compiles the gathering before the pool forks
    with ProcessPoolExecutor(2) as pool:
        flying = pool.submit(real_careers, seed, logs, variants)
        batches = [range(at, min(at + 500, vehicles)) for at in range(1, vehicles, 500)]
        for batch in pool.map(partial(simulated_careers, seed), batches):
            simulated += batch
        flown = flying.result()
    print(f"{len(simulated)} simulated vehicles, {len(flown)} variants of real logs", flush=True)

    draw = partial(_draw, simulated, [])
    trainer = Trainer(seed, draw)
    trainer.descend(draw, _rates(*_FLEET_RATES, fleet_steps))
    names, left_out = sorted({log.vehicle for log in logs}), {given.out: list[str]()}
    if given.held_out:
        left_out |= {
            given.held_out / f"{'+'.join(names[at::2])}.npz": names[at::2] for at in (0, 1)
        }
    for path, unseen in left_out.items():
        draw = partial(_draw, simulated, [each for name, each in flown if name not in unseen])
        _save(copy.copy(trainer).descend(draw, _rates(*_MIXED_RATES, mixed_steps)), path)


if __name__ == "__main__":
    main()
