"""How much the sensors move, and move apart, over spans from one pair to many seconds.

Each statistic is a squared difference of neighbouring window means, like an Allan variance.
Its expected value is a weighted sum of the sources' variances, which is what the fit inverts.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ssl_height_fusion.core.adaptive.dynamics import (
    BY_FLUTTER,
    BY_GUST,
    BY_IMU,
    BY_PRESSURE,
    BY_RANGE,
    BY_ROUGHNESS,
    ROUGHNESS_S,
    SEES_IMU,
    SEES_PRESSURE,
    SEES_RANGE,
    SOURCES,
    Floats,
    spectra,
)

# The sensors' views of one moment, about a tenth of a second long. NaN means absent.
Pair = tuple[
    float,  # time
    float,  # range, with terrain steps taken out
    float,  # pressure altitude, unscaled
    float,  # acceleration, integrated twice
    bool,  # on or near the ground, which says little about flight
    float,  # the range's variance
    float,  # the pressure's, as a share of one reading's
    float,  # windiness
    bool,  # within reach of ground effect, which would pass for a scale
]
GROUNDED, _PAIR_SIZE = 4, 9

WIDTHS = 2 ** np.arange(7)  # in pairs
_ORDERS = 3
_HISTORY = (_ORDERS + 1) * WIDTHS[-1]
_MEMORY_PAIRS = 350.0
_SCALE_MEMORY_PAIRS = 6000.0
_GROUND_WEIGHT = 0.02
_WINDOWS_PER_BATCH = 25

# The order of difference, the mix of (range, pressure, IMU), and the weight in the fit.
# Those that leave out the range count only while it is absent.
_STATISTICS = (
    (1, (-1, 1, 0), 1.0),
    (1, (1, 0, 0), 0.6),
    (2, (1, 0, 0), 0.5),
    (3, (1, 0, -1), 1.0),
    (2, (0, 1, 0), 1.0),
    (3, (0, 1, -1), 1.0),
)
_ORDER = np.array([order - 1 for order, _, _ in _STATISTICS])
MIXES = np.array([mix for _, mix, _ in _STATISTICS], dtype=float)
WORTH = np.array([worth for _, _, worth in _STATISTICS])
_WHITE_GAIN = np.array([2.0, 6.0, 20.0])[_ORDER, None, None] / WIDTHS[:, None]
_USED = (MIXES.T != 0.0)[..., None, None]
_EDGES = np.outer(np.arange(_ORDERS + 2), WIDTHS)[..., None]
_SPANNED = _EDGES[2:, ..., None]
_LEAST_PRESENT = 0.4
_SPANS_S = np.geomspace(0.05, 200.0, 200)


@cache
def _responses() -> Floats:
    """Each statistic's expected value per unit of each source, by the windows' span."""
    frequencies_hz = np.geomspace(2e-4, 30.0, 500)
    motion = SEES_RANGE * SEES_PRESSURE
    power = np.array(
        [
            spectra(r * SEES_RANGE + p * SEES_PRESSURE + i * motion, frequencies_hz)
            for r, p, i in MIXES
        ]
    )
    imu = spectra(SEES_IMU, frequencies_hz) / (2 * np.pi * frequencies_hz[:, None]) ** 2
    power[MIXES[:, 2] != 0, :, BY_IMU:] = imu[:, BY_IMU:]
    cycles = np.outer(_SPANS_S, frequencies_hz)
    passed = np.sinc(cycles) ** 2 * 2 * np.gradient(frequencies_hz)
    return np.array(
        [
            (passed * (2 * np.sin(np.pi * cycles)) ** (2 * order + 2)) @ each
            for order, each in zip(_ORDER, power, strict=True)
        ]
    )


class Sums:
    """Fading sums, as statistics by window widths."""

    def __init__(self) -> None:
        shape = len(_STATISTICS), len(WIDTHS)
        self.weights = np.zeros(shape)
        self.products = np.zeros((*shape, 3, 3))  # of the three sensors' differences
        self.responses = np.zeros((*shape, SOURCES))

    def add(self, kept: Floats, weights: Floats, products: Floats, responses: Floats) -> None:
        """Fade each statistic's past to the `kept` share, and add new windows to it."""
        count = len(weights)
        self.weights = kept[:, None] * self.weights + weights.sum(axis=2)
        self.products *= kept[:, None, None, None]
        self.products += (weights[:, :, None] @ products).reshape(count, -1, 3, 3)
        self.responses *= kept[:, None, None]
        self.responses += (weights[:, :, None] @ responses)[:, :, 0]


