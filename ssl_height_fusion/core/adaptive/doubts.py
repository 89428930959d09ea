"""How far range and barometer have parted, and the taking back of what was never the ground.

These counts outlast both copies of the filter, so that no passing mistake can erase them.
"""

from typing import NamedTuple

from ssl_height_fusion.core.adaptive.constants import RETHINKING, SHARPNESS, STALE_S, TICK_S
from ssl_height_fusion.core.adaptive.history import History
from ssl_height_fusion.core.adaptive.kalman import (
    GROUND,
    HEIGHT,
    OFFSET,
    SCALE,
    Gaussian,
    Transition,
    chance,
)
from ssl_height_fusion.core.adaptive.schedule import Ground


class Doubts(NamedTuple):
    split_m: float = 0.0  # how far the altitude is off if drift was terrain, or terrain drift
    offset_m: float = 0.0  # these two as they were when the range last proved that it saw ground
    ground_m: float = 0.0
    borne_out_ms: float = 0.0  # their change since then, summed over the time that it was trusted
    undone: float = 0.0  # the share of that change that the next tick takes back
    rescaled: float = 0.0  # what it adds to the scale, as the filter is slow to leave its prior

    def unproven_m(self, state: Gaussian) -> float:
        """How much higher the vehicle is, if the barometer alone has been right since the proof."""
        return state.mean.item(OFFSET) - self.offset_m

    def revise(self, moving: Transition) -> None:
        """Add the taking back to a tick's motion, where the covariance and smoother get it too."""
        matrix, push, undone = moving.matrix, moving.push, self.undone
        matrix[HEIGHT, OFFSET], push[HEIGHT] = undone, push[HEIGHT] - undone * self.offset_m
        matrix[OFFSET, OFFSET], push[OFFSET] = 1.0 - undone, undone * self.offset_m
        matrix[GROUND, GROUND], push[GROUND] = 1.0 - undone, undone * self.ground_m
        matrix[OFFSET, HEIGHT] = matrix[OFFSET, GROUND] = -self.rescaled
        push[SCALE] = self.rescaled

    def extend(
        self,
        before: Gaussian,
        after: Gaussian,
        ground: Ground,
        history: History,
        step_s: float,
        scale_excess: float,
    ) -> "Doubts":
        """With a tick of the copy that sees the ground."""
        offset_m, ground_m = after.mean.item(OFFSET), after.mean.item(GROUND)
        split_m = self.split_m / (1.0 + ground.forgetting_per_s * step_s)
        split_m += chance(ground.doubting_odds) * (offset_m - before.mean.item(OFFSET))
        trusted = history.untrusted_s < TICK_S / 2.0
        proof_per_s = trusted * (ground.proving_per_s + history.proof_per_s)
        proved = max(chance(proof_per_s * step_s), history.elapsed_s < STALE_S)
        return Doubts(
            split_m,
            self.offset_m + proved * (offset_m - self.offset_m),
            self.ground_m + proved * (ground_m - self.ground_m),
            (1.0 - proved) * (self.borne_out_ms + trusted * step_s * self.unproven_m(after)),
            RETHINKING * chance(ground.undoing_odds) ** SHARPNESS,
            RETHINKING * chance(ground.rescaling_odds) ** SHARPNESS * scale_excess,
        )
