"""Time and memory of `smooth` and `tune`, from the command line, on simulated logs."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from benchmarks.flights import SSL_HEIGHT, print_row

# The scenario has 20 ranges, 50 pressures and 100 IMU samples a second.
CASES = (
    ("smooth", 60, "csv"),
    ("smooth", 600, "csv"),
    ("smooth", 3600, "csv"),
    ("tune", 300, "yaml"),
)


def measured(*words: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command."""
    began_s = time.perf_counter()
    process = subprocess.Popen(
        [SSL_HEIGHT, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status and process.stderr:
        sys.exit(process.stderr.read().decode())
    return time.perf_counter() - began_s, usage.ru_maxrss / 1024


def main() -> None:
    print_row("Command", "log", "time", "memory")
    print_row(*["---"] * 4)
    with TemporaryDirectory() as folder:
        for command, duration_s, suffix in CASES:
            log = f"{folder}/{duration_s}.csv"
            measured("simulate", "surfaces", log, "--duration", str(duration_s))
            took_s, peak_mb = measured(command, log, "--out", f"{folder}/out.{suffix}")
            print_row(
                f"`{command}`", f"{duration_s // 60} min", f"{took_s:.1f} s", f"{peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
