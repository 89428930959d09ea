"""The rolling buffer of range readings, and the refits of the surface model."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.surface_belief import SurfaceBelief
from ssl_height_fusion.core.adaptive.surface_fit import SEGMENT, Trainer
from ssl_height_fusion.core.adaptive.surfaces import MAX_SURFACES, Readings, Surfaces

_MAX_SEGMENTS = 128
_MIN_SEGMENTS_TO_SPLIT = 12
_SPACING_S = 0.045


class SurfaceLearner:
    """Keeps a spread of readings over surfaces and heights, so that a hover can't flush it."""

    def __init__(self, start: Surfaces, many: bool) -> None:
        self._most = MAX_SURFACES if many else 1
        self.surfaces = start if many else Surfaces(start.weights[:1], np.ones(1))
        self.belief = SurfaceBelief(self.surfaces)
        self._centres = self.surfaces.weights
        self._open: list[tuple[float, ...]] = []
        self._segments: list[Floats] = []
        self._cells: list[tuple[int, int]] = []
        self._crowding: Counter[tuple[int, int]] = Counter()
        self._added_s = -math.inf
        self.due = False
        self._unseen = self._seen = self.refits = 0

    def add(self, time_s: float, reading: tuple[float, ...]) -> None:
        """Offer a reading, with the fields of Readings."""
        if time_s - self._added_s < _SPACING_S:
            return
        self._added_s = time_s
        self._open.append(reading)
        if len(self._open) < SEGMENT:
            return
        cell = self.belief.surface, round(3.0 * math.log(max(reading[0], 0.3)))
        self._segments.append(np.array(self._open))
        self._cells.append(cell)
        self._crowding[cell] += 1
        self._open = []
        self._unseen += 1
        # Often at first, then less so.
        self.due = self._unseen > min(self._seen // 6, _MAX_SEGMENTS // 2)
        if len(self._segments) > _MAX_SEGMENTS:
            oldest = self._cells.index(max(self._crowding, key=self._crowding.__getitem__))
            self._crowding[self._cells.pop(oldest)] -= 1
            del self._segments[oldest]

    def refit(self) -> Iterator[None]:
        """Refit in slices, then swap the model in."""
        self._seen, self._unseen, self.due = self._seen + self._unseen, 0, False
        trainer = Trainer(Readings(*np.concatenate(self._segments).T.copy()))
        yield
        fit = yield from trainer.improve(trainer.assess(self.surfaces, self._centres), 4)
        count = len(fit.belief)
        if count < self._most and len(self._segments) >= _MIN_SEGMENTS_TO_SPLIT:
            yield
            fit = yield from trainer.split(fit)
        if len(fit.belief) == count > 1 and self._seen > _MAX_SEGMENTS and self.refits % 2:
            fit = yield from trainer.merge(fit, self.refits // 2 % count)
        self.surfaces, self._centres = fit.surfaces, fit.centres
        self.belief.use(self.surfaces)
        self.refits += 1
