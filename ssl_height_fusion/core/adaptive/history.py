"""What the flight so far has shown of this vehicle, as running means that the network reads.

Each probe is one number for each tick, such as how far the barometer has moved from the range in
the last 3 s. Its recent mean shows a fault; its lasting mean, over trusted ticks, is the vehicle's.
"""

from typing import NamedTuple

import numpy as np

from ssl_height_fusion.core.adaptive.constants import (
    AIRBORNE_M,
    ECHO_M,
    LASTING_TICKS,
    LONG_AGO_S,
    RECENT_S,
    RESOLUTION_M,
    SCALES_S,
    STEP_M,
    TICK_S,
)
from ssl_height_fusion.core.adaptive.ticks import Tick
from ssl_height_fusion.core.arrays import Floats


class Band(NamedTuple):
    """First-order filters at one time scale. A swing is a signal less its low-pass."""

    height_m: float = 0.0  # the low-passes
    pressure_m: float = 0.0
    swing_m: float = 0.0
    accel_mps2: float = 0.0
    smooth_accel_mps2: float = 0.0
    unfelt_m: float = 0.0
    ground_m: float = 0.0
    height_swing_m: float = 0.0  # the swings
    pressure_swing_m: float = 0.0
    ground_swing_m: float = 0.0


class Seen(NamedTuple):
    """What the hypothesis that the range sees the ground made of a tick."""

    height_m: float  # the range if it was believed, and else the estimate
    ground_m: float
    pressure_scale: float
    pressure_behind_m: float  # what the barometer's lag keeps from it
    range_innovation_m: float
    pressure_innovation_m: float
    outside_innovation_m: float
    pressure_excess_m: float  # the barometer's innovation and its gust together
    blind_pressure_excess_m: float
    belief: float  # that the echo was true
    trust: float  # the same, times this hypothesis's weight

    @property
    def trusted(self) -> bool:
        return self.trust > 0.5


PROBES = 6 * len(SCALES_S) + 18


def _airborne(height_m: float) -> float:
    return min(max(height_m / AIRBORNE_M, 0.0), 1.0) ** 4


class Regression(NamedTuple):
    """How range and barometer move together, for a scale that the filter is slow to believe.

    Each pair of numbers is the range's and the barometer's.
    """

    last_m: Floats  # at the last trusted echo
    moved_m: Floats  # lately, and in the air
    smooth_m: Floats  # the same without most of the noise
    height_m2: float = 0.0  # fading sums of its products
    both_m2: float = 0.0
    pressure_m2: float = 0.0
    span_s: float = 0.0

    def extend(self, now_m: Floats, span_s: float, trusted: float) -> "Regression":
        """With a tick that comes `span_s` after the last trusted echo."""
        span_s, change_m = trusted * span_s, (now_m - self.last_m) * trusted
        airborne = _airborne(min(now_m.item(0), self.last_m.item(0)))
        moved_m = self.moved_m / (1.0 + span_s / SCALES_S[-1]) + change_m * airborne
        rate = span_s / (SCALES_S[1] + span_s)
        smooth_m = self.smooth_m + (moved_m - self.smooth_m) * rate
        height_m, pressure_m = smooth_m.tolist()
        # No one great move, such as onto a roof, outweighs the rest of the flight.
        share = airborne * rate / (1.0 + (height_m**2 + pressure_m**2) / (2.0 * ECHO_M) ** 2)
        products = height_m * height_m, height_m * pressure_m, pressure_m * pressure_m, 1.0
        sums = [
            total + share * (product - total / LASTING_TICKS / TICK_S)
            for total, product in zip(self[3:], products, strict=True)
        ]
        return Regression(self.last_m + change_m, moved_m, smooth_m, *sums)

    def bounds(self) -> tuple[float, float]:
        """Frisch's: whichever sensor errs, the scale is between the slopes of each on the other."""
        both_m2 = max(self.both_m2, RESOLUTION_M)
        return both_m2 / (self.height_m2 + STEP_M), (self.pressure_m2 + STEP_M) / both_m2

    def excess(self, scale: float) -> float:
        least, most = self.bounds()
        return min(max(scale, least), most) - scale


class Stillness(NamedTuple):
    """What the other sensors have felt since the range last moved. No hypothesis can erase it."""

    range_m: float = 0.0  # low-passed, up to now
    still_range_m: float = 0.0  # these two as they were when it last moved
    still_pressure_m: float = 0.0
    span_s: float = 0.0
    swing_m: float = 0.0  # the barometer's largest, which tells a climb from a drift
    pushed_mps2: float = 0.0  # the accelerometer's largest

    def extend(self, tick: Tick, bands: list[Band], pushed_mps2: float) -> "Stillness":
        rate = (tick.ranges.echoes > 0.0) * tick.step_s / (SCALES_S[0] + tick.step_s)
        range_m = self.range_m + rate * (tick.ranges.height_m - self.range_m)
        still, pressure_m = abs(range_m - self.still_range_m) < STEP_M, bands[1].pressure_m
        return Stillness(
            range_m,
            range_m + still * (self.still_range_m - range_m),
            pressure_m + still * (self.still_pressure_m - pressure_m),
            still * min(self.span_s + tick.step_s, LONG_AGO_S),
            still * max(self.swing_m, abs(pressure_m - bands[2].pressure_m)),
            still * max(self.pushed_mps2, pushed_mps2),
        )


