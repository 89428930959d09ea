"""What the methods are judged against: the log's truth, or stretches of range hidden from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis import hiding
from ssl_height_fusion.analysis.heights import barometer_alone, range_alone, series
from ssl_height_fusion.core.arrays import Bools, Floats
from ssl_height_fusion.core.estimator import MAX_ACCELERATION_MPS2
from ssl_height_fusion.core.parameters import RANGE_NAMES, Parameters
from ssl_height_fusion.logs.flight import Flight

LOGGED, GAPS, FAULTS = "as logged", "gaps", "echoes, freezes, zeros"
_GAP_STARTS_S = (8.0, 13.0, 18.0)  # after the first range; between them they hide every moment
_CEILINGS = (0.45, 0.75)  # of the flight's top height, as in the benchmark
_SETTLING_S = 5.0  # of good range before the faults begin
_LEAST_CLIMB_M = 0.5  # less is a hover's wander
_GROUND_BAND_M = 0.1  # a parked vehicle's range stays within this
_LEAST_MOMENTS = 5  # fewer make no median
_STILL_MPS2 = 0.03  # over 2 s; parked vehicles shake by 0.01 to 0.02, and hovering ones by more
_CARRIED_MPS2 = 0.1  # a disarmed vehicle that shakes by more is in somebody's hands


@dataclass(frozen=True)
class Reference:
    """One case: the flight to run the methods on, and the right height at the scored moments."""

    is_truth: bool
    flight: Flight
    parameters: Parameters
    times_s: Floats
    heights_m: Floats
    track: pd.DataFrame  # all of the truth, or of the de-spiked range
    mounting_offset_m: float = 0.0  # range minus truth
    warnings: tuple[str, ...] = ()
    name: str = LOGGED

    @cached_property
    def ranges(self) -> pd.DataFrame:
        return range_alone(self.flight, self.parameters)

    @cached_property
    def barometer(self) -> pd.DataFrame:
        return barometer_alone(self.flight, self.ranges)

    @cached_property
    def accelerations(self) -> pd.DataFrame:
        table = series(self.flight.rows, "accel_z_mps2", "mps2")
        return table[table["mps2"].abs() < MAX_ACCELERATION_MPS2]

    def parked(self, times_s: Floats) -> Bools:
        """When the land detector, the arming state or a still IMU says so. The range has no say."""
        states = self.flight.rows.reindex(columns=["time_s", "landed", "armed"]).ffill()
        states = states.sort_values("time_s", kind="stable").to_numpy(float)
        _, landed, armed = states[np.searchsorted(states[1:, 0], times_s, "right")].T
        imu, shakes_mps2 = self.accelerations, np.full(len(times_s), np.nan)
        if len(imu):
            elapsed = pd.to_timedelta(imu["time_s"] - imu["time_s"].min(), "s")
            shakes = imu["mps2"].set_axis(elapsed).rolling("2s", 5, center=True).std()
            shakes_mps2 = np.interp(times_s, imu["time_s"], shakes)
        # Stillness counts only at the log's ends, and only beside a flight that shakes far more.
        still = shakes_mps2 < np.minimum(_STILL_MPS2, pd.Series(shakes_mps2).quantile(0.75) / 3)
        at_an_end = np.minimum.accumulate(still) | np.minimum.accumulate(still[::-1])[::-1]
        resting = np.where(armed == 0, ~(shakes_mps2 > _CARRIED_MPS2), landed == 1)
        return np.asarray(resting | at_an_end)

    def only(self, scored: Bools) -> "Reference":
        return replace(self, times_s=self.times_s[scored], heights_m=self.heights_m[scored])

    def in_flight(self) -> "Reference":
        """Without the moments at rest on the ground."""
        return self.only(self.heights_m > ground_m(self.track["height_m"]))


def as_logged(flight: Flight, parameters: Parameters) -> Reference:
    """The whole log, against its truth if that resembles the range, or else the de-spiked range."""
    ranges = range_alone(flight, parameters, "taken_s")
    clean, truth = despiked(ranges), series(flight.rows, "truth_m")
    readings = flight.rows.dropna(subset=["range_m", "pressure_pa"], how="all")
    moments_s = np.unique(readings["time_s"])

    def against(track: pd.DataFrame, offset_m: float = 0.0, *warnings: str) -> Reference:
        heights_m = track_at(track, moments_s)
        whole = Reference(
            track is truth, flight, parameters, moments_s, heights_m, track, offset_m, warnings
        )
        known = np.isfinite(heights_m) & (moments_s >= ranges["time_s"].min())
        # On the ground a range is often wrong, so there it can't be the judge.
        return whole.only(known if whole.is_truth else known & ~whole.parked(moments_s))

    if truth.empty or ranges.empty:
        erratic = 1.0 - len(clean) / len(ranges) if len(ranges) else 0.0
        note = f"{100 * erratic:.0f} % of the range is too erratic to judge by: see it in --report"
        return against(clean, 0.0, *[note] * (erratic > 0.02))
    pairs = ranges.assign(clean=(clean if len(clean) >= _LEAST_MOMENTS else ranges)["height_m"])
    pairs = pairs.assign(truth=track_at(truth, ranges["time_s"].to_numpy())).dropna()
    if len(pairs) < _LEAST_MOMENTS or not _resemble(pairs["clean"], pairs["truth"]):
        why = "the truth doesn't follow the range (another clock, or z not up?) and is not used"
        return against(clean, 0.0, why)
    # On the ground many sensors give a floor value, which says nothing about their mounting.
    gaps_m = (pairs["height_m"] - pairs["truth"])[pairs["clean"] > ground_m(pairs["clean"])]
    middle_m = gaps_m.quantile(0.5, interpolation="nearest")
    return against(truth, float(gaps_m[(gaps_m - middle_m).abs() < hiding.FALSE_ECHO_M].mean()))


def main_case(logged: Reference) -> Reference:
    """The log as it is if it has truth, or else with gaps in its range."""
    return logged if logged.is_truth else _with_gaps(logged, 0)


def stress_cases(logged: Reference) -> Iterator[Reference]:
    """The benchmark's kinds of case, besides the main one."""
    if not len((aloft := logged.in_flight()).times_s):
        return
    yield from (_with_gaps(logged, at) for at in range(not logged.is_truth, len(_GAP_STARTS_S)))
    rows, offset_m = logged.flight.rows, logged.mounting_offset_m
    top_m = float(np.percentile(aloft.heights_m, 95)) + offset_m
    for ceiling_m in (share * top_m for share in _CEILINGS):
        # With no range under the ceiling, nothing could tell a method where the ground is.
        if len(seen_s := logged.ranges.query("height_m < @ceiling_m")["time_s"]) > _LEAST_MOMENTS:
            capped = _with_ranges(logged.flight, hiding.with_ceiling, ceiling_m)
            above = (aloft.heights_m + offset_m > ceiling_m) & (aloft.times_s > seen_s.iloc[0])
            yield _altered(aloft, f"ceiling at {ceiling_m:.2f} m", capped, above)
    start_s, rng = aloft.times_s[0] + _SETTLING_S, np.random.default_rng(0)
    times_s, ranges_m = rows[["time_s", "range_m"]].to_numpy().T
    spoiled = rows.assign(range_m=hiding.with_faults(times_s, ranges_m, start_s, top_m, rng))
    yield _altered(aloft, FAULTS, replace(logged.flight, rows=spoiled), aloft.times_s >= start_s)


