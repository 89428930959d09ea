"""The commands that talk to a live ROS graph."""

from pathlib import Path

from ssl_height_fusion.cli.options import Pairs, Setup
from ssl_height_fusion.cli.terminal import printable, warn
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.ros.runtime import Stop, ros


def play(log: Path, rate: float, namespace: str, loop: bool, use: Pairs, unit: Pairs) -> None:
    if not 0.0 < rate <= 10_000.0:
        raise HeightFusionError(f"--rate can't be {rate:g}: give a number above 0, up to 10000")
    with ros():
        from ssl_height_fusion.logs.read import read_flight
        from ssl_height_fusion.ros.player import Player

        flight, stop = read_flight(log, Setup(use, unit).options), Stop()
        for warning in flight.warnings:
            warn(f"{log}: {warning}")
        for name, value in flight.mounting.items():
            if isinstance(value, list | tuple) and any(value):
                given_as = f"{name}:={[float(each) for each in value]}"
                warn(f"the log has {given_as}: give that to the node, as replay.launch.py does")
        player = Player(flight, namespace, stop)
        if not player.wait_for_subscribers() and not stop:
            warn(
                f"nothing subscribes to {player.resolve_topic_name('range')}: "
                f"run ssl-height node --ros-args -r __ns:={player.get_namespace()}"
            )
        player.play(rate)
        while loop and not stop:
            player.play(rate)


def doctor(seconds: float) -> None:
    if not 1.0 <= seconds <= 600.0:
        raise HeightFusionError(f"--seconds can't be {seconds:g}: give a number from 1 to 600")
    with ros():
        from ssl_height_fusion.ros.doctor import describe, examine, launch_command
        from ssl_height_fusion.ros.survey import survey

        graph = survey(seconds, Stop())
    findings = examine(graph)
    for line in describe(findings):
        print(printable(line))
    print(f"\n{printable(launch_command(findings, graph))}")
