"""When the height may go to an autopilot as a range, which has no variance. No ROS here."""

import math
from typing import NamedTuple

from ssl_height_fusion.core.records import Estimate, Mode, Status
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.advice import Advice
from ssl_height_fusion.ros.session import Session

# MAVROS sends a range as whole centimetres in 16 bits, and autopilots read 0 as no echo.
_FLOOR_M, MAX_M = 0.02, 600.0
_RANGED_ERROR = 0.03  # of the height: what the range finder itself would give an autopilot
_RANGED = (Mode.LEARNING, Mode.FUSING, Mode.RANGE_ONLY)


class Slant(NamedTuple):
    """Along the body's vertical, because autopilots correct a range for tilt themselves."""

    range_m: float
    variance_m2: float


def virtual_range(session: Session, estimate: Estimate | None, status: Status) -> Slant | Advice:
    """The range to publish, or why there is none."""
    settings = session.settings
    if not (estimate and status.valid):
        return advice.VIRTUAL_INVALID
    allowed_m2 = settings.virtual_range_max_sigma_m**2
    if status.mode in _RANGED:
        allowed_m2 += (_RANGED_ERROR * estimate.height_m) ** 2
    if estimate.variance_m2 > allowed_m2:
        return advice.VIRTUAL_UNCERTAIN
    *_, cosine = session.estimator.geometry.up(estimate.time_s)
    if cosine < math.cos(settings.max_tilt_rad):
        return advice.VIRTUAL_TILTED
    slant = Slant(max(estimate.height_m / cosine, _FLOOR_M), estimate.variance_m2 / cosine**2)
    return slant if slant.range_m < MAX_M else advice.VIRTUAL_TOO_HIGH
