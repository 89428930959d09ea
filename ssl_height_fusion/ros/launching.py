"""From launch arguments to the node's namespace, remappings and parameters. No ROS here."""

from collections.abc import Mapping
from pathlib import Path

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.parameter_file import read_parameter_file

_TOPICS = {"range": "range", "scan": "range/scan", "pressure": "pressure", "imu": "imu"}
_SWITCHES = ("record", "use_sim_time")
# Relative names, so that they follow the vehicle's namespace.
_MAVROS = {"pressure": "mavros/imu/static_pressure", "imu": "mavros/imu/data"}
PRESETS = {
    "mavros_px4": {"range": "mavros/hrlv_ez4_pub", **_MAVROS},
    "mavros_ardupilot": {"range": "mavros/rangefinder_pub", **_MAVROS},
    "gazebo": {"pressure": "air_pressure", "use_sim_time": "true"},
}
ARGUMENTS = {
    "preset": f"Defaults for a known source: {', '.join(PRESETS)}.",
    "range": "The range sensor's topic.",
    "scan": "The range sensor's topic, if it is a LaserScan.",
    "pressure": "The barometer's topic.",
    "imu": "The IMU's topic, which is optional.",
    "params": "A parameter file.",
    "namespace": "The vehicle's namespace.",
    "record": "`true` records the flight for `ssl-height replay`.",
    "use_sim_time": "`true` follows /clock.",
}


def node_arguments(arguments: Mapping[str, str]) -> dict[str, object]:
    """Keyword arguments for launch_ros's Node. An empty argument counts as not given."""
    given = {name: value for name, value in arguments.items() if value}
    if "preset" in given and given["preset"] not in PRESETS:
        raise HeightFusionError(f"no preset {given['preset']}: use one of {', '.join(PRESETS)}")
    given = PRESETS.get(given.get("preset", ""), {}) | given
    ros_arguments = []
    if "params" in given:
        path = Path(given["params"]).expanduser()
        read_parameter_file(path)  # so that a bad file fails the launch, not just the node
        ros_arguments += ["--params-file", str(path)]
    for name in (each for each in _SWITCHES if each in given):
        if given[name].lower() not in ("true", "false"):
            raise HeightFusionError(f"{name} can't be {given[name]}: set it to true or false")
        ros_arguments += ["-p", f"{name}:={given[name].lower()}"]
    return {
        "namespace": given.get("namespace"),
        "remappings": [(topic, given[name]) for name, topic in _TOPICS.items() if name in given],
        "ros_arguments": ros_arguments,
    }
