"""The noise schedule: all that the trained network decides in a tick, and the network itself.

Every output is positive and bounded. "Odds" are those of a probability. A "jump" adds that share
of the squared innovation to a variance, which lets one reading move one state a long way.
"""

from functools import cache
from importlib.resources import files
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.arrays import Floats


class Motion(NamedTuple):
    """The process model until the next tick."""

    imu_odds: float  # that the accelerometer drives the speed
    damping_per_s: float
    stiffness_per_s2: float  # with which the controller pulls back to the height that it holds
    settling_per_s: float  # with which the held height follows the height
    levelling_per_s: float  # the decay of the ground's slope
    cooling_per_s: float  # the decay of the barometer's steady drift
    calming_per_s: float  # the decay of a gust


class Sources(NamedTuple):
    """A variance for each source of process noise: per second, or once at the start."""

    speed: float
    terrain: float  # moves the ground, and so the height but not the altitude
    slope: float
    drift: float  # of the barometer's offset
    warming: float  # of that drift's rate
    wash: float
    travel: float
    hold: float
    anchor: float  # the height was wrong, and so was the barometer's offset
    gust: float
    accel_bias: float
    scale: float
    tilt: float
    lag: float
    delay: float
    mapping: float
    outside: float


class BlindSources(NamedTuple):
    """The first of the Sources, for the hypothesis that the range doesn't see the ground."""

    speed: float
    terrain: float
    slope: float
    drift: float
    warming: float
    wash: float


class Trust(NamedTuple):
    """How far each reading is believed."""

    range_ratio: float  # of the range's variance, to what its learned likelihood says
    range_m2: float  # on top of that
    range_odds: float  # that the echo is true, before its innovation is counted
    floor_odds: float  # that the vehicle is in the blind zone
    floor_depth_odds: float  # how far up that zone
    floor_m2: float
    ceiling_odds: float  # that it is above the sensor's reach
    ceiling_lift: float  # how far above, as a ratio to the height's variance
    ceiling_m2: float
    blind_ceiling_odds: float
    pressure_m2: float
    pressure_ratio: float  # to the kNN's conditional variance, on top of that
    pressure_odds: float
    wash_reach_m: float
    outside_m2: float
    outside_odds: float
    terrain_jump: float
    anchor_jump: float
    travel_jump: float
    speed_jump: float
    drift_jump: float
    blind_drift_jump: float
    outside_jump: float
    manoeuvre_per_s3: float  # speed noise, for each m² of a run in the barometer's innovations


class Switching(NamedTuple):
    """Between the hypotheses that the range sees the ground, and that it is blind."""

    blind_odds: float
    renewing_odds: float  # that the blind copy starts again from the seeing one
    restoring_odds: float  # the reverse, as when no echo comes from a supposed roof


class Caution(NamedTuple):
    """From the filter's variances to the published ones, which also cover what it doesn't model."""

    height_ratio: float
    height_m2: float
    proportional: float  # times the squared height
    timing_s2: float  # times the squared speed
    covering: float  # times the spread between the hypotheses
    unproven: float  # times the expected square of the offset's unproven change
    altitude_ratio: float
    altitude_m2: float
    altitude_covering: float
    speed_ratio: float
    speed_m2ps2: float
    shift_odds: float  # moves the height by up to two sigmas, for errors that are skewed
    delay_odds: float  # how much of the range's learned delay is made up for


class Causes(NamedTuple):
    """Relative weights of why the sensors disagree. They name a fault, and move no estimate."""

    none: float
    step: float
    slope: float
    blocked: float
    saturated: float
    unit: float
    late: float
    pressure_step: float
    pressure_lag: float
    pressure_frozen: float
    imu_fault: float


class Ground(NamedTuple):
    """What the ground may be doing, beyond the filter's own account of it."""

    resting_odds: float  # that the vehicle stands on it
    doubting_odds: float  # that the offset's change is wrongly split into drift and terrain
    forgetting_per_s: float  # of such doubts
    rescaling_odds: float  # that the scale is a plain regression's, and not the filter's
    proving_per_s: float  # with which a trusted range proves the offset, without moving
    undoing_odds: float  # that the offset's unproven change was the vehicle's own climb or descent


class Schedule(NamedTuple):
    motion: Motion
    noise: Sources
    blind_noise: BlindSources
    start: Sources
    trust: Trust
    switching: Switching
    caution: Caution
    causes: Causes
    ground: Ground

    @staticmethod
    def of(outputs: list[float]) -> "Schedule":
        parts = [tuple.__new__(kind, outputs[part]) for kind, part in _PARTS]
        return tuple.__new__(Schedule, parts)  # a third of the constructors' cost


_KINDS = list(Schedule.__annotations__.values())
_ENDS = list(accumulate((len(kind._fields) for kind in _KINDS), initial=0))
_PARTS = [(kind, slice(*ends)) for kind, ends in zip(_KINDS, pairwise(_ENDS), strict=True)]
OUTPUTS = _ENDS[-1]


class Network(NamedTuple):
    """Two hidden layers, with no memory. Inputs are a vector, or the columns of a matrix.

    The first input is a constant, as is each layer's first unit, which gives the layers a bias.
    Single precision keeps the weights in the processor's cache.
    """

    gains: Floats  # take each input to where arcsinh turns from linear to logarithmic
    first: Floats
    second: Floats
    last: Floats
    centres: Floats  # the logarithms that the outputs are bounded around
    spans: Floats  # and how far they may go from there

    def layers(self, squashed: Floats) -> tuple[Floats, Floats, Floats]:
        """The activations. The last lie between -1 and 1."""
        early = np.maximum(self.first.dot(squashed), 0.0)
        early[0] = 1.0
        late = np.maximum(self.second.dot(early), 0.0)
        late[0] = 1.0
        return early, late, np.tanh(self.last.dot(late))

    def outputs(self, bounded: Floats) -> Floats:
        return np.asarray(np.exp(self.centres + self.spans * bounded))

    def schedule(self, inputs: list[float]) -> Schedule:
        squashed = np.arcsinh(np.array(inputs, np.float32) * self.gains)
        return Schedule.of(self.outputs(self.layers(squashed)[-1]).tolist())

    @staticmethod
    def load(path: Path) -> "Network":
        with np.load(path) as arrays:
            return Network(*(arrays[name] for name in Network._fields))


WEIGHTS = Path(str(files(__package__) / "weights.npz"))


@cache
def shipped() -> Network:
    """The network that `make train` made."""
    return Network.load(WEIGHTS)
