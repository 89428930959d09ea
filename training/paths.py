"""Random flights over random ground."""

from typing import Literal, NamedTuple

import numpy as np

from ssl_height_fusion.core.arrays import Bools, Floats
from training.dice import STEP_S, Dice, low_pass

# Any vehicle; a calm one that seldom lies; one that climbs far above its range's reach; a heavy
# one outdoors, whose barometer errs by metres; a calm one on legs, with many brief faults.
Kind = Literal["any", "plain", "high", "windy", "brisk"]


class Airframe(NamedTuple):
    """How one vehicle is flown."""

    kind: Kind
    calm: bool  # a steady vehicle in still air, on which small errors show
    coarse: bool  # its range repeats itself in a hover
    parked_share: float  # of its flights, that start on the ground
    top_m: float
    parked_m: float
    speed_mps: float
    response_s: float
    wobble_m: float
    wobble_per_s: float
    tilt_rad: float
    parked_tilt_rad: float

    @staticmethod
    def drawn(dice: Dice, kind: Kind) -> "Airframe":
        top_m = dice.pick(*[dice.size(0.7, 3.0)] * 2, *[dice.size(2.0, 20.0)] * 2, dice.size(8, 45))
        calm = dice.chance(0.32 * (kind != "windy")) or kind in ("plain", "brisk")
        top_m = dice.size(1.2, 5.0) if calm and dice.chance(0.65) else top_m
        top_m = dice.size(14.0, 45.0) if kind == "high" else top_m
        top_m = dice.size(3.0, 25.0) if kind == "windy" else top_m
        wobble_m = dice.size(0.003, 0.12) * min(top_m, 10.0) ** 0.4
        shortest_gear_m = 0.08 if kind == "brisk" else -0.08  # less than none is none
        return Airframe(
            kind=kind,
            calm=calm,
            coarse=dice.chance(0.28 if calm else 0.02),
            parked_share=0.45 if kind == "plain" else 0.75 if calm else 0.92,
            top_m=top_m,
            parked_m=max(dice.even(shortest_gear_m, dice.pick(0.2, 0.3, 0.42)), 0.0),
            speed_mps=dice.size(0.45 if kind == "high" else 0.2, 1.5) * top_m**0.35,
            response_s=dice.size(0.15, 1.2) * {"windy": 2.0, "brisk": 0.5}.get(kind, 1.0),
            wobble_m=wobble_m * (dice.pick(0.0, 0.0, 0.3, 1.0) if calm else 1.0),
            wobble_per_s=dice.size(0.5, 3.5) * (0.5 if kind == "windy" else 1.0),
            tilt_rad=dice.size(0.01, 0.13) * dice.chance(0.7),  # some drivers give none
            parked_tilt_rad=dice.size(0.003, 0.1) * dice.chance(0.6),
        )


class Path(NamedTuple):
    times_s: Floats
    altitudes_m: Floats  # above the ground at the start
    heights_m: Floats
    speeds_mps: Floats
    accels_mps2: Floats
    tilts_rad: Floats
    motors: Floats  # 0 to 1
    airborne: Floats  # 0 to 1
    resting: Bools
    stepped: Bools  # the ground has just stepped
    sloping: Bools


class _Course:
    """Corners of the course, of the ground that it follows, and of the ground that it doesn't."""

    def __init__(self, height_m: float, motors: bool) -> None:
        self.corners = [(0.0, height_m, 0.0, 0.0, float(motors))]

    def go(
        self, over_s: float, up_m: float = 0.0, slope_m: float = 0.0, step_m: float = 0.0
    ) -> None:
        time_s, course_m, followed_m, steps_m, motors = self.corners[-1]
        corner = time_s + over_s, course_m + up_m, followed_m + slope_m, steps_m + step_m, motors
        self.corners.append(corner)

    def switch_motors(self, over_s: float) -> None:
        time_s, *place, motors = self.corners[-1]
        self.corners.append((time_s + over_s, *place, 1.0 - motors))

    @property
    def now_s(self) -> float:
        return self.corners[-1][0]

    @property
    def height_m(self) -> float:
        return self.corners[-1][1] - self.corners[-1][3]


