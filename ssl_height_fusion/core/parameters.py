"""The estimator's parameters. None is required."""

from dataclasses import dataclass

from ssl_height_fusion.core.declaration import Declared, declare
from ssl_height_fusion.core.errors import HeightFusionError


@dataclass(frozen=True)
class Parameters(Declared):
    """Settings for a HeightEstimator."""

    method: str = declare(
        "adaptive",
        "The self-tuning filter, or the published method.",
        choices=("adaptive", "paper"),
    )
    primary: str = declare(
        "range", "The cue that teaches the other.", choices=("range", "pressure"), method="paper"
    )
    primary_noise_m: float = declare(
        0.0,
        "The primary cue's noise, one sigma; 0 estimates it.",
        unit="m",
        bounds=(0.0, 10.0),
        method="paper",
    )
    surface_model: bool = declare(
        True, "Learn the range sensor's behaviour per surface.", method="adaptive"
    )
    range_min_m: float = declare(
        0.0,
        "The range sensor's lower limit; 0 takes the message's.",
        unit="m",
        bounds=(0.0, 10.0),
        live=True,
    )
    range_max_m: float = declare(
        0.0,
        "The range sensor's upper limit; 0 takes the message's.",
        unit="m",
        bounds=(0.0, 1000.0),
        live=True,
    )
    range_position_m: tuple[float, ...] = declare(
        (0.0, 0.0, 0.0),
        "Where the range sensor sits in base_link: forward, left, up.",
        unit="m",
        bounds=(-5.0, 5.0),
    )
    range_delay_s: float = declare(
        0.0,
        "How much older a range is than its stamp.",
        unit="s",
        bounds=(0.0, 0.5),
        method="adaptive",
        live=True,
    )
    max_tilt_rad: float = declare(
        0.7,
        "Ranges taken at a greater tilt are not used.",
        unit="rad",
        bounds=(0.05, 1.4),
        live=True,
    )
    max_sigma_m: float = declare(
        5.0,
        "Status is invalid while the height's standard deviation is above this.",
        unit="m",
        bounds=(0.01, 1000.0),
        live=True,
    )
    model_noise: tuple[float, ...] = declare(
        (0.0,) * 12,
        "Learned: the noise to start from, in the order of docs/methods.md; 0 is unknown.",
        bounds=(0.0, 25.0),
        method="adaptive",
    )
    model_pressure_scale: float = declare(
        1.0,
        "Learned: metres of height per metre of pressure altitude, to start from.",
        bounds=(0.4, 2.5),
        method="adaptive",
    )
    model_ceiling_m: float = declare(
        0.0,
        "Learned: the height at which the range sensor last ran out; 0 is unknown.",
        unit="m",
        bounds=(0.0, 1000.0),
        method="adaptive",
    )
    model_surfaces: tuple[float, ...] = declare(
        (0.0,),
        "Learned: the surface model to start from, 44 weights for each surface.",
        bounds=(-15.0, 15.0),
        lengths=(44, 88, 132, 176),
        method="adaptive",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        declarations = self.declarations()
        for name in self.changed():
            needed = declarations[name].method
            if needed not in ("", self.method):
                raise HeightFusionError(
                    f"method {self.method} can't honour {name}: remove it, or use method {needed}"
                )
        if 0 < self.range_max_m <= self.range_min_m:
            raise HeightFusionError("range_max_m is not above range_min_m: correct one of them")
