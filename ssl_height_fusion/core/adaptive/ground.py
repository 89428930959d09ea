"""The level of the ground, which turns a height into an altitude that never jumps."""

import math

EASING_S = 1.5


class Ground:
    """Altitude is the height plus `level_m`, less the part of any jump not yet eased in."""

    def __init__(self) -> None:
        self.level_m = self.stepped_m = self.variance_m2 = 0.0
        self.steps = 0
        self._hidden_m = 0.0
        self._hidden_s = -math.inf

    def step(self, rise_m: float, variance_m2: float) -> None:
        """The ground below has stepped up."""
        self.level_m += rise_m
        self.stepped_m += rise_m
        self.variance_m2 += variance_m2
        self.steps += 1

    def slope(self, rise_m: float) -> None:
        """The ground below seems to have sloped up, though only the barometer says so."""
        self.level_m += rise_m
        self.variance_m2 += (0.5 * rise_m) ** 2

    def hide(self, time_s: float, jump_m: float) -> None:
        """The best guess at the altitude has jumped: ease that in."""
        self._hidden_m, self._hidden_s = self.hidden_m(time_s) + jump_m, time_s

    def hidden_m(self, time_s: float) -> float:
        """What is still to be eased in."""
        return self._hidden_m * math.exp((self._hidden_s - time_s) / EASING_S)
