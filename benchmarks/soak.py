"""Long simulated runs: python -m benchmarks.soak [CORE_HOURS [NODE_MINUTES]]"""

import gc
import math
import sys
import time

import psutil

from examples.sandbox import isolate
from ssl_height_fusion import HeightEstimator, Parameters
from ssl_height_fusion.analysis.simulator.scenarios import simulate
from ssl_height_fusion.ros.runtime import ros

COLUMNS = ["time_s", "accel_z_mps2", "tilt_rad", "pressure_pa", "range_m", "truth_m"]


def soak_core(hours: float, method: str) -> str:
    """The same lap again and again, so that only the estimator can take more memory."""
    lap = simulate("surfaces").rows[COLUMNS].to_numpy().tolist()
    lap_s = lap[-1][0] + 0.01
    laps = max(math.ceil(hours * 3600.0 / lap_s), 2)
    estimator, process = HeightEstimator(Parameters(method=method)), psutil.Process()
    gc.collect()
    gc.freeze()  # as the node does
    errors_m, memory_bytes, longest_s = [], [], 0.0
    for number in range(laps):
        total_m = count = 0
        for time_s, accel_z_mps2, tilt_rad, pressure_pa, range_m, truth_m in lap:
            time_s += number * lap_s
            estimator.add_imu(time_s, accel_z_mps2, tilt_rad)
            estimate, start_s = None, time.thread_time()
            if pressure_pa == pressure_pa:
                estimate = estimator.add_pressure(time_s, pressure_pa)
            if range_m == range_m:
                estimate = estimator.add_range(time_s, range_m, 0.2, 4.0)
            longest_s = max(longest_s, time.thread_time() - start_s)
            if estimate:
                total_m, count = total_m + abs(estimate.height_m - truth_m), count + 1
        errors_m.append(total_m / count)
        memory_bytes.append(process.memory_info().rss)
    growth = 100.0 * (memory_bytes[-1] / memory_bytes[laps // 10] - 1.0)
    return (
        f"{method}, {laps * lap_s / 3600.0:.1f} h through the core: memory {growth:+.1f} % after"
        f" warm-up, longest update {1e3 * longest_s:.2f} ms of CPU, mean error"
        f" {errors_m[0]:.3f} m in the first lap and {errors_m[-1]:.3f} m in the last"
    )


def main(core_hours: float = 10.0, node_minutes: float = 10.0) -> None:
    for method in ("adaptive", "paper"):
        print(soak_core(core_hours, method), flush=True)
    isolate()
    with ros():
        from benchmarks.node_load import endure

        print(endure(200.0, 60.0 * node_minutes))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
