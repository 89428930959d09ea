"""The commands that talk to a live ROS graph."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from ssl_height_fusion.cli.terminal import pairs, printable, warn
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.settings import REPLAY_NAMESPACE
from ssl_height_fusion.ros.runtime import Stop, ros


def declare(command: Callable[[str, str], ArgumentParser]) -> None:
    """`command` makes a command's parser from its name and its summary."""
    node = command("node", "Run the node, without a launch file.")
    node.epilog = "It takes ROS's arguments: --ros-args -r range:=/sonar -p NAME:=VALUE"

    parser = command("play", "Publish a log's sensors and its truth, with /clock.")
    parser.set_defaults(run=play)
    add = parser.add_argument
    add("log", metavar="LOG", help="Any log that replay reads.")
    add("--rate", type=float, default=1.0, help="Times as fast as it was flown; 1 by default.")
    add("--namespace", default=REPLAY_NAMESPACE, help="Of the topics: %(default)s, or / for none.")
    add("--loop", action="store_true", help="Start over at the end.")
    add("--use", action="append", metavar="QUANTITY=SOURCE", help="As for replay.")
    add("--unit", action="append", metavar="QUANTITY=UNIT", help="As for replay.")

    parser = command("doctor", "Check the live topics, and print the launch command to use.")
    parser.set_defaults(run=doctor)
    parser.add_argument("--seconds", type=float, default=4.0, help="How long to listen.")


def play(given: Namespace) -> None:
    if not 0.0 < (rate := given.rate) <= 10_000.0:
        raise HeightFusionError(f"--rate can't be {rate:g}: give a number above 0, up to 10000")
    with ros():
        from ssl_height_fusion.logs.options import ReadOptions
        from ssl_height_fusion.logs.read import read_flight
        from ssl_height_fusion.ros.player import Player

        options = ReadOptions(pairs("--use", given.use), pairs("--unit", given.unit))
        flight, stop = read_flight(given.log, options), Stop()
        for warning in flight.warnings:
            warn(f"{given.log}: {warning}")
        for name, value in flight.mounting.items():
            if isinstance(value, list | tuple) and any(value):
                given_as = f"{name}:={[float(each) for each in value]}"
                warn(f"the log has {given_as}: give that to the node, as replay.launch.py does")
        player = Player(flight, given.namespace, stop)
        if not player.wait_for_subscribers() and not stop:
            warn(
                f"nothing subscribes to {player.resolve_topic_name('range')}: "
                f"run ssl-height node --ros-args -r __ns:={player.get_namespace()}"
            )
        player.play(rate)
        while given.loop and not stop:
            player.play(rate)


def doctor(given: Namespace) -> None:
    if not 1.0 <= (seconds := given.seconds) <= 600.0:
        raise HeightFusionError(f"--seconds can't be {seconds:g}: give a number from 1 to 600")
    with ros():
        from ssl_height_fusion.ros.doctor import describe, examine, launch_command
        from ssl_height_fusion.ros.survey import survey

        graph = survey(seconds, Stop())
    findings = examine(graph)
    for line in describe(findings):
        print(printable(line))
    print(f"\n{printable(launch_command(findings, graph))}")
