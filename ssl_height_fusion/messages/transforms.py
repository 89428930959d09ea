"""From static transforms to the parameters that say how a sensor is mounted."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.messages.settings import BASE_FRAME

_MAX_LINKS = 100  # a longer chain is a loop
_MAX_SHIFT_M = 1e9  # far beyond the Earth, and safe to compute with
_MAX_OFFSET_M = Parameters.declarations()["range_position_m"].bounds[1]
_MAX_SLANT_RAD = Parameters.declarations()["max_tilt_rad"].bounds[1]


class _Link(NamedTuple):
    parent: str
    pose: Floats  # of the child in the parent, as a 4 by 4 matrix


class Transforms:
    """A tree of frames. As in ROS, a range sensor looks along its frame's x axis."""

    def __init__(self, base_frame: str = BASE_FRAME) -> None:
        self._base_frame = base_frame
        self._links: dict[str, _Link] = {}

    def add(self, *transforms: Any) -> None:
        """Take TransformStamped messages. One that isn't a rigid motion is left out."""
        for each in transforms:
            shift, turn = each.transform.translation, each.transform.rotation
            shift_m, quaternion = [shift.x, shift.y, shift.z], [turn.x, turn.y, turn.z, turn.w]
            if 0.5 < math.hypot(*quaternion) < 2.0 and math.hypot(*shift_m) < _MAX_SHIFT_M:
                pose, parent = np.eye(4), each.header.frame_id.lstrip("/")
                pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), shift_m
                self._links[each.child_frame_id.lstrip("/")] = _Link(parent, pose)

    def mounting(self, sensor: str, frame: str) -> dict[str, tuple[float, ...]]:
        """The parameters of `imu`, `range`, `range2`...; none if no chain leads to its frame.

        A range's frame that doesn't look down gives only a position, as many are left unturned.
        """
        base, mounted = self._from_root(self._base_frame), self._from_root(frame)
        if not frame or base.parent != mounted.parent:
            return {}
        pose = np.linalg.solve(base.pose, mounted.pose)
        values = {}
        if sensor == "imu":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # at a pitch of 90°, any of the answers will do
                values["rotation_rad"] = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz")
        elif np.abs(pose[:3, 3]).max() <= _MAX_OFFSET_M:
            values["position_m"] = pose[:3, 3]
            forward, left, up = pose[:3, 0]
            if -up > math.cos(_MAX_SLANT_RAD):
                values["rotation_rad"] = [math.asin(left), math.atan2(-forward, -up), 0.0]
        return {
            f"{sensor}_{name}": tuple(round(float(each), 6) + 0.0 for each in numbers)
            for name, numbers in values.items()
        }

    def _from_root(self, frame: str) -> _Link:
        frame, pose = frame.lstrip("/"), np.eye(4)
        for _ in range(_MAX_LINKS):
            if frame not in self._links:
                break
            frame, pose = self._links[frame].parent, self._links[frame].pose @ pose
        return _Link(frame, pose)
