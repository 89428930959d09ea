"""ROS parameter files, read without ROS."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.settings import NODE_NAME, NodeSettings

_SECTION = "ros__parameters"
ANY_NAMESPACE = "/**"
OF_EVERY_NODE = ("use_sim_time", "qos_overrides", "start_type_description_service")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAX_BYTES = 1_000_000
_MAX_DEPTH = 8


def read_parameter_file(path: Path) -> dict[str, object]:
    """The values that the node would take from this file, which has to be for one vehicle."""
    vehicles = read_vehicles(path, NODE_NAME)
    if len(named := sorted(vehicles.keys() - {ANY_NAMESPACE})) > 1:
        raise HeightFusionError(
            f"{path} is for several vehicles ({', '.join(named)}): give a copy with only one"
        )
    return vehicles[named[0] if named else ANY_NAMESPACE]


def read_vehicles(path: Path, node_name: str) -> dict[str, dict[str, object]]:
    """For each namespace that the file names, the values that the node would take there."""
    if path.stat().st_size > _MAX_BYTES:
        raise HeightFusionError(f"{path} is over 1 MB: give a ROS parameter file")
    try:
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)  # every scalar stays text
    except yaml.YAMLError as error:
        reason = " ".join(str(error).split())[:200]
        raise HeightFusionError(f"{path} is not valid YAML: correct it ({reason})") from None
    ours = [
        (_namespace(node), values)
        for node, values in _sections(document, "", path)
        if fnmatchcase(node_name, node.split("/")[-1])
    ]
    if not ours:
        raise HeightFusionError(
            f"{path} has nothing for this node: put the values under '/**:' and '{_SECTION}:'"
        )
    return {
        vehicle: {
            name: typed(name, value)
            for namespace, values in ours
            for name, value in values.items()
            if namespace in (vehicle, ANY_NAMESPACE) and name.split(".")[0] not in OF_EVERY_NODE
        }
        for vehicle, _ in ours
    }


def typed(name: str, value: object) -> object:
    """Text as the parameter's declared type, or unchanged for the declaration to refuse."""
    declaration = NodeSettings.declarations().get(name)
    default = declaration.default if declaration else ""
    try:
        if isinstance(default, tuple):
            items = value.strip("[]() ").split(",") if isinstance(value, str) else value
            return [float(item) for item in items] if isinstance(items, list) else value
        if isinstance(default, bool):
            return _BOOLEANS.get(str(value).lower(), value)
        return float(value) if isinstance(default, float) and isinstance(value, str) else value
    except (TypeError, ValueError):
        return value


def _namespace(node: str) -> str:
    namespace, _, name = node.lstrip("/").rpartition("/")
    return f"/{namespace}" if (namespace or name).strip("*/") else ANY_NAMESPACE


def _sections(tree: object, node: str, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(tree, dict) or node.count("/") >= _MAX_DEPTH:
        return
    # ROS refuses the whole file for a value outside the sections, or for an empty section.
    if stray := [key for key, branch in tree.items() if not isinstance(branch, dict)]:
        names = [key for key in stray if key != _SECTION]
        fault = f"{names[0]} is not under" if names else "there is nothing under"
        raise HeightFusionError(
            f"{path}: {fault} '{_SECTION}:': put the values below that line, indented further"
        )
    for key, branch in tree.items():
        if key == _SECTION and node:
            yield node, branch
        else:
            yield from _sections(branch, f"{node}/{key}", path)
