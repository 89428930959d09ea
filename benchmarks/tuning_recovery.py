"""How closely the losses find a simulated vehicle's known noise."""

import numpy as np

from benchmarks.flights import flown, print_row
from ssl_height_fusion.analysis.graph_fit import Prior, descend
from ssl_height_fusion.analysis.graph_model import Model
from ssl_height_fusion.analysis.leo import leo
from ssl_height_fusion.analysis.simulator import Barometer, RangeSensor
from ssl_height_fusion.analysis.smoother_echoes import reshaped
from ssl_height_fusion.analysis.tuning import fit
from ssl_height_fusion.analysis.tuning_data import Training, training
from ssl_height_fusion.core.adaptive.dynamics import BY_GUST, GUST_S, driving_variances
from ssl_height_fusion.core.adaptive.surfaces import Surfaces, features

HEIGHTS_M = np.array([1.2, 2.0, 3.0])
SONAR = RangeSensor(10.0, noise_m=0.03, noise_per_m=0.04)
BAROMETER = Barometer(20.0, noise_pa=2.0, coloured_pa=1.5, coloured_s=GUST_S, scale=0.8)
M_PER_PA = BAROMETER.scale / 12.01
SEEDS = 5


def found(model: Model, data: Training) -> list[float]:
    surfaces = reshaped(data.start.surfaces, model.shape)
    ranges_m2 = surfaces.shares @ surfaces.behaviour(features(HEIGHTS_M, 0 * HEIGHTS_M)).variance_m2
    gust_m2 = driving_variances(model.noise, float(data.nodes.height_m.mean()), 0.0, 0.0)[BY_GUST]
    return [*np.sqrt(ranges_m2), model.noise.pressure_m, gust_m2**0.5, model.scale]


def recovered(seed: int) -> list[list[float]]:
    flights = [flown((SONAR, BAROMETER, None), seed, 300)]
    data, plain = training(flights), training(flights, None, Surfaces.from_values())
    alone = descend(leo(plain.nodes), Prior.around(Model()), Model())
    return [found(fit(data, "leo"), data), found(fit(data, "surrogate"), data), found(alone, plain)]


def main() -> None:
    known = {f"range at {m} m": SONAR.noise_m + SONAR.noise_per_m * m for m in HEIGHTS_M} | {
        "barometer, white": BAROMETER.noise_pa * M_PER_PA,
        "barometer, gusts": BAROMETER.coloured_pa * M_PER_PA,
        "barometer's scale": BAROMETER.scale,
    }
    print(f"The worst error of {SEEDS} simulated flights")
    print_row("Quantity", "true", "`--loss leo`", "`--loss surrogate`", "LEO from the defaults")
    print_row(*["---"] * 5)
    values = np.array([recovered(seed) for seed in range(SEEDS)]).T
    for (name, true), by_method in zip(known.items(), values, strict=True):
        worst = (max(each / true - 1.0, key=abs) for each in by_method)
        print_row(name, f"{true:.3f}", *(f"{100 * each:+.0f} %" for each in worst))


if __name__ == "__main__":
    main()