class History(NamedTuple):
    bands: list[Band]
    regression: Regression
    stillness: Stillness
    recent: Floats
    lasting: Floats
    lasting_ticks: float
    elapsed_s: float
    top_m: float  # the greatest trusted height
    trusted_m: float  # the last one
    untrusted_s: float  # the time since then
    range_innovation_m: float  # the latest of each
    pressure_innovation_m: float
    pressure_run_m: float  # the excess's recent mean, which a manoeuvre keeps from zero
    blind_pressure_run_m: float

    @property
    def proof_per_s(self) -> float:
        """How plainly range and barometer are moving together, as no false echo would."""
        height_m, pressure_m = self.bands[1].height_swing_m, self.bands[1].pressure_swing_m
        together_m = abs(height_m + pressure_m) / 2.0 - 2.0 * abs(height_m - pressure_m)
        return max(together_m / STEP_M - 1.0, 0.0) / SCALES_S[1]

    @staticmethod
    def empty() -> "History":
        bands = [Band() for _ in SCALES_S]
        return History(
            bands, Regression(*np.zeros((3, 2))), Stillness(), *np.zeros((2, PROBES)), *[0.0] * 9
        )


def extend(history: History, tick: Tick, seen: Seen) -> History:
    step_s, ranges, pressure, accel = tick.step_s, tick.ranges, tick.pressure, tick.accel
    echo, felt = ranges.echoes > 0.0, accel.live
    range_m, pressure_m = history.range_innovation_m, history.pressure_innovation_m
    range_m += echo * (seen.range_innovation_m - range_m)
    pressure_m += (pressure.readings > 0.0) * (seen.pressure_innovation_m - pressure_m)
    # Until there has been an echo, the height's low-passes follow it: they start from rest.
    unsettled = (history.top_m < RESOLUTION_M) * echo
    bands, probes, level_m = [], [], pressure.mean + seen.pressure_behind_m
    for scale_s, old in zip(SCALES_S, history.bands, strict=True):
        rate = step_s / (scale_s + step_s)
        low_m = old.height_m + max(rate, unsettled) * (seen.height_m - old.height_m)
        low_pressure_m = old.pressure_m + rate * (level_m - old.pressure_m)
        ground_m = old.ground_m + rate * (seen.ground_m - old.ground_m)
        swing_m, pressure_swing_m = seen.height_m - low_m, level_m - low_pressure_m
        low_swing_m = old.swing_m + rate * (swing_m - old.swing_m)
        accel_mps2 = old.accel_mps2 + rate * (accel.mean - old.accel_mps2)
        smooth_mps2 = old.smooth_accel_mps2 + rate * (accel_mps2 - old.smooth_accel_mps2)
        # The height's second swing is what a true accelerometer's second low-pass would show.
        unfelt_m = swing_m - low_swing_m - scale_s * scale_s * smooth_mps2
        low_unfelt_m = old.unfelt_m + rate * (unfelt_m - old.unfelt_m)
        apart_m = pressure_swing_m - seen.pressure_scale * swing_m
        lows = low_m, low_pressure_m, low_swing_m, accel_mps2, smooth_mps2, low_unfelt_m, ground_m
        bands.append(Band(*lows, swing_m, pressure_swing_m, seen.ground_m - ground_m))
        probes += [
            abs(swing_m),
            abs(swing_m - low_swing_m),
            abs(pressure_swing_m),
            abs(apart_m),
            apart_m * swing_m / (abs(swing_m) + AIRBORNE_M),
            felt * abs(unfelt_m - low_unfelt_m),
        ]
    pushed_mps2 = felt * abs(bands[0].accel_mps2 - bands[1].smooth_accel_mps2)
    probes += [
        ranges.jitter_m,
        ranges.repeats,
        echo * ranges.unchanged_s,
        ranges.strays,
        ranges.maybe_far * (1.0 - echo),
        echo - seen.belief,
        range_m,
        abs(range_m),
        pressure.jitter,
        pressure.unchanged_s,
        pressure_m,
        abs(pressure_m),
        felt * accel.jitter,
        pushed_mps2,
        seen.outside_innovation_m,
        abs(seen.outside_innovation_m),
        tick.tilt_rad,
        echo * 1.0,
    ]
    # Means of logarithms, in effect, which a few wild readings don't move.
    now = np.arcsinh(np.array(probes) / RESOLUTION_M)
    span_s = max(step_s, TICK_S)
    recent_rate = span_s / (min(history.elapsed_s, RECENT_S) + span_s)
    taught = seen.trust * tick.learning * _airborne(seen.height_m)
    ticks = min(history.lasting_ticks + taught, LASTING_TICKS)
    trusted = seen.trusted
    top_m = history.top_m * (1.0 - tick.step_s / LASTING_TICKS)
    run_m, blind_run_m = history.pressure_run_m, history.blind_pressure_run_m
    run_rate = (pressure.readings > 0.0) * span_s / (2.0 * SCALES_S[0] + span_s)
    return History(
        bands,
        history.regression.extend(
            np.array((seen.height_m, level_m)),
            history.untrusted_s + step_s,
            trusted * tick.learning,
        ),
        history.stillness.extend(tick, bands, pushed_mps2),
        history.recent + (now - history.recent) * recent_rate,
        history.lasting + (now - history.lasting) * (taught / (ticks + RESOLUTION_M)),
        ticks,
        history.elapsed_s + step_s,
        max(top_m, trusted * seen.height_m),
        history.trusted_m + trusted * (seen.height_m - history.trusted_m),
        (1.0 - trusted) * (history.untrusted_s + step_s),
        range_m,
        pressure_m,
        run_m + run_rate * (seen.pressure_excess_m - run_m),
        blind_run_m + run_rate * (seen.blind_pressure_excess_m - blind_run_m),
    )