def _with_gaps(logged: Reference, phase: int) -> Reference:
    aloft, name = logged.in_flight(), f"{GAPS} from {_GAP_STARTS_S[phase]:g} s"
    gaps = hiding.Windows(logged.ranges["time_s"].min() + _GAP_STARTS_S[phase])
    return _altered(aloft, name, gapped(logged.flight, gaps), gaps.contain(aloft.times_s))


def _altered(aloft: Reference, name: str, flight: Flight, scored: Bools) -> Reference:
    return replace(aloft, name=name, flight=flight).only(scored & (scored.sum() >= _LEAST_MOMENTS))


def gapped(flight: Flight, gaps: hiding.Windows) -> Flight:
    """With every range sensor silent in the gaps."""
    return _with_ranges(flight, hiding.with_outages, gaps.contain(flight.rows["time_s"].to_numpy()))


def _with_ranges(flight: Flight, change: Callable[..., Floats], how: object) -> Flight:
    ranges = flight.rows.filter([f"{name}_m" for name in RANGE_NAMES])
    return replace(flight, rows=flight.rows.assign(**ranges.apply(change, raw=True, args=(how,))))


def despiked(ranges: pd.DataFrame) -> pd.DataFrame:
    return ranges.assign(height_m=hiding.despiked(*ranges.to_numpy().T)).dropna()


def track_at(track: pd.DataFrame, times_s: Floats) -> Floats:
    return hiding.sampled(track["time_s"].to_numpy(), track.iloc[:, 1].to_numpy(), times_s)


def ground_m(heights_m: pd.Series) -> float:
    """The height below which the vehicle is taken to be resting, if it takes off or lands."""
    if heights_m.empty:
        return -np.inf
    low_m, high_m = heights_m.quantile([0.02, 0.98])
    rests = heights_m.iloc[[0, -1]].min() < low_m + _LEAST_CLIMB_M < high_m
    return float(low_m + _GROUND_BAND_M) if rests else -np.inf


def _resemble(ranges_m: pd.Series, truths_m: pd.Series) -> bool:
    low_m, high_m = ranges_m.quantile([0.05, 0.95])
    if high_m - low_m < _LEAST_CLIMB_M:
        return True
    return bool(truths_m.nunique() > 1 and ranges_m.rank().corr(truths_m.rank()) > 0.2)
