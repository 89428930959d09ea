"""From a log, through a forward pass of the onboard estimator, to the nodes of a graph."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter, uniform_filter1d

from ssl_height_fusion.analysis.graph_model import Model
from ssl_height_fusion.analysis.graph_nodes import IMU, NODE_S, PRESSURE, SENSORS, Grid, Nodes
from ssl_height_fusion.analysis.heights import range_alone, range_heights
from ssl_height_fusion.analysis.replay import Settings, flight_parameters, replay
from ssl_height_fusion.analysis.smoother_ranges import Ranges, sift
from ssl_height_fusion.core.adaptive.dynamics import IMU_SPEED_NOISE_MPS, SOURCES, Noise
from ssl_height_fusion.core.adaptive.imu_channel import MAX_GAP_S
from ssl_height_fusion.core.adaptive.learner import Learner
from ssl_height_fusion.core.adaptive.method import GROUNDED_M, AdaptiveMethod
from ssl_height_fusion.core.adaptive.pressure_channel import GLITCH_M, GLITCH_MPS
from ssl_height_fusion.core.adaptive.surfaces import Surfaces
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.estimator import MAX_ACCELERATION_MPS2, HeightEstimator
from ssl_height_fusion.core.geometry import TILT_LIFE_S, USUAL_BLIND_M
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.core.records import Verdict
from ssl_height_fusion.logs.flight import Flight

_RIPE_S = 30.0
_ATTITUDE = ["tilt_rad", "up_x", "up_y"]
_OF_THE_LOG = ["time_s", "range_m", "pressure_pa", "range_min_m", "range_max_m"]
_OF_THE_REPLAY = [
    *("time_s", "height_m", "speed_mps"),
    *("terrain_steps", "range_verdict", "pressure_verdict"),
]


class Learned(NamedTuple):
    """What the onboard estimator made of the vehicle."""

    model: Model
    scale_error: float
    surfaces: Surfaces


class Run(NamedTuple):
    """A stretch of a log on one unbroken clock. Its nodes don't yet hold the ranges."""

    rows: pd.DataFrame  # the replay's, with the readings
    grid: Grid
    nodes: Nodes
    ranges: Ranges
    learned: Learned


def runs(flight: Flight, settings: Settings = None) -> list[Run]:
    """One run, or more where the log's clock starts again."""
    parameters = flight_parameters(flight, settings)
    if parameters.method != "adaptive":
        raise HeightFusionError(
            f"method {parameters.method} has no factor graph: set method to adaptive"
        )
    flight = replace(flight, rows=flight.rows.reset_index(drop=True))
    live, learned = _forward(flight, parameters)
    rows = _joined(live, flight, parameters)
    restarts = np.cumsum(rows["time_s"].diff() < 0.0)
    return [_run(part, flight.rows, learned) for _, part in rows.groupby(restarts)]


def _forward(flight: Flight, parameters: Parameters) -> tuple[pd.DataFrame, Learned]:
    """The onboard noise model forgets, so it is averaged over the flight, the ripe ones most."""
    seen: list[tuple[float, Noise, Learner]] = []

    def observe(time_s: float, estimator: HeightEstimator) -> None:
        assert isinstance(estimator.method, AdaptiveMethod)
        seen.append((time_s, estimator.method.learner.noise, estimator.method.learner))

    live = replay(flight, parameters, observe)
    times_s, noises, learners = zip(*seen, strict=True)
    heights_m = np.interp(times_s, live["time_s"].cummax(), live["height_m"])
    aloft = (heights_m > GROUNDED_M) + 1e-3
    weights = aloft * np.minimum(np.cumsum(aloft), _RIPE_S) ** 2
    noise = Noise(*np.exp(np.average(np.log(noises), 0, weights)).tolist())
    last = max(learners, key=lambda learner: learner.refits)
    model = Model(noise._replace(range_ratio=1.0), last.scale.value)
    return live, Learned(model, last.scale.error, last.surface_learner.surfaces)


def _joined(live: pd.DataFrame, flight: Flight, parameters: Parameters) -> pd.DataFrame:
    """The replay's rows with their readings, and each range as the height that it stands for."""
    inputs = flight.rows.reindex(columns=_OF_THE_LOG + _ATTITUDE)
    attitudes = inputs[["time_s", *_ATTITUDE]].where(inputs["tilt_rad"].abs() <= np.pi).ffill()
    recent = inputs["time_s"] - attitudes.pop("time_s") < TILT_LIFE_S
    inputs[_ATTITUDE] = attitudes.where(recent).fillna(0.0)
    inputs = inputs.loc[live.index]
    declared_m = inputs["range_min_m"].where(inputs["range_min_m"].between(1e-6, 10.0))
    at_limit = inputs.assign(range_m=parameters.range_min_m or declared_m.fillna(USUAL_BLIND_M))
    return live[_OF_THE_REPLAY].assign(
        stamp_s=inputs["time_s"],
        taken_s=inputs["time_s"] - parameters.range_delay_s,
        range_m=inputs["range_m"],
        pressure_pa=inputs["pressure_pa"],
        tilt_rad=inputs["tilt_rad"].abs(),
        read_m=range_alone(replace(flight, rows=inputs), parameters)["height_m"],
        blind_m=range_heights(replace(flight, rows=at_limit), parameters).clip(lower=0.02),
    )


