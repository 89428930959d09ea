"""What the methods are judged against: the log's truth, or stretches of range hidden from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.baselines import range_alone, series
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.streams import Floats

GAP_S, GAP_PERIOD_S = 5.0, 15.0
_FIRST_GAP_S = 8.0
_DESPIKING_SAMPLES = 9
_DESPIKING_SPAN_S = 1.0
_FALSE_ECHO_M = 1.0
_FASTEST_MPS = 5.0
_ERRATIC_SAMPLES, _ERRATIC_SHARE = 31, 0.25
_LEAST_CLIMB_M = 0.5
_GROUND_BAND_M = 0.1
_LEAST_MOMENTS = 5


@dataclass(frozen=True)
class Reference:
    """The right height at the moments that are scored, and the flight to run the methods on."""

    is_truth: bool
    flight: Flight
    times_s: Floats
    heights_m: Floats
    track: pd.DataFrame  # all of the truth, or of the de-spiked range
    mounting_offset_m: float = 0.0  # range minus truth
    warnings: tuple[str, ...] = ()

    def in_flight(self) -> "Reference":
        """Without the moments at rest on the ground."""
        aloft = self.heights_m > _ground_m(self.track["height_m"])
        return replace(self, times_s=self.times_s[aloft], heights_m=self.heights_m[aloft])


def find_reference(flight: Flight, parameters: Parameters) -> Reference:
    """The truth if there is one that resembles the range, or else hidden range."""
    ranges = range_alone(flight, parameters)
    clean, truth = _despiked(ranges), series(flight.rows, "truth_m")
    moments_s = np.unique(
        flight.rows.dropna(subset=["range_m", "pressure_pa"], how="all")["time_s"].to_numpy()
    )
    if truth.empty or ranges.empty:
        erratic = 1.0 - len(clean) / len(ranges) if len(ranges) else 0.0
        note = f"{100 * erratic:.0f} % of the range is too erratic to judge by: see it in --report"
        return replace(_hidden_range(flight, clean, moments_s), warnings=(note,) * (erratic > 0.02))
    clean = clean if len(clean) >= _LEAST_MOMENTS else ranges
    pairs = pd.DataFrame({"range": ranges["height_m"], "clean": clean["height_m"]})
    pairs["truth"] = _sampled(truth, ranges["time_s"].to_numpy())
    pairs = pairs.dropna()
    if len(pairs) < _LEAST_MOMENTS or not _resemble(pairs["clean"], pairs["truth"]):
        why = "the truth doesn't follow the range (another clock, or z not up?) and is not used"
        return replace(_hidden_range(flight, clean, moments_s), warnings=(why,))
    # On the ground many sensors give a floor value, which says nothing about their mounting.
    gaps_m = (pairs["range"] - pairs["truth"])[pairs["clean"] > _ground_m(pairs["clean"])]
    middle_m = gaps_m.quantile(0.5, interpolation="nearest")
    offset_m = float(gaps_m[(gaps_m - middle_m).abs() < _FALSE_ECHO_M].mean())
    heights_m = _sampled(truth, moments_s)
    scored = np.isfinite(heights_m) & (moments_s >= ranges["time_s"].iloc[0])
    return Reference(True, flight, moments_s[scored], heights_m[scored], truth, offset_m)


def _hidden_range(flight: Flight, clean: pd.DataFrame, moments_s: Floats) -> Reference:
    if clean.empty:
        return Reference(False, flight, moments_s[:0], moments_s[:0], clean)

    def in_gap(times_s: Floats) -> np.ndarray:
        since_s = times_s - clean["time_s"].iloc[0] - _FIRST_GAP_S
        return np.asarray((since_s >= 0) & (since_s % GAP_PERIOD_S < GAP_S))

    rows = flight.rows
    hidden = rows.assign(range_m=rows["range_m"].mask(in_gap(rows["time_s"].to_numpy())))
    heights_m = _sampled(clean, moments_s)
    scored = in_gap(moments_s) & (heights_m > _ground_m(clean["height_m"]))
    scored &= scored.sum() >= _LEAST_MOMENTS
    return Reference(
        False, replace(flight, rows=hidden), moments_s[scored], heights_m[scored], clean
    )


def _despiked(ranges: pd.DataFrame) -> pd.DataFrame:
    """A centred median, short enough not to flatten the flight of a slow sensor.

    Stretches with so many false echoes that a median may follow them are left out.
    """
    interval_s = ranges["time_s"].diff().median()
    slow = interval_s * _DESPIKING_SAMPLES > _DESPIKING_SPAN_S * 2
    window = ranges["height_m"].rolling(3 if slow else _DESPIKING_SAMPLES, 1, center=True)
    medians_m = window.median()
    jumps = ranges["height_m"].diff().abs() > _FALSE_ECHO_M + _FASTEST_MPS * interval_s
    erratic = jumps.rolling(_ERRATIC_SAMPLES, 1, center=True).mean() > _ERRATIC_SHARE
    # A lull in such a stretch may be a run of nothing but false echoes.
    erratic = erratic.rolling(4 * _ERRATIC_SAMPLES, 1, center=True).max() > 0
    return ranges.assign(height_m=medians_m)[~erratic]


def _sampled(track: pd.DataFrame, times_s: Floats) -> Floats:
    """The track at these times, and NaN before it, after it and in its outages."""
    known_s = track["time_s"].to_numpy()
    heights_m = np.interp(times_s, known_s, track["height_m"], left=np.nan, right=np.nan)
    after = np.searchsorted(known_s, times_s).clip(max=len(known_s) - 1)
    steps_s = np.diff(known_s, prepend=known_s[0])
    outage = (steps_s[after] > max(0.5, 2.5 * np.median(steps_s))) & (known_s[after] != times_s)
    return np.where(outage, np.nan, heights_m)


def _ground_m(heights_m: pd.Series) -> float:
    """The height below which the vehicle is taken to be resting, if it takes off or lands."""
    low_m, high_m = heights_m.quantile([0.02, 0.98])
    rests = (
        high_m - low_m > _LEAST_CLIMB_M and heights_m.iloc[[0, -1]].min() < low_m + _LEAST_CLIMB_M
    )
    return float(low_m + _GROUND_BAND_M) if rests else -np.inf


def _resemble(ranges_m: pd.Series, truths_m: pd.Series) -> bool:
    low_m, high_m = ranges_m.quantile([0.05, 0.95])
    if high_m - low_m < _LEAST_CLIMB_M:
        return True
    return bool(truths_m.nunique() > 1 and ranges_m.rank().corr(truths_m.rank()) > 0.2)
