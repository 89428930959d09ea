"""Training runs the step that flies, and descends its true gradient."""

from unittest.mock import patch

import numpy as np
import pytest

pytest.importorskip("numba")

from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.core.adaptive import schedule
from ssl_height_fusion.core.adaptive.schedule import Network
from ssl_height_fusion.core.adaptive.step import State, step
from training import examples, fleet, real, unroll
from training.__main__ import main
from training.dice import Dice
from training.kernels import LANES, Kernel, aligned
from training.symbols import apply, flatten, gradient, inputs, shaped

TICKS = 300


@pytest.fixture(scope="module")
def flown():
    with patch.object(unroll, "_STEEPEST", 1e6):  # so that the gradient is the true one
        unrolled = unroll.Unrolled(TICKS, LANES)
    unrolled.states[0] = np.array(flatten(State.cold()))[:, None]
    for lane in range(LANES):
        rows = examples.example(fleet.simulated(7, lane, 0, 70.0), examples.Pairs())[:TICKS]
        unrolled.rows[: len(rows), :, lane] = rows
    columns = (each.reshape(len(each), -1).astype(np.float32) for each in schedule.shipped())
    return unrolled, Network(*columns)


def test_the_compiled_step_is_the_onboard_step(flown):
    unrolled, network = flown
    report = unrolled.forward(network)
    gaps = []
    for lane in range(LANES):
        for at in range(0, TICKS, 7):
            state = shaped(State.cold(), iter(unrolled.states[at, :, lane].tolist()))
            tick = shaped(examples.TICK, iter(unrolled.rows[at, :, lane].tolist()))
            state, outcome = step(state, tick, schedule.shipped().schedule)
            compiled = [*unrolled.states[at + 1, :, lane], report.height_m[at, lane]]
            onboard = np.array([*flatten(state), outcome.published.height_m])
            gaps.append(np.max(np.abs(onboard - compiled) / (0.1 + np.abs(onboard))))
    assert np.percentile(gaps, 99) < 0.01
    assert np.median(gaps) < 1e-3


@pytest.mark.parametrize("number", range(6))
def test_training_gathers_the_ticks_that_the_estimator_does(number):
    flight, ticks = fleet.simulated(3, number, 0, 20.0), []
    estimator = HeightEstimator(witness=lambda *seen: ticks.append(flatten(seen[2].context.tick)))
    pressures_pa = 101_325.0 * (1.0 - flight.pressures_m / 44_330.8) ** (1.0 / 0.190263)
    columns = flight.ranges_m, pressures_pa, flight.accels_mps2, flight.tilts_rad
    for time_s, range_m, pressure_pa, accel_mps2, tilt_rad in zip(
        flight.times_s.tolist(), *(each.tolist() for each in columns), strict=True
    ):
        estimator.add_imu(time_s, accel_mps2, tilt_rad)
        estimator.add_pressure(time_s, pressure_pa)
        estimator.add_range(time_s, range_m)
    flight.outsides_m = flight.landed = np.full(len(flight.times_s), np.nan)
    flight.blind_m, flight.declared_reach_m = 0.2, np.inf
    rows = examples.example(flight, examples.Pairs())
    same = [at for at, name in enumerate(flatten(examples.TICK)) if name != "blind_m"][:-3]
    assert np.array(ticks)[:, same] == pytest.approx(rows[:, same], abs=1e-4)


def test_compiled_slopes_are_those_of_finite_differences():
    x, y = (each for each, _ in zip(inputs("given"), range(2), strict=False))
    value = apply("log", 1.0 + x * x) / apply("sqrt", y) - apply("max", x, y) * (-abs(x)).exp()
    value += apply("min", x, 0.5) ** 3 + (x - y).arcsinh()
    kernel = Kernel(("given", "out"), {"out": [value, *gradient([(value, 1.0)], [x, y])]}, LANES)
    given, out = aligned(2, LANES), aligned(3, LANES)
    given[:] = np.linspace(-2.1, 2.3, LANES), np.linspace(3.0, 0.2, LANES)
    kernel(given.ctypes.data, out.ctypes.data)

    def exact(x, y):
        plain = np.log(1 + x * x) / np.sqrt(y) - np.maximum(x, y) * np.exp(-np.abs(x))
        return plain + np.minimum(x, 0.5) ** 3 + np.arcsinh(x - y)

    x, y = given.astype(float)
    slopes = [(exact(x + a, y + b) - exact(x - a, y - b)) / 2e-6 for a, b in 1e-6 * np.eye(2)]
    assert out == pytest.approx(np.array([exact(x, y), *slopes]), abs=1e-4)


def test_a_step_against_the_gradient_lowers_the_loss(flown):
    unrolled, network = flown
    network = network._replace(last=0.1 * network.last)
    before = unrolled.forward(network).loss.mean()
    slopes = unrolled.backward(network, sampled=1e9)  # every tick
    rate = 0.02 / sum(np.vdot(each, each) for each in slopes)
    moved = (matrix - rate * slope for matrix, slope in zip(network[1:4], slopes, strict=True))
    after = unrolled.forward(Network(network.gains, *moved, *network[4:])).loss.mean()
    assert before - after == pytest.approx(0.02, rel=0.7)


def test_a_sample_of_the_ticks_gives_nearly_the_whole_gradient(flown):
    unrolled, network = flown
    unrolled.forward(network := network._replace(last=0.1 * network.last))
    some, every = (
        np.concatenate(unrolled.backward(network, *share), axis=None) for share in ((), (1e9,))
    )
    assert np.linalg.norm(some - every) < 0.2 * np.linalg.norm(every)


def test_a_folder_of_logs_without_truth_trains_weights_that_fly(tmp_path, monkeypatch):
    from ssl_height_fusion.analysis.replay import replay
    from ssl_height_fusion.analysis.simulator import Simulation

    flight = Simulation().take_off().hover(20, 0.2).flight()
    (tmp_path / "logs").mkdir()
    flight.rows.drop(columns="truth_m").to_csv(tmp_path / "logs" / "own.csv", index=False)
    (log,) = real.read_logs(tmp_path / "logs")
    assert np.nanmax(real.varied(log, Dice(0), Dice(1), 60.0).heights_m) > 1.0
    main(["--logs", f"{tmp_path}/logs", "--out", f"{tmp_path}/own.npz", "--size", "0.0005"])
    monkeypatch.setattr(schedule, "shipped", lambda: Network.load(tmp_path / "own.npz"))
    assert (replay(flight).height_m - flight.rows.truth_m).abs().iloc[-200:].mean() < 0.1
