"""From launch arguments to the node's name, remappings and parameters. No ROS here."""

import json
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.messages.parameter_file import ANY_NAMESPACE, read_vehicles, typed
from ssl_height_fusion.messages.settings import NODE_NAME, NodeSettings

_RESPAWN_DELAY_S = 1.0  # so that a node that can't start doesn't take the whole processor
_LOG_LEVELS = ("debug", "info", "warn", "error", "fatal")
_SCANS = {name.replace("range", "scan"): f"{name}/scan" for name in RANGE_NAMES}
_INPUTS = {
    **dict.fromkeys(RANGE_NAMES, "A range sensor's topic."),
    "pressure": "The barometer's topic.",
    "imu": "The IMU's topic.",
    "landed": "A land detector's topic (std_msgs/Bool).",
    "extended_state": "MAVROS's extended state, as a land detector.",
    "gnss": "A GNSS receiver's topic (NavSatFix).",
    "visual_odometry": "Visual odometry's topic (Odometry).",
}
_TOPICS = {name: name for name in _INPUTS} | _SCANS | {"virtual_range_topic": "height/range"}
# Relative names, so that they follow the vehicle's namespace.
_MAVROS = {
    "pressure": "mavros/imu/static_pressure",
    "imu": "mavros/imu/data",
    "extended_state": "mavros/extended_state",
}
PRESETS = {
    "mavros_px4": _MAVROS
    | {"range": "mavros/hrlv_ez4_pub", "virtual_range_topic": "mavros/laser_1_sub"},
    "mavros_ardupilot": _MAVROS
    | {"range": "mavros/rangefinder_pub", "virtual_range_topic": "mavros/rangefinder_sub"},
    "gazebo": {"pressure": "air_pressure", "use_sim_time": "true"},
}
PARAMETERS = {name: each.description for name, each in NodeSettings.declarations().items()}
ARGUMENTS = {
    "preset": f"Defaults for a known source: {', '.join(PRESETS)}.",
    **_INPUTS,
    **dict.fromkeys(_SCANS, "A range sensor's topic, if it is a LaserScan."),
    "virtual_range_topic": "Where `height/range` goes.",
    "params": "A parameter file.",
    "namespace": "The vehicle's namespace.",
    "node_name": f"The node's name, if not {NODE_NAME}.",
    "respawn": "`true` starts the node again if it dies.",
    "log_level": f"One of {', '.join(_LOG_LEVELS)}.",
    "use_sim_time": "`true` follows /clock.",
    **PARAMETERS,
}


def misspelt(given: Iterable[str], known: Iterable[str], included: bool) -> Iterator[str]:
    """Complaints about unknown arguments, which ROS would drop without a word.

    A launch file that includes ours passes its own arguments on too, so then only near misses
    are reported. Otherwise any unknown argument is an error.
    """
    for name in sorted(set(given).difference(known, ["launch-prefix", "launch-prefix-filter"])):
        close = get_close_matches(name, list(known), n=1, cutoff=0.85 if included else 0.6)
        hint = f"did you mean {close[0]}?" if close else "--show-args lists the known ones"
        if not included:
            raise HeightFusionError(f"unknown launch argument {name}: {hint}")
        if close:
            yield f"unknown launch argument {name}: {hint}"


def node_arguments(
    arguments: Mapping[str, str], defaults: Mapping[str, object] | None = None
) -> dict[str, object]:
    """Keyword arguments for launch_ros's Node. An empty argument counts as not given.

    `defaults` are parameter values that give way to the arguments and to their parameter file.
    """
    given = {name: value for name, value in arguments.items() if value}
    for name, choices in (("preset", PRESETS), ("log_level", _LOG_LEVELS)):
        if name in given and given[name].lower() not in choices:
            raise HeightFusionError(f"no {name} {given[name]}: use one of {', '.join(choices)}")
    preset = PRESETS.get(given.get("preset", "").lower(), {})
    # A scan takes the place of the preset's range, or the node would take both for one sensor.
    given = {k: v for k, v in preset.items() if k != "range" or "scan" not in given} | given
    from_file = file_values(given)
    path = str(Path(given.get("params", "")).expanduser())
    ros_arguments = ["--params-file", path] if "params" in given else []
    values = {name: value for name, value in (defaults or {}).items() if name not in from_file}
    values |= {name: typed(name, given[name]) for name in PARAMETERS if name in given}
    checked = NodeSettings().updated(from_file | values)  # fails the launch, and not just the node
    values = {name: getattr(checked, name) for name in values}
    if "use_sim_time" in given:
        values["use_sim_time"] = _switch(given, "use_sim_time")
    for name, value in values.items():
        ros_arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    if "log_level" in given:
        ros_arguments += ["--log-level", given["log_level"]]
    return {
        "name": given.get("node_name"),
        "namespace": given.get("namespace"),
        "remappings": [(topic, given[name]) for name, topic in _TOPICS.items() if name in given],
        "ros_arguments": ros_arguments,
        "respawn": _switch(given, "respawn"),
        "respawn_delay": _RESPAWN_DELAY_S,
    }


def file_values(arguments: Mapping[str, str]) -> dict[str, object]:
    """What the node will take from the parameter file, if there is one."""
    if not (path := arguments.get("params")):
        return {}
    vehicles = read_vehicles(Path(path).expanduser(), arguments.get("node_name") or NODE_NAME)
    namespace = "/" + arguments.get("namespace", "").strip("/")
    return vehicles.get(namespace, vehicles.get(ANY_NAMESPACE, {}))


def _switch(given: Mapping[str, str], name: str) -> bool:
    value = given.get(name, "false")
    if value.lower() not in ("true", "false"):
        raise HeightFusionError(f"{name} can't be {value}: set it to true or false")
    return value.lower() == "true"