def _plan(dice: Dice, frame: Airframe, reach_m: float, span_s: float) -> _Course:
    parked = dice.chance(frame.parked_share)
    course = _Course(frame.parked_m if parked else frame.top_m * dice.even(0.3, 1.0), not parked)
    hold_s, variety = dice.size(0.7, 40.0), dice.even(0.1, 0.98)
    landing_s, hilly = dice.even(15.0, 200.0), dice.chance(0.25)
    if frame.calm:
        hold_s, landing_s = dice.size(2.0, 30.0), dice.even(8.0, 120.0)
        hilly = dice.chance(0.6 if frame.kind == "plain" else 0.45)
    low_m = min(frame.top_m, dice.size(1.5, 6.0))  # many flights begin with a while down low
    low_until_s = dice.even(10.0, 60.0) * dice.chance(0.35)
    if not parked:
        course.go(dice.even(0.0, 15.0))
    while course.now_s < span_s:
        speed_mps = frame.speed_mps * dice.size(0.05, 1.3) ** 0.8
        if parked:
            course.go(dice.size(0.2, 12.0) if dice.chance(0.92) else dice.even(15.0, 130.0))
            course.switch_motors(dice.size(0.02, 1.0))
            course.go(dice.size(0.2, 5.0))
            speed_mps = frame.speed_mps * dice.size(0.25, 1.5) if dice.chance(0.75) else speed_mps
        if not parked and course.now_s > landing_s:
            down_m = course.height_m - frame.parked_m
            last_m = min(down_m, dice.even(0.0, 3.0))
            course.go((down_m - last_m) / max(speed_mps, frame.speed_mps / 2.0), last_m - down_m)
            course.go(last_m / dice.size(0.15, 1.0), -last_m)
            course.go(dice.size(0.5, 5.0))
            course.switch_motors(dice.size(0.02, 1.0))
            parked, landing_s = True, course.now_s + dice.even(25.0, 120.0)
            continue
        if not parked and hilly and dice.chance(0.55):
            if _cross_terrain(dice, course, reach_m):
                landing_s = min(landing_s, course.now_s + dice.size(1.0, 100.0))
        else:
            top_m = low_m if course.now_s < low_until_s else frame.top_m
            up_m = max(0.45, top_m * (1.0 - variety * dice.even(0, 1))) - course.height_m
            course.go(min(abs(up_m) / speed_mps, dice.even(25.0, 80.0)), up_m)
        course.go(hold_s * dice.rng.exponential() / (1.0 + hilly))
        parked = False
    return course


def _cross_terrain(dice: Dice, course: _Course, reach_m: float) -> bool:
    """True if the vehicle is now over a roof, which it may land on."""
    room_m, edge_s = course.height_m - 0.35, dice.size(0.02, 1.2) if dice.chance(0.6) else 0.02
    if course.height_m > reach_m:  # ground that changes unheard can't be known, so only roofs
        if roof := dice.chance(0.55):
            course.go(dice.size(1.0, 10.0))
            course.go(edge_s, step_m=course.height_m - max(reach_m * dice.even(0.1, 0.9), 0.5))
            course.go(dice.size(2.0, 20.0))
        return roof
    rise_m = min(dice.size(0.15, 3.0), room_m * dice.even(0.3, 1.0))
    if dice.chance(0.36):
        over_s = dice.size(3.0, 80.0)
        course.go(over_s, slope_m=over_s * dice.signed(dice.pick(0.08, 0.15, 0.25), 1.2))
    elif dice.chance(0.6):  # a table, perhaps flickering along its edge
        for _ in range(dice.pick(0, 0, 0, 0, 1, 3, 6)):
            for sign in (1.0, -1.0):
                course.go(0.02, step_m=sign * rise_m)
                course.go(dice.size(0.05, 0.7))
        course.go(edge_s, step_m=rise_m)
        course.go(dice.size(1.0, 25.0))
        course.go(edge_s, step_m=-rise_m * dice.chance(0.8))
    else:  # stairs, a ramp or a drop
        stairs, sign = dice.pick(1, 1, 3, 6), dice.pick(1.0, -1.0)
        for _ in range(stairs):
            course.go(edge_s if stairs > 1 else dice.size(0.02, 5.0), step_m=sign * rise_m / stairs)
            course.go(dice.size(0.5, 3.0))
    return False


