"""Plays a log through the live node, each in its own process, and prints the errors.

python examples/demo.py LOG [NAME:=VALUE ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from sandbox import isolate, running, ssl_height

from ssl_height_fusion.cli.terminal import complain, printable
from ssl_height_fusion.core.barometer import pressure_altitude
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.readings import stamp_ns
from ssl_height_fusion.ros.player import stamp_shift_s
from ssl_height_fusion.ros.runtime import executor_for, ros

SHORTEST_PLAY_S = 8.0
MOST_ROWS_PER_S = 800.0
START_LIMIT_S = 60.0
ROUNDING_S = 1e-6


def live_heights(log: Path, flight: Flight, parameters: list[str]) -> pd.Series:
    """What the node publishes on `height`, by the log's time."""
    times_s = flight.rows.time_s
    flown_s = times_s.diff().clip(lower=0.0).sum()
    play_s = max(SHORTEST_PLAY_S, len(times_s) / MOST_ROWS_PER_S)
    rate = max(flown_s / play_s, 1.0)
    print(f"Playing {flown_s:.0f} s of flight at {rate:.1f} times its speed...", flush=True)
    heights, shift_s = {}, stamp_shift_s(flight)

    def on_height(message: PoseWithCovarianceStamped) -> None:
        heights[stamp_ns(message) / 1e9 - shift_s] = message.pose.pose.position.z

    listener = Node("demo")
    listener.create_subscription(PoseWithCovarianceStamped, "/replay/height", on_height, 1000)
    executor = executor_for(listener)
    options = [word for each in ["use_sim_time:=true", *parameters] for word in ("-p", each)]
    with (
        running(ssl_height("node", "--ros-args", "-r", "__ns:=/replay", *options)) as node,
        running(ssl_height("play", "--rate", str(rate), "--", str(log))) as player,
    ):
        end_s = time.monotonic() + START_LIMIT_S + 5.0 * play_s
        while player.poll() is None and node.poll() is None and time.monotonic() < end_s:
            executor.spin_once(timeout_sec=0.1)
        if player.poll() != 0 or not heights:
            raise HeightFusionError("the replay didn't finish with a height: see the lines above")
    executor.shutdown()
    return pd.Series(heights).sort_index()


def print_errors(flight: Flight, fused_m: pd.Series) -> None:
    rows = flight.rows.set_index("time_s").sort_index()
    level = np.cos(rows.tilt_rad.ffill().fillna(0.0)) if "tilt_rad" in rows else 1.0
    range_m = (rows.range_m * level).where(rows.range_m.between(1e-3, 1e3)).dropna()
    against = "the true height" if "truth_m" in rows else "the range's median, for want of a truth"
    truth_m = rows.truth_m.dropna() if "truth_m" in rows else range_m.rolling(9, 1, True).median()
    altitude_m = rows.pressure_pa.map(lambda each: (pressure_altitude(each) or [np.nan])[0])

    times_s = rows.index[rows.range_m.notna() | rows.pressure_pa.notna()].unique()

    def errors_m(heights_m: pd.Series) -> pd.Series:
        """At every sample's time, holding the last height where there is no new one."""
        latest_m = heights_m.dropna().groupby(level=0).last()
        held_m = latest_m.reindex(times_s + ROUNDING_S, method="ffill")
        return (held_m - np.interp(times_s, truth_m.index, truth_m)).dropna()

    pressure_errors_m = errors_m(altitude_m)
    kind = "SIMULATED flight" if flight.simulated else "Flight"
    print(f"\n{kind} {printable(flight.name)}: mean absolute error against {against}")
    for name, errors in (
        ("range alone", errors_m(range_m)),
        ("pressure alone, best offset", pressure_errors_m - pressure_errors_m.median()),
        ("fused by the live node", errors_m(fused_m)),
    ):
        print(f"  {name:28} {errors.abs().mean():6.3f} m  ({len(errors)} samples)")


def main() -> None:
    log, *parameters = sys.argv[1:] or sys.exit(__doc__)
    isolate()
    try:
        flight = read_flight(log)
        with ros():
            print_errors(flight, live_heights(Path(log), flight, parameters))
    except HeightFusionError as error:
        complain(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
