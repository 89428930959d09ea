"""The live node against its peers, on a simulated flight: python -m benchmarks.node [SECONDS]"""

import subprocess
import sys
import time

from examples.sandbox import isolate, running, ssl_height
from ssl_height_fusion.ros.runtime import ros

RATES_HZ = {"range": 20.0, "pressure": 50.0, "imu": 200.0}
ROUNDS = 3
OURS = {
    "ours": ssl_height("node"),
    "ours, paper": ssl_height("node", "--ros-args", "-p", "method:=paper"),
}
PEERS = {
    name: [sys.executable, "-m", "benchmarks.node_peers", name] for name in ("relay", "obvious")
}
# The most that each of our figures may be, as a ratio to the relay's.
TARGETS = {"cpu_percent": 1.1, "p50_ms": 1.1, "p99_ms": 2.0}


def ready_s(command: list[str]) -> float:
    start_s = time.perf_counter()
    with running(command, stderr=subprocess.PIPE, text=True) as node:
        next(line for line in node.stderr if "Ready" in line)
        return time.perf_counter() - start_s


def main(seconds: float = 10.0) -> None:
    isolate()
    with ros():
        from benchmarks.node_load import Measured, endure, measure, samples

        inputs, commands = samples(RATES_HZ, seconds), OURS | PEERS
        rounds: dict[str, list[Measured]] = {name: [] for name in commands}
        for name in [*commands, *("ours", "relay") * (ROUNDS - 1)]:
            rounds[name].append(measure(commands[name], inputs))
        best = {name: Measured(*map(min, zip(*each, strict=True))) for name, each in rounds.items()}
        rates = ", ".join(f"{name} at {rate_hz:g} Hz" for name, rate_hz in RATES_HZ.items())
        print(f"Over DDS for {seconds:g} s: {rates}. Ours and the relay: best of {ROUNDS}.")
        print(f"{'node':12} {'p50 ms':>7} {'p99 ms':>7} {'CPU %':>6} {'MiB':>5} {'unanswered':>11}")
        for name, result in best.items():
            print(
                f"{name:12} {result.p50_ms:7.2f} {result.p99_ms:7.2f} {result.cpu_percent:6.2f}"
                f" {result.memory_mib:5.0f} {sum(each.unanswered for each in rounds[name]):11}"
            )
        for figure, most in TARGETS.items():
            ratio = getattr(best["ours"], figure) / getattr(best["relay"], figure)
            print(f"{figure} as a ratio to the relay: {ratio:.2f} (target: at most {most:g})")
        print(endure(1000.0, seconds), flush=True)
    for name, command in OURS.items():
        print(f"{name}: ready in {min(ready_s(command) for _ in range(ROUNDS)):.2f} s (target: 2)")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
