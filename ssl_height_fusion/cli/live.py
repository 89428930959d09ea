"""The commands that talk to a live ROS graph."""

from typing import Annotated

import typer

from ssl_height_fusion.cli.options import Log, Unit, Use, load_flight
from ssl_height_fusion.cli.terminal import printable, warn
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.settings import REPLAY_NAMESPACE
from ssl_height_fusion.ros.runtime import Stop, ros


def node() -> None:
    """Run the node, without a launch file.

    It takes ROS's own arguments: --ros-args -r range:=/sonar -p NAME:=VALUE --params-file FILE
    """
    from ssl_height_fusion.ros.main import main

    main()


def play(
    log: Log,
    rate: Annotated[float, typer.Option(help="Times as fast as it was flown.")] = 1.0,
    namespace: Annotated[str, typer.Option(help="Of the topics; / for none.")] = REPLAY_NAMESPACE,
    loop: Annotated[bool, typer.Option("--loop", help="Start over at the end.")] = False,
    use: Use = None,
    unit: Unit = None,
) -> None:
    """Publish a log's range, pressure, imu and truth, with /clock."""
    if not 0.0 < rate <= 10_000.0:
        raise HeightFusionError(f"--rate can't be {rate:g}: give a number above 0, up to 10000")
    with ros():
        from ssl_height_fusion.ros.player import Player

        flight, stop = load_flight(log, use, unit), Stop()
        player = Player(flight, namespace, stop)
        if not player.wait_for_subscribers() and not stop:
            warn(
                f"nothing subscribes to {player.resolve_topic_name('range')}: "
                f"run ssl-height node --ros-args -r __ns:={player.get_namespace()}"
            )
        player.play(rate)
        while loop and not stop:
            player.play(rate)


def doctor(
    seconds: Annotated[float, typer.Option(help="How long to listen.")] = 4.0,
) -> None:
    """Look at the live topics, say what is wrong, and print the launch command to use."""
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
