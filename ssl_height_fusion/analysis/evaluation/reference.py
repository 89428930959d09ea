"""What the methods are judged against: the log's truth, or stretches of range hidden from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.heights import range_alone, series
from ssl_height_fusion.analysis.hiding import FALSE_ECHO_M, Windows, despiked, sampled
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight

_FIRST_GAP_S = 8.0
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
    offset_m = float(gaps_m[(gaps_m - middle_m).abs() < FALSE_ECHO_M].mean())
    heights_m = _sampled(truth, moments_s)
    scored = np.isfinite(heights_m) & (moments_s >= ranges["time_s"].iloc[0])
    return Reference(True, flight, moments_s[scored], heights_m[scored], truth, offset_m)


def _hidden_range(flight: Flight, clean: pd.DataFrame, moments_s: Floats) -> Reference:
    if clean.empty:
        return Reference(False, flight, moments_s[:0], moments_s[:0], clean)
    in_gap = Windows(clean["time_s"].iloc[0] + _FIRST_GAP_S).contain
    rows = flight.rows
    hidden = rows.assign(range_m=rows["range_m"].mask(in_gap(rows["time_s"].to_numpy())))
    heights_m = _sampled(clean, moments_s)
    scored = in_gap(moments_s) & (heights_m > _ground_m(clean["height_m"]))
    scored &= scored.sum() >= _LEAST_MOMENTS
    return Reference(
        False, replace(flight, rows=hidden), moments_s[scored], heights_m[scored], clean
    )


def _despiked(ranges: pd.DataFrame) -> pd.DataFrame:
    return ranges.assign(height_m=despiked(*ranges.to_numpy().T)).dropna()


def _sampled(track: pd.DataFrame, times_s: Floats) -> Floats:
    return sampled(track["time_s"].to_numpy(), track["height_m"].to_numpy(), times_s)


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
