"""What is known of a vehicle: the `model_*` parameters in and out, and a summary for people."""

import math
from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive import kalman, mapping, surfaces
from ssl_height_fusion.core.adaptive.constants import (
    BUFFER_PAIRS,
    KNOTS,
    NEIGHBOURS,
    TUNING_LIMIT,
    TYPICAL_NOISE,
)
from ssl_height_fusion.core.adaptive.mapping import PAIR_FIELDS, Pairs
from ssl_height_fusion.core.adaptive.schedule import OUTPUTS, Network, Schedule
from ssl_height_fusion.core.adaptive.step import Memory, Outcome, State
from ssl_height_fusion.core.declaration import Value
from ssl_height_fusion.core.paper.theory import fusion_pays
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Learning, Mapping

_AT = Schedule.of(list(range(OUTPUTS)))
# The output that each entry of `model_noise` scales, and the power of the entry that it goes with.
NOISE_OUTPUTS = (
    (_AT.trust.range_ratio, 2),
    (_AT.noise.terrain, 2),
    (_AT.trust.pressure_m2, 2),
    (_AT.trust.pressure_ratio, 2),
    (_AT.noise.gust, 2),
    (_AT.noise.drift, 2),
    (_AT.noise.warming, 2),
    (_AT.noise.speed, 2),
    (_AT.noise.hold, 2),
    (_AT.noise.travel, 2),
    (_AT.noise.accel_bias, 2),
    (_AT.motion.imu_odds, -2),
)


def tuned(network: Network, parameters: Parameters) -> Network:
    """With each noise scaled by how far `model_noise` is from a typical vehicle's."""
    centres = network.centres.copy()
    entries = zip(parameters.model_noise, TYPICAL_NOISE, NOISE_OUTPUTS, strict=True)
    for sigma, typical, (output, power) in entries:
        ratio = min(max(sigma / typical, 1.0 / TUNING_LIMIT), TUNING_LIMIT) if sigma else 1.0
        centres[int(output)] += power * math.log(ratio)
    return network._replace(centres=centres)


def first_state(parameters: Parameters) -> State:
    # Only the scale is kept. The vehicle's other states fit one flight, and do harm in the next.
    calibration = np.zeros(kalman.STATES)[kalman.OF_THE_VEHICLE].tolist()
    calibration[0] = 1.0 / parameters.model_pressure_scale - 1.0
    memory = Memory(calibration, parameters.model_habits, parameters.model_surfaces)
    return memory.start(surfaces.SURFACES if parameters.surface_model else 1)


def first_pairs(parameters: Parameters) -> Pairs:
    pairs = Pairs()
    if len(parameters.model_pairs) >= PAIR_FIELDS * NEIGHBOURS:
        pairs.values = list(parameters.model_pairs)
        pairs.table = mapping.refit(np.array(pairs.values)).tolist()
    return pairs


class Knowledge(NamedTuple):
    """The estimator at one moment, as far as it concerns the vehicle."""

    state: State
    outcome: Outcome | None
    pairs: list[float]
    table: list[float]
    refits: int
    ceiling_m: float  # from an earlier flight, or NaN

    def parameters(self) -> dict[str, Value]:
        """Nothing until the vehicle has flown, so that standing still can't replace a model."""
        if not self.refits:
            return {}
        memory, ceiling_m = self.state.memory(), self.learning().ceiling_m
        values: dict[str, Value] = {
            "model_pressure_scale": self._scale(),
            "model_ceiling_m": ceiling_m if ceiling_m == ceiling_m else 0.0,
            "model_surfaces": tuple(memory.surfaces),
            "model_habits": tuple(memory.habits),
            "model_pairs": tuple(self.pairs),
        }
        declarations = Parameters.declarations()
        for name, value in values.items():
            bounded = np.nan_to_num(np.clip(value, *declarations[name].bounds)).round(3).tolist()
            values[name] = tuple(bounded) if isinstance(bounded, list) else bounded
        return values

    def learning(self) -> Learning:
        mean, learned = self.state.bank.likelier.mean.tolist(), self.state.surfaces
        felt = self.outcome and self.outcome.context.tick.accel.readings
        variances_m2 = self._variances_m2()
        return Learning(
            refits=self.refits,
            buffer_fill=len(self.pairs) / PAIR_FIELDS / BUFFER_PAIRS,
            range_noise_m=math.sqrt(variances_m2[1]),
            pressure_noise_m=math.sqrt(variances_m2[2]),
            pressure_scale=self._scale(),
            fusion_pays=fusion_pays(*variances_m2) if self.refits and all(variances_m2) else None,
            surface=int(np.argmax(learned.belief)),
            ceiling_m=learned.ceiling_m() or self.ceiling_m,
            range_delay_s=mean[kalman.DELAY] if felt else math.nan,
            pressure_lag_s=mean[kalman.LAG],
            accel_bias_mps2=mean[kalman.ACCEL_BIAS] if felt else math.nan,
        )

    def mapping(self) -> Mapping:
        """The pairs without the barometer's drift, and the curve for level flight."""
        pairs = np.reshape(self.pairs, (-1, PAIR_FIELDS))
        if not len(pairs):
            return Mapping([], [], [], [], *self._variances_m2())
        heights_m, scale = pairs[:, 0], self._scale()
        curve_m = np.linspace(heights_m.min(), heights_m.max())
        level_m = np.array(self.table).reshape(KNOTS, -1)[:, 0]
        gain = self.state.bank.likelier.mean[kalman.MAPPING_GAIN]
        read_m = curve_m / scale + gain * np.interp(curve_m, surfaces.KNOTS_M, level_m)
        pairs[:, 2] -= np.diff(heights_m, prepend=heights_m[0]) * (1.0 / scale - 1.0)
        pressures_m = heights_m / scale + mapping.excesses_m(pairs)
        columns = pressures_m.tolist(), heights_m.tolist(), read_m.tolist(), curve_m.tolist()
        return Mapping(*columns, *self._variances_m2())

    def _scale(self) -> float:
        return 1.0 / (1.0 + kalman.scale_error(self.state.bank.likelier.mean.tolist()))

    def _variances_m2(self) -> tuple[float, float, float]:
        """The paper's T, G and F: of the height, the range, and the barometer given the height."""
        height_m = self.state.bank.likelier.mean.item(kalman.HEIGHT)
        spread_m = self.outcome.context.tick.mapped.sigma_m if self.outcome else 0.0
        return (
            float(np.var(self.pairs[::PAIR_FIELDS] or [0.0])),
            surfaces.view(self.state.surfaces, height_m, 0.0).variance_m2,
            spread_m**2,
        )