def fly(dice: Dice, frame: Airframe, reach_m: float, span_s: float) -> Path:
    times_s = np.arange(0.0, span_s, STEP_S)
    count, (corners_s, *corners) = (
        len(times_s),
        np.array(_plan(dice, frame, reach_m, span_s).corners).T,
    )
    course_m, followed_m, steps_m, motors = (
        np.interp(times_s, corners_s, each) for each in corners
    )

    def flown(signal: Floats) -> Floats:
        return low_pass(low_pass(signal, frame.response_s), frame.response_s / 2.0)

    def changing(memory_s: float) -> Floats:
        return np.exp(dice.even(0.0, 0.7) * dice.fading(count, memory_s))

    course_m, followed_m = flown(course_m), flown(followed_m)
    airborne = np.clip((course_m - steps_m - frame.parked_m) / 0.5, 0.0, 1.0)
    wobble_m = frame.wobble_m * dice.ringing(count, frame.wobble_per_s, dice.even(0.1, 0.9))
    wobble_m *= changing(15.0)
    if dice.chance(0.1 if frame.calm else 0.62):  # a pilot's wandering, or a badly tuned hold
        fastest_per_s = 1.0 if frame.kind == "windy" else 2.8
        wander = dice.ringing(
            count, dice.size(0.12, fastest_per_s), dice.size(0.03, 0.9)
        ) * changing(20.0)
        wobble_m += dice.size(0.03, 0.45) * np.clip(course_m - steps_m, 0.0, 15.0) ** 0.6 * wander
    room_m = 0.8 * np.maximum(course_m - steps_m - frame.parked_m, 1e-3)
    wobble_m = low_pass(room_m, 0.3) * np.tanh(wobble_m / room_m)
    altitudes_m = course_m + followed_m + low_pass(low_pass(airborne * wobble_m, 0.06), 0.04)
    speeds_mps = np.gradient(altitudes_m, STEP_S)

    rough_m = np.zeros(count)
    if dice.chance(0.1 if frame.calm else 0.65):  # grass and bumps
        bumps = low_pass(dice.fading(count, dice.size(0.15, 2.0)), 0.1)
        rough_m += dice.size(0.001, 0.04) * min(frame.top_m, 15.0) ** 0.6 * bumps
    if dice.chance(0.2) and not frame.calm:
        swell = low_pass(dice.fading(count, dice.size(3.0, 30.0)), 1.0)
        rough_m += dice.size(0.01, 0.1) * min(frame.top_m, 15.0) ** 0.5 * swell
    if frame.coarse or dice.chance(0.5):  # few vehicles follow a slope exactly
        missed = dice.even(0.0, 1.0) + low_pass(dice.fading(count, dice.size(0.5, 4.0)), 0.3)
        climb_mps = low_pass(np.gradient(followed_m, STEP_S), 0.5)
        rough_m -= dice.size(0.03, 0.4) * np.tanh(climb_mps) * missed
    heights_m = altitudes_m - followed_m - steps_m + airborne * rough_m

    turning_per_s = dice.size(0.4, 3.0)
    lean = dice.ringing(count, turning_per_s, 0.5) + dice.even(0.0, 1.5)
    lean = np.hypot(lean, dice.ringing(count, turning_per_s, 0.5)) * changing(dice.size(3.0, 20.0))
    lean_rad = frame.parked_tilt_rad * (frame.tilt_rad > 0.0)
    lean_rad += low_pass(airborne, 0.5) * (frame.tilt_rad * lean - lean_rad)
    return Path(
        times_s,
        altitudes_m,
        np.maximum(heights_m, frame.parked_m),
        speeds_mps,
        np.gradient(speeds_mps, STEP_S),
        np.minimum(lean_rad, 0.65),
        motors,
        airborne,
        heights_m < frame.parked_m + 0.02,
        np.abs(steps_m - low_pass(steps_m, 0.7)) > 0.06,
        np.abs(np.gradient(followed_m, STEP_S)) > 0.1,
    )
