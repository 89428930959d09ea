"""The node's parameters. Offline commands read the node's files through this, so no rclpy here."""

from dataclasses import dataclass

from ssl_height_fusion.core.declaration import declare
from ssl_height_fusion.core.parameters import Parameters

NODE_NAME = "height_fusion"
BASE_FRAME = "base_link"
REPLAY_NAMESPACE = "replay"
UNUSED_VARIANCE = 1e6  # for the axes that we don't estimate


@dataclass(frozen=True)
class NodeSettings(Parameters):
    """The estimator's parameters, and those that only the node uses."""

    base_frame: str = declare(BASE_FRAME, "The vehicle's frame in `/tf_static`, for mountings.")
    surface_frame: str = declare("surface", "Frame of `height`: on the surface below, z up.")
    odom_frame: str = declare("odom", "Fixed frame of `height/odometry`.")
    level_frame: str = declare(
        "base_link_level", "Frame of the vertical speed: at base_link, aligned with gravity."
    )
    virtual_range: bool = declare(False, "Publish `height/range`.")
    virtual_range_frame: str = declare(
        "virtual_range", "Frame of `height/range`: at base_link, x down the body."
    )
    virtual_range_max_sigma_m: float = declare(
        0.3,
        "`height/range` is silent while the height's standard deviation is above this.",
        unit="m",
        bounds=(0.01, 10.0),
        live=True,
    )
    model_file: str = declare(
        "",
        "Where to keep what is learned about the vehicle for the next start; empty for nowhere.",
        method="adaptive",
    )
    record: bool = declare(False, "Record what the estimator consumes, for `ssl-height replay`.")
    record_folder: str = declare(
        "~/.ros/ssl_height_fusion", "Where recordings go, a new file for each start."
    )
