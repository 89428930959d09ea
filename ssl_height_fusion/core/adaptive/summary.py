"""What the adaptive method has learned, for people."""

import math

import numpy as np

from ssl_height_fusion.core.adaptive.learner import RECENT_PAIRS, Learner
from ssl_height_fusion.core.adaptive.range_channel import RangeChannel
from ssl_height_fusion.core.paper.theory import fusion_pays
from ssl_height_fusion.core.records import Learning, Mapping


def learning(learner: Learner, ranges: RangeChannel, height_m: float) -> Learning:
    """The figures for diagnostics."""
    variances_m2, surface = _cue_variances_m2(learner, ranges, height_m), ranges.belief.surface
    ceiling_m = ranges.belief.surfaces.ceilings_m[surface]
    return Learning(
        refits=learner.refits,
        buffer_fill=len(learner.recent_heights_m) / RECENT_PAIRS,
        range_noise_m=math.sqrt(variances_m2[1]),
        pressure_noise_m=learner.noise.pressure_m,
        pressure_scale=learner.scale.value,
        fusion_pays=fusion_pays(*variances_m2) if learner.trained else None,
        surface=surface,
        ceiling_m=float(np.fmin(ceiling_m, ranges.ceiling.seen_m)),
    )


def mapping(learner: Learner, ranges: RangeChannel, height_m: float) -> Mapping:
    """The pairs, without the barometer's drift, and the learned curve."""
    strides = learner.strides.all()
    pressures_m = [*learner.recent_pressures_m, *(stride.pressure_m for stride in strides)]
    heights_m = [*learner.recent_heights_m, *(stride.height_m for stride in strides)]
    curve_m = np.linspace(min(heights_m), max(heights_m), 100).tolist() if heights_m else []
    read_m = [(each + learner.correction.at(each)[0]) / learner.scale.value for each in curve_m]
    variances_m2 = _cue_variances_m2(learner, ranges, height_m)
    return Mapping(pressures_m, heights_m, read_m, curve_m, *variances_m2)


def _cue_variances_m2(
    learner: Learner, ranges: RangeChannel, height_m: float
) -> tuple[float, float, float]:
    noise = learner.noise
    return (
        float(np.var(learner.recent_heights_m or [0.0])),
        ranges.belief.noise_variance_m2(height_m, 0.0),
        noise.pressure_m**2 + noise.flutter_m**2 + noise.gust_m**2,
    )
