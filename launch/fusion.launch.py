"""The node on a vehicle's or a simulator's topics."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription
from ssl_height_fusion.ros.launching import ARGUMENTS, node_arguments


def start(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    node = Node(
        package="ssl_height_fusion",
        executable="ssl-height",
        arguments=["node"],
        output="screen",
        **node_arguments(given),
    )
    return [node]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
