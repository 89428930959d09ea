"""What `tune` on one flight does on others of the same vehicle: python -m benchmarks.tuning"""

from collections.abc import Iterator

from benchmarks.flights import VEHICLES, flown, print_row, real
from ssl_height_fusion.analysis.tuning import tune
from ssl_height_fusion.analysis.tuning.check import error_ratio, errors, folds
from ssl_height_fusion.logs.flight import Flight


def splits() -> Iterator[tuple[str, Flight, list[Flight]]]:
    for name, sensors in VEHICLES.items():
        taught, others = flown(sensors, 0, 120), [flown(sensors, seed, 60) for seed in range(1, 4)]
        yield f"simulated {name}", taught, others
    first, second = folds([real("ardrone_paper")], {})
    yield "paper's flight, first half", first[0], second
    yield "paper's flight, second half", second[0], first
    for names in (
        [f"quiver_{number}" for number in ("083", "090", "096", "130")],
        [f"bzzz_{number}" for number in ("0416_1400", "0424_1156", "0424_1202")],
    ):
        flights = {name: real(name) for name in names}
        for name, flight in flights.items():
            yield name, flight, [each for each in flights.values() if each is not flight]


def main() -> None:
    print_row("Tuned on", "loss", "its own check", "other flights, first 20 s", "whole")
    print_row(*["---"] * 5)
    for name, taught, others in splits():
        tuning = tune([taught])
        moments = errors(others, {}, tuning.values)
        ratios = tuning.error_ratio, error_ratio(moments[moments["early"]]), error_ratio(moments)
        own, *elsewhere = (f"{100 * (ratio - 1):+.0f} %" for ratio in ratios)
        print_row(name, tuning.loss, own + ("" if tuning.helps else ", not written"), *elsewhere)


if __name__ == "__main__":
    main()
