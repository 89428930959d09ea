"""The live node against its peers, on a simulated flight: python -m benchmarks.node [SECONDS]"""

import subprocess
import sys
import time
from statistics import median

from ssl_height_fusion.ros.runtime import ros
from ssl_height_fusion.ros.sandbox import isolate, running, ssl_height

RATE_HZ = 200.0
OURS = {
    "ours": ssl_height("node"),
    "ours, paper": ssl_height("node", "--ros-args", "-p", "method:=paper"),
}
PEERS = ("relay", "relay_on_our_executor", "obvious")
# Figure, peer, and the most that our figure may be as a ratio to the peer's.
TARGETS = (
    ("p50_ms", "relay", 1.25),
    ("p99_ms", "relay", 2.0),
    ("p50_ms", "obvious", 0.5),
    ("p99_ms", "obvious", 0.5),
    ("cpu_percent", "obvious", 0.5),
)


def ready_s(command: list[str]) -> float:
    start_s = time.perf_counter()
    with running(command, stderr=subprocess.PIPE, text=True) as node:
        next(line for line in node.stderr if "Ready" in line)
        return time.perf_counter() - start_s


def main(seconds: float = 20.0) -> None:
    isolate()
    with ros():
        from benchmarks.node_load import endure, measure, samples

        peers = {name: [sys.executable, "-m", "benchmarks.node_peers", name] for name in PEERS}
        inputs, results = samples(RATE_HZ, seconds, imu=False), {}
        print(f"Range and pressure at {RATE_HZ:g} Hz each, for {seconds:g} s, over DDS")
        print(f"{'node':22} {'p50 ms':>7} {'p99 ms':>7} {'CPU %':>6} {'MiB':>5} {'unanswered':>11}")
        for name, command in (OURS | peers).items():
            result = results[name] = measure(command, inputs, seconds)
            print(
                f"{name:22} {result.p50_ms:7.2f} {result.p99_ms:7.2f} {result.cpu_percent:6.1f}"
                f" {result.memory_mib:5.0f} {result.unanswered:11}",
                flush=True,
            )
        for figure, peer, most in TARGETS:
            ratio = getattr(results["ours"], figure) / getattr(results[peer], figure)
            print(f"{figure} as a ratio to {peer}: {ratio:.2f} (target: at most {most:g})")
        print(endure(1000.0, seconds), flush=True)
    for name, command in OURS.items():
        print(f"{name}: ready in {median(ready_s(command) for _ in range(3)):.2f} s (target: 2)")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
