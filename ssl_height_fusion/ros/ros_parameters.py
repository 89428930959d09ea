"""The declared settings as ROS parameters."""

import sys
from array import array
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ssl_height_fusion.core.declaration import Declaration
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.parameter_file import OF_EVERY_NODE, read_vehicles
from ssl_height_fusion.messages.settings import NodeSettings


def given_values(node: Node) -> dict[str, object]:
    """The parameters that the node was started with. ROS would ignore a misplaced one."""
    given = node._parameter_overrides
    for path in (Path(path) for flag, path in pairwise(sys.argv) if flag == "--params-file"):
        names = set().union(*read_vehicles(path, node.get_name()).values())
        if names and names.isdisjoint(given):  # as under an unexpected namespace
            name = node.get_fully_qualified_name()
            raise HeightFusionError(f"{path} doesn't apply to {name}: head it with '/**:'")
    return {name: _plain(it) for name, it in given.items() if not name.startswith(OF_EVERY_NODE)}


def declare_settings(
    node: Node, settings: NodeSettings, change: Callable[[Mapping[str, object]], None]
) -> None:
    """Show the settings to ROS, and pass what `ros2 param set` asks for to `change`."""

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        try:
            if any(each.name == "use_sim_time" for each in parameters):
                raise HeightFusionError("use_sim_time can't change in flight: restart the node")
            change({each.name: _plain(each) for each in parameters})
        except HeightFusionError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    for name, declaration in settings.declarations().items():
        value = getattr(settings, name)
        value = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, value, _descriptor(declaration), ignore_override=True)
    node.add_on_set_parameters_callback(on_set)


def _plain(parameter: Parameter) -> object:
    value = parameter.value
    return list(value) if isinstance(value, array) else value


def _descriptor(declaration: Declaration) -> ParameterDescriptor:
    unit = f" [{declaration.unit}]" if declaration.unit else ""
    descriptor = ParameterDescriptor(
        description=declaration.description + unit,
        additional_constraints=" or ".join(declaration.choices),
        read_only=not declaration.live,
        dynamic_typing=declaration.live,  # so that 4 will do for 4.0
    )
    if isinstance(declaration.default, float):
        low, high = map(float, declaration.bounds)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
