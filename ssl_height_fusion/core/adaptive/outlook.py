"""The estimate that users see: the filter's, widened by every doubt that it can't express."""

import math

from ssl_height_fusion.core.adaptive.dynamics import HEIGHT
from ssl_height_fusion.core.adaptive.ground import EASING_S, Ground
from ssl_height_fusion.core.adaptive.kalman import Filter
from ssl_height_fusion.core.adaptive.parting import Parting
from ssl_height_fusion.core.adaptive.range_channel import RangeChannel
from ssl_height_fusion.core.records import Estimate

# Real errors have heavier tails than the model's, most of all in an outage.
_CAUTION, _OUTAGE_CAUTION, _INERTIAL_CAUTION = 1.3, 2.0, 1.35
_RANGE_BIAS = 0.015
_RANGE_TIMING_S = 0.05
_UNSETTLED_M2 = 1.0
_UNKNOWN_M2 = 10.0**2


class Outlook:
    """Worked out when something has changed, and carried forward in time for each estimate."""

    def __init__(
        self, state: Filter, ranges: RangeChannel, ground: Ground, parting: Parting
    ) -> None:
        self.stale = True
        self.scale_error = 0.0
        self.inertial = False  # a sound IMU sees the manoeuvres that the model can only expect
        self._state, self._ranges, self._ground, self._parting = state, ranges, ground, parting

    def at(self, time_s: float) -> Estimate:
        """The estimate at a time near the filter's."""
        if self.stale:
            self._refresh(time_s)
        state = self._state
        ahead_s, speed_mps = time_s - state.time_s, state.speed_mps
        moved_m = ahead_s * speed_mps
        grown_m2 = abs(ahead_s) * state.growth_m2ps + ahead_s * ahead_s * self._speed_m2ps2
        height_m = self._height_m + moved_m
        # Skips the keyword handling of a named tuple, which costs as much as all the rest.
        return tuple.__new__(
            Estimate,
            (
                time_s,
                0.0 if height_m < 0.0 else self._most_m if height_m > self._most_m else height_m,
                self._height_m2 + grown_m2,
                self._altitude_m + moved_m,
                self._altitude_m2 + grown_m2,
                speed_mps,
                self._speed_m2ps2,
            ),
        )

    def _refresh(self, time_s: float) -> None:
        state, ranges, ground = self._state, self._ranges, self._ground
        height_m, filter_m2, gate = state.height_m, state.variance_m2, ranges.gate
        in_use = time_s < gate.holds_until_s
        bias_m, late_m = _RANGE_BIAS * height_m, _RANGE_TIMING_S * state.speed_mps
        variance_m2 = _CAUTION * filter_m2 + bias_m * bias_m + late_m * late_m
        if not in_use:
            caution = _INERTIAL_CAUTION if self.inertial else _OUTAGE_CAUTION
            variance_m2 += (caution - _CAUTION) * max(filter_m2 - ranges.fused_m2, 0.0)
            variance_m2 += (self.scale_error * (height_m - ranges.fused_m)) ** 2
        if not gate.settled:
            variance_m2 += _UNKNOWN_M2 if gate.guessed else _UNSETTLED_M2

        hidden_m, parting_m = ground.hidden_m(time_s), self._parting.total_m / 2.0
        self._altitude_m = state.mean[HEIGHT] + ground.level_m - hidden_m
        doubt_m2 = ground.variance_m2 + hidden_m * hidden_m + parting_m * parting_m
        self._altitude_m2 = variance_m2 + doubt_m2
        easing_mps = hidden_m / EASING_S
        self._speed_m2ps2 = _CAUTION * state.speed_variance_m2ps2 + easing_mps * easing_mps

        self._most_m = math.inf
        if gate.hint_m:
            height_m += gate.hint_m
        elif ranges.ceiling.passed and not in_use:
            height_m, narrowed_m2 = ranges.ceiling.conditioned(height_m, filter_m2)
            variance_m2 *= narrowed_m2 / filter_m2
        elif ranges.stuck and in_use:
            # The reading may be frozen, and then the barometer is right; but not below the floor.
            lead_m = max(self._parting.lead_m, 0.0) if ranges.floor_m else self._parting.lead_m
            unseen_m2 = (ranges.floor_m**2 + lead_m**2) / 4.0
            variance_m2, self._altitude_m2 = variance_m2 + unseen_m2, self._altitude_m2 + unseen_m2
            self._most_m = ranges.floor_m or math.inf
        self._height_m, self._height_m2 = height_m, variance_m2 + gate.doubt_m2
        self.stale = False