def _run(rows: pd.DataFrame, inputs: pd.DataFrame, learned: Learned) -> Run:
    ranges = sift(rows)
    times_s = rows[["time_s", "stamp_s", "taken_s"]].to_numpy().ravel()
    grid = Grid(times_s, ranges.breaks[:, 1] - 1e-6)
    count = len(grid.times_s)
    height_m, speed_mps, tilt_rad = (
        np.interp(grid.times_s, rows["time_s"], rows[name])
        for name in ("height_m", "speed_mps", "tilt_rad")
    )
    terrain_m2 = np.zeros(count)
    for *around_s, jump_m in ranges.breaks:
        before, after = grid.node(np.array(around_s))
        terrain_m2[min(before + 1, after) : after + 1] += jump_m**2 / max(after - before, 1)
    nodes = Nodes(
        step_s=np.diff(grid.times_s, prepend=grid.times_s[0]),
        values=np.zeros((count, SENSORS)),
        precisions=np.zeros((count, SENSORS)),
        leads_s=np.zeros((count, SENSORS)),
        height_m=height_m,
        speed_mps=speed_mps,
        accel_mps2=np.zeros(count),
        tilt_rad=tilt_rad,
        factors=np.ones((count, SOURCES)),
        terrain_m2=terrain_m2,
        offset_m2=np.zeros(count),
        imu_m2ps2=np.zeros(count),
    )
    nodes = _with_imu(
        _with_pressures(nodes, grid, rows), grid, inputs.loc[rows.index[0] : rows.index[-1]]
    )
    return Run(rows, grid, nodes.cut(slice(None)), ranges, learned)


def _with_pressures(nodes: Nodes, grid: Grid, rows: pd.DataFrame) -> Nodes:
    rows = rows[rows["pressure_verdict"] == Verdict.FUSED.value]
    if rows.empty:
        return nodes
    times_s = rows["stamp_s"].to_numpy()
    readings = map(pressure_altitude, rows["pressure_pa"].tolist())
    altitudes_m = np.array([reading[0] for reading in readings if reading])
    rises_m = np.diff(altitudes_m, prepend=altitudes_m[0])
    jumped = np.abs(rises_m) > GLITCH_M + GLITCH_MPS * np.abs(np.diff(times_s, prepend=times_s[0]))
    nodes.offset_m2[grid.node(times_s[jumped])] = 1.0
    readings_m = np.cumsum(rises_m * ~jumped)
    return nodes.with_sensor(PRESSURE, *grid.averaged(times_s, readings_m, np.ones(len(rows))))


def _with_imu(nodes: Nodes, grid: Grid, inputs: pd.DataFrame) -> Nodes:
    """As onboard, the acceleration is integrated once and becomes a sensor of speed."""
    times_s, accels_mps2 = inputs.reindex(columns=["time_s", "accel_z_mps2"]).to_numpy().T
    usable = (np.abs(accels_mps2) < MAX_ACCELERATION_MPS2) & (times_s <= grid.times_s[-1] + NODE_S)
    times_s, accels_mps2 = times_s[usable], accels_mps2[usable]
    onward = np.diff(np.maximum.accumulate(times_s), prepend=-np.inf) > 0.0
    times_s, accels_mps2 = times_s[onward], accels_mps2[onward]
    if len(times_s) < 2:
        return nodes
    accels_mps2 = accels_mps2 - accels_mps2.mean()
    gaps_s = np.diff(times_s, prepend=-np.inf)
    broken = gaps_s > MAX_GAP_S
    gains_mps = np.where(broken, 0.0, gaps_s) * (accels_mps2 + np.roll(accels_mps2, 1)) / 2.0
    before, speed_mps, after = (
        np.interp(grid.times_s + side * NODE_S, times_s, np.cumsum(gains_mps))
        for side in (-1, 0, 1)
    )
    following = np.searchsorted(times_s, grid.times_s)
    covered = ~np.append(broken, True)[following]
    accel_mps2 = (after - before) / (2.0 * NODE_S)
    accel_mps2 -= uniform_filter1d(median_filter(accel_mps2, 51), 21)
    resumed = np.diff(np.cumsum(np.append(broken, True))[following], prepend=0) > 0
    nodes = nodes._replace(
        accel_mps2=accel_mps2 * covered, imu_m2ps2=np.where(resumed, 10.0**2, 0.0)
    )
    return nodes.with_sensor(IMU, speed_mps, covered / IMU_SPEED_NOISE_MPS**2)
