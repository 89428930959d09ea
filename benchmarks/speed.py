"""The Python API and every offline command, beside FilterPy: python -m benchmarks.speed"""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from filterpy.kalman import KalmanFilter

from benchmarks.flights import SSL_HEIGHT, flown, print_row
from ssl_height_fusion import HeightEstimator
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.write import save_flight

SPANS_S = (120.0, 1200.0)
BAROMETER = Barometer(coloured_pa=2.0, drift_pa_per_root_s=0.3)
RIGS = {
    "range 10 Hz, pressure 10 Hz": (RangeSensor(10.0), Barometer(10.0), None),
    "range 20 Hz, pressure 50 Hz": (RangeSensor(), BAROMETER, None),
    "the same, IMU 100 Hz": (RangeSensor(), BAROMETER, Imu()),
    "range and pressure 200 Hz": (RangeSensor(200.0), Barometer(200.0), None),
}
JOBS = {
    "replay": "replay {log} --out {base}.out.csv",
    "convert": "convert {log} {base}",
    "replay of that bag": "replay {base} --out {base}.out.csv",
    "convert to MCAP": "convert {log} {base}.mcap",
    "replay of that MCAP": "replay {base}.mcap --out {base}.out.csv",
    "replay into a bag": "replay {log} --out {base}.out.mcap",
    "smooth": "smooth {log} --out {base}.smooth.csv",
    "evaluate --report": "evaluate {log} --report {base}.html",
    "evaluate --stress --report": "evaluate {log} --stress --report {base}.html",
    "tune": "tune {log} --out {base}.yaml",
    "simulate": "simulate demo {base}_simulated --duration {span}",
}


def fastest_s(work: Callable[[], object], tries: int = 3) -> float:
    times_s = []
    for _ in range(tries):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def filterpy_s(count: int = 10_000) -> float:
    """One predict and update of a four-state filter."""
    peer = KalmanFilter(dim_x=4, dim_z=1)
    peer.F[0, 1], peer.H = 0.02, np.array([[1.0, 0.0, 0.0, 1.0]])

    def loop() -> None:
        for _ in range(count):
            peer.predict()
            peer.update(1.5)

    return fastest_s(loop) / count


def samples(flight: Flight) -> int:
    return int(flight.rows.filter(["range_m", "pressure_pa", "accel_z_mps2"]).count().sum())


def fed(rows: list[list[float]], clock: Callable[[], float] | None = None) -> list[float]:
    """Feed these rows. With a clock, its reading after each."""
    estimator, readings_s = HeightEstimator(), []
    for time_s, range_m, pressure_pa, accel_z_mps2, tilt_rad in rows:
        if accel_z_mps2 == accel_z_mps2:
            estimator.add_imu(time_s, accel_z_mps2, tilt_rad)
        if pressure_pa == pressure_pa:
            estimator.add_pressure(time_s, pressure_pa)
        if range_m == range_m:
            estimator.add_range(time_s, range_m, 0.2, 4.0)
        if clock:
            readings_s.append(clock())
    return readings_s


def api() -> None:
    print("Python API, per sample and with the refits, as a ratio to FilterPy")
    print_row("inputs", "flight s", "FilterPy µs", "ratio", "longest call ms")
    for name, rig in RIGS.items():
        for span_s in SPANS_S:
            flight = flown(rig, 77, span_s)
            columns = ["time_s", "range_m", "pressure_pa", "accel_z_mps2", "tilt_rad"]
            rows = flight.rows.reindex(columns=columns).to_numpy().tolist()
            rounds = [(filterpy_s(3000), fastest_s(partial(fed, rows), 1)) for _ in range(2)]
            peer_s, total_s = np.min(rounds, axis=0)
            # Every run makes the same calls, so the least of each is free of interruptions.
            calls_s = np.min([np.diff(fed(rows, time.perf_counter)) for _ in range(2)], axis=0)
            figures = 1e6 * peer_s, total_s / samples(flight) / peer_s, 1e3 * calls_s.max()
            print_row(name, f"{span_s:g}", *np.round(figures, 2))


def run(job: str, log: Path = Path("none")) -> None:
    words = [word.format(log=log, base=log.with_suffix(""), span=log.stem) for word in job.split()]
    subprocess.run([SSL_HEIGHT, *words], check=True, capture_output=True, timeout=600)


def commands(folder: Path, rig: str, names: Iterable[str]) -> None:
    flights = [flown(RIGS[rig], 78, span_s) for span_s in SPANS_S]
    logs = [folder / f"{span_s:g}.csv" for span_s in SPANS_S]
    for flight, log in zip(flights, logs, strict=True):
        save_flight(flight, log)
    counts = [samples(flight) for flight in flights]
    print(f"\nCommands, start to finish; {rig}: {counts[0]} and {counts[1]} samples")
    print_row("command", "small s", "large s", "growth", "per sample, as a ratio to FilterPy")
    for name in names:
        rounds = [  # the peer takes its turn in each, and each side's best round counts
            [filterpy_s(3000), *(fastest_s(partial(run, JOBS[name], log), 1) for log in logs)]
            for _ in range(3 if JOBS[name].startswith("replay") and "into" not in name else 1)
        ]
        peer_s, small_s, large_s = np.min(rounds, axis=0)
        figures = small_s, large_s, large_s / small_s, large_s / counts[1] / peer_s
        print_row(name, *(f"{figure:.2f}" for figure in figures))


def main() -> None:
    api()
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(folder), "range 20 Hz, pressure 50 Hz", ["replay"])
        commands(Path(folder), "the same, IMU 100 Hz", JOBS)
    print(f"--help: {fastest_s(partial(run, '--help'), 5):.2f} s (target: 0.3)")
    print(f"paper: {fastest_s(partial(run, 'paper'), 1):.2f} s")


if __name__ == "__main__":
    main()
