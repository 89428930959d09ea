"""The rolling buffer of range readings, and the refits of the surface model."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ssl_height_fusion.core.adaptive.dynamics import Floats
from ssl_height_fusion.core.adaptive.surface_belief import SurfaceBelief
from ssl_height_fusion.core.adaptive.surface_fit import SEGMENT, Trainer
from ssl_height_fusion.core.adaptive.surfaces import (
    KNOTS_M,
    MAX_SURFACES,
    PRIOR_WEIGHTS,
    Readings,
    Surfaces,
)

_MAX_SEGMENTS = 128
_MIN_SEGMENTS_TO_SPLIT = 12
_SPACING_S = 0.045
_SURPRISES_FOR_A_REFIT = 3
_BROAD_START_SEGMENTS, _BROAD_START_S = 20, 4.0
_UNFAMILIAR_LOG_MARGIN, _FAMILIAR_READINGS = 4.0, 8.0


class SurfaceLearner:
    """Keeps a spread of readings over surfaces and heights, so that a hover can't flush it."""

    def __init__(self, start: Surfaces, many: bool) -> None:
        self._most = MAX_SURFACES if many else 1
        self.surfaces = start if many else Surfaces(start.weights[:1], np.ones(1))
        self.belief = SurfaceBelief(self.surfaces)
        self._centres = self.surfaces.weights
        self._open: list[tuple[float, ...]] = []
        self._segments: list[Floats] = []
        self._times_s: list[float] = []
        self._cells: list[tuple[int, int]] = []
        self._crowding: Counter[tuple[int, int]] = Counter()
        self._added_s = -math.inf
        self.due = False
        self._warm = not np.array_equal(start.weights[0], PRIOR_WEIGHTS)
        self._interval_s, self._counts = math.inf, np.zeros(len(KNOTS_M))
        self._unseen = self._seen = self._surprises = self.refits = 0

    def add(self, time_s: float, reading: tuple[float, ...]) -> None:
        """Offer a reading, with the fields of Readings."""
        if time_s - self._added_s < _SPACING_S:
            return
        gap_s, self._added_s = time_s - self._added_s, time_s
        if gap_s < self._interval_s:
            first, self._interval_s = self._interval_s == math.inf, gap_s
            if first:
                self._publish()
        self._open.append(reading)
        if len(self._open) < SEGMENT:
            return
        cell = self.belief.surface, round(3.0 * math.log(max(reading[0], 0.3)))
        self._segments.append(np.array(self._open))
        self._times_s.append(time_s)
        self._cells.append(cell)
        self._crowding[cell] += 1
        self._open = []
        self._unseen += 1
        self._surprises += self.belief.surprised
        # Often at first, then less so.
        self.due = (
            self._unseen > min(self._seen // 6, _MAX_SEGMENTS // 2)
            or self._surprises > _SURPRISES_FOR_A_REFIT
        )
        if len(self._segments) > _MAX_SEGMENTS:
            oldest = self._cells.index(max(self._crowding, key=self._crowding.__getitem__))
            self._crowding[self._cells.pop(oldest)] -= 1
            del self._segments[oldest], self._times_s[oldest]

    def refit(self) -> Iterator[None]:
        """Refit in slices, then swap the model in."""
        self._seen, self._unseen, self.due = self._seen + self._unseen, 0, False
        self._surprises = 0
        trainer = Trainer(
            Readings(*np.concatenate(self._segments).T.copy()), np.array(self._times_s)
        )
        yield
        fit = yield from trainer.improve(trainer.assess(self.surfaces, self._centres), 4)
        if (
            self._seen < _BROAD_START_SEGMENTS
            and self._times_s[-1] - self._times_s[0] > _BROAD_START_S
        ):
            fit = yield from trainer.broaden(fit)
        count = len(fit.belief)
        if count < self._most and len(self._segments) >= _MIN_SEGMENTS_TO_SPLIT:
            yield
            fit = yield from trainer.split(fit)
        if len(fit.belief) == count > 1 and self._seen > _MAX_SEGMENTS and self.refits % 2:
            fit = yield from trainer.merge(fit, self.refits // 2 % count)
        self.surfaces, self._centres = fit.surfaces, fit.centres
        self._counts = trainer.counts[::-1].cumsum()[::-1]  # noise rarely falls with height
        self._publish()
        self.belief.fitted = self._seen >= _BROAD_START_SEGMENTS
        self.refits += 1

    def _publish(self) -> None:
        # A slow sensor takes long to show its noise at a new height, so assume plenty meanwhile.
        most = _UNFAMILIAR_LOG_MARGIN * min(self._interval_s, 1.0) ** 2 * (not self._warm)
        self.belief.use(self.surfaces, most / (1.0 + (self._counts / _FAMILIAR_READINGS) ** 2))