class Moments:
    """The rolling buffer of pairs. `recent` is for the noise, and `lasting` for the scale."""

    def __init__(self) -> None:
        self.recent, self.lasting = Sums(), Sums()
        self.waiting: list[Pair] = []
        self._responses = _responses()
        self._past = np.full((_HISTORY, _PAIR_SIZE), np.nan)
        self._past[:, 0] = 0.0

    def interrupt(self, time_s: float) -> None:
        """No window may span this moment."""
        self.waiting.append((time_s, np.nan, np.nan, np.nan, False, 0.0, 0.0, 0.0, False))

    def digest(self) -> None:
        """Add the windows that end at the waiting pairs."""
        pairs = np.concatenate([self._past, self.waiting])
        self._past, count, self.waiting = pairs[-_HISTORY:], len(self.waiting), []
        # Neighbouring windows say much the same, so a long batch is thinned.
        ends = np.arange(len(pairs), len(pairs) - count, -1 - count // _WINDOWS_PER_BATCH)
        differences, spans_s, whole, context = _windows(pairs, ends)
        grounded, range_m2, pressure_share, wind, in_wash = context
        products = (differences[..., None] * differences[..., None, :]).reshape(*whole.shape, 9)

        rows = np.minimum(np.searchsorted(_SPANS_S, spans_s), len(_SPANS_S) - 1)
        responses = self._responses[np.arange(len(rows))[:, None, None], rows]
        responses[..., BY_FLUTTER : BY_GUST + 1] *= wind[..., None]
        # Between slow readings, roughness can't be told from noise, and noise is the safer guess.
        responses[..., BY_ROUGHNESS] *= spans_s < ROUGHNESS_S * WIDTHS[:, None]
        responses[..., BY_RANGE] = _USED[0] * _WHITE_GAIN * range_m2
        responses[..., BY_PRESSURE] = _USED[1] * _WHITE_GAIN * pressure_share

        # What needs the range doesn't fade while there is none to replace it.
        aged = count - _USED[0, :, 0, 0] * np.isnan(pairs[-count:, 1]).sum()
        weights = whole * np.where(grounded > 0.0, _GROUND_WEIGHT, 1.0) * (count / len(ends))
        self.recent.add(np.exp(-aged / _MEMORY_PAIRS), weights, products, responses)
        weights *= in_wash == 0.0
        self.lasting.add(np.exp(-aged / _SCALE_MEMORY_PAIRS), weights, products, responses)


def _windows(pairs: Floats, ends: NDArray[np.intp]) -> tuple[Floats, Floats, Floats, Floats]:
    """By statistic, width and end: the sensors' differences, the span of a window, whether
    enough readings are there, and the means of the pairs' other fields."""
    absent = np.isnan(pairs)
    values = np.where(absent, 0.0, pairs)
    values[:, :4] -= values[-1, :4]  # or large values would swamp small differences
    both = ~(absent[:, 1:2] | absent[:, 2:3])
    neither = absent[:, 1] & absent[:, 2]
    columns = np.column_stack(
        [values[:, :4], values[:, :4] * both, both, values[:, 4:], absent[:, 1:4], neither]
    )
    sums = np.concatenate([np.zeros((1, columns.shape[1])), columns.cumsum(axis=0)])
    edges = sums[ends - _EDGES]
    means = (edges[:-1, ..., :9] - edges[1:, ..., :9]) / WIDTHS[:, None, None]
    context = np.moveaxis(((edges[0, ..., 9:] - edges[2:, ..., 9:]) / _SPANNED)[_ORDER], -1, 0)
    differences, spans_s = (each[_ORDER] for each in _differences(means[..., :1], means[..., 1:4]))
    gaps = context[5:8] > 0.0
    whole = ~(gaps & _USED).any(axis=0) & (_USED[0] | gaps[0])

    # The first statistic may reach across an outage, which is just what it is there to predict.
    present = means[:2, ..., 8]
    later, earlier = means[:2, ..., 4:8] / np.maximum(present, 1e-9)[..., None]
    whole[0] = (present.min(axis=0) > _LEAST_PRESENT) & (context[8, 0] == 0.0)
    differences[0], spans_s[0] = (later - earlier)[..., 1:], (later - earlier)[..., 0]
    share = np.maximum(present.mean(axis=0), _LEAST_PRESENT)
    context[1:3, 0] /= share**2, share
    return differences, spans_s, whole, context[:5]


def _differences(times_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each order's divided difference, so that uneven spacing can't turn a climb into noise."""
    differences, spans_s = [], []
    for order in range(1, _ORDERS + 1):
        steps_s = np.maximum(times_s[:-order] - times_s[order:], 1e-3) / order
        values = (values[:-1] - values[1:]) / steps_s
        differences.append(values[0] * steps_s[0] ** order)
        spans_s.append(steps_s[0, ..., 0])
    return np.array(differences), np.array(spans_s)
