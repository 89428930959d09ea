"""The node on a vehicle's or a simulator's topics."""

import sys
from pathlib import Path

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription
from ssl_height_fusion.ros.launching import ARGUMENTS, misspelt, node_arguments


def start(context):
    given = context.launch_configurations
    included = not any(word.endswith(Path(__file__).name) for word in sys.argv)
    complaints = [LogInfo(msg=each) for each in misspelt(given, ARGUMENTS, included)]
    node = Node(
        package="ssl_height_fusion",
        executable="ssl-height",
        arguments=["node"],
        output="screen",
        **node_arguments({name: given[name] for name in ARGUMENTS}),
    )
    return [*complaints, node]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
