"""A log played through the live node. Ends when the log does."""

import sys
from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.messages.settings import BASE_FRAME, REPLAY_NAMESPACE
from ssl_height_fusion.ros.launching import (
    ARGUMENTS,
    PARAMETERS,
    file_values,
    misspelt,
    node_arguments,
)

PROGRAM = {"package": "ssl_height_fusion", "executable": "ssl-height"}
NODE_DEFAULTS = dict.fromkeys(["params", "node_name", "log_level", *PARAMETERS], "")
NODE_DEFAULTS["namespace"] = REPLAY_NAMESPACE


def finish(event, context):
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("the replay failed: see the error above")
    return None if context.is_shutdown else [Shutdown()]


def start(context):
    included = not any(word.endswith(Path(__file__).name) for word in sys.argv)
    known = ["log", "rate", *NODE_DEFAULTS]
    complaints = list(misspelt(context.launch_configurations, known, included))
    given = {name: context.launch_configurations[name] for name in NODE_DEFAULTS}
    base_frame = given["base_frame"] or file_values(given).get("base_frame", BASE_FRAME)
    reading = ReadOptions(parameters={"base_frame": base_frame})
    logged = read_flight(context.launch_configurations["log"], reading).mounting
    arguments = node_arguments(given | {"use_sim_time": "true"}, logged)
    options = ["--rate", LaunchConfiguration("rate"), "--namespace", given["namespace"] or "/"]
    player = [ExecutableInPackage(**PROGRAM), "play", *options, "--", LaunchConfiguration("log")]
    return [
        *(LogInfo(msg=each) for each in complaints),
        Node(**PROGRAM, arguments=["node"], output="screen", on_exit=finish, **arguments),
        ExecuteProcess(cmd=player, name="player", output="screen", on_exit=finish),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("log", description="Any log that `ssl-height` reads."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Speed of play."),
            *(
                DeclareLaunchArgument(name, default_value=default, description=ARGUMENTS[name])
                for name, default in NODE_DEFAULTS.items()
            ),
            OpaqueFunction(function=start),
        ]
    )
