"""The network before training: a plain, sensible filter, whatever it is shown."""

import numpy as np

from ssl_height_fusion.core.adaptive.constants import RESOLUTION_M
from ssl_height_fusion.core.adaptive.schedule import (
    OUTPUTS,
    BlindSources,
    Causes,
    Caution,
    Ground,
    Motion,
    Network,
    Schedule,
    Sources,
    Switching,
    Trust,
)
from training.examples import Rows
from training.symbols import flatten

HIDDEN = 160, 128
_OF_THE_VEHICLE = "scale", "tilt", "lag", "delay", "mapping"
_NOISE = Sources(
    *(0.03, 1e-4, 2e-5, 1e-3, 3e-6, 1e-2),  # speed to wash
    *(1e-4, 0.03, 1e-5, 0.02, 1e-4),  # travel to the accelerometer's bias
    *(1e-6, 1e-3, 1e-6, 1e-6, 1e-4, 3e-3),  # scale to the outside altitude
)
_CENTRES = Schedule(
    Motion(10.0, 0.08, 0.04, 0.05, 0.2, 0.01, 0.3),
    _NOISE,
    BlindSources._make(_NOISE[: len(BlindSources._fields)]),
    Sources(
        *(0.05, 1e-5, 1e-6, 1.0, 1e-4, 0.3),
        *(1e-3, 0.1, 10.0, 0.03, 0.1),
        *(3e-3, 1.0, 0.01, 4e-3, 0.05, 1.0),
    ),
    Trust(
        *(1.0, 1e-4, 100.0),  # the echo
        *(10.0, 0.7, 0.02),  # the floor
        *(0.1, 0.3, 0.1, 0.01),  # the ceiling
        *(0.04, 0.05, 300.0, 0.3, 0.05, 100.0),  # the barometer and the outside altitude
        *(3e-3, 1e-3, 1e-3, 3e-3, 1e-3, 1e-3, 1e-2, 1.0),  # jumps
    ),
    Switching(0.03, 1e-2, 3e-3),
    Caution(1.5, 1e-4, 1e-5, 1e-3, 1.0, 0.3, 1.5, 1e-2, 1.0, 1.5, 1e-3, 1.0, 1.0),
    Causes(1.0, *[0.01] * (len(Causes._fields) - 1)),
    Ground(0.1, 0.3, 3e-3, 0.1, 5e-3, 0.01),
)
# A noise that may fall to nothing has no slope left to come back by, and a sensor that may be
# switched off will be. Nor must one tick be able to overturn all that went before.
_NARROW = {
    "damping_per_s": 3.0,
    "stiffness_per_s2": 5.0,
    "wash_reach_m": 1.0,
    "forgetting_per_s": 2.0,
    "proving_per_s": 2.0,
    "undoing_odds": 10.0,
    "unproven": 3.0,
    "restoring_odds": 9.0,
    "renewing_odds": 9.0,
    "manoeuvre_per_s3": 3.5,
    "outside": 4.0,
    "outside_m2": 5.0,
    "outside_odds": 4.0,
    "pressure_m2": 7.0,
    "height_ratio": 2.5,
    "altitude_ratio": 2.5,
    "speed_ratio": 2.5,
    "blind_odds": 11.0,
}
_SPANS = Schedule._make(
    [
        _NARROW.get(name, 10.0 if type(part) in (Trust, Causes, Caution) else 7.5)
        for name in part._fields
    ]
    for part in _CENTRES
)._replace(
    # What the vehicle's states learn pays off later than the 20 s that a gradient reaches back.
    start=Sources._make(1.0 if name in _OF_THE_VEHICLE else 8.0 for name in Sources._fields)
)


def untrained(rng: np.random.Generator, inputs: int) -> Network:
    """Its gains and centres are columns, for many flights at once."""
    first, second, last = (
        rng.normal(0.0, gain / np.sqrt(columns), (rows, columns))
        for gain, rows, columns in zip(
            (1.0, 1.4, 0.005), (*HIDDEN, OUTPUTS), (inputs, *HIDDEN), strict=True
        )
    )
    bounds = np.log(flatten(_CENTRES))[:, None], np.array(flatten(_SPANS))[:, None]
    arrays = np.ones((inputs, 1)), first, second, last, *bounds
    return Network(*(each.astype(np.float32) for each in arrays))


def gains(inputs: Rows) -> Rows:
    """Makes each input linear among its smaller values, and logarithmic above them."""
    sizes = [
        np.percentile(each[each > 1e-6], 30) if each.max() > 1e-6 else 1 for each in abs(inputs)
    ]
    return (1.0 / np.maximum(sizes, RESOLUTION_M))[:, None].astype(np.float32)


def standardising(squashed: Rows) -> Rows:
    """The matrix that gives each input mean 0 and variance 1, and leaves the first, a constant."""
    scales = 1.0 / np.maximum(squashed.std(axis=1), 0.25)
    matrix = np.diag(scales)
    matrix[:, 0] = -squashed.mean(axis=1) * scales / squashed[0, 0]
    matrix[0, 0] = 1.0
    return matrix.astype(np.float32)
