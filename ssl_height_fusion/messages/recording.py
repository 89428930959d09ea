"""The recording's format, which the node writes and the offline commands read."""

from ssl_height_fusion.core.parameters import RANGE_NAMES

# Version 1 is the same, without the further ranges, `landed` and `outside_altitude`.
FORMAT, VERSION = "ssl_height_fusion recording", 2
# An event is its kind, its time in seconds, and these values.
EVENTS = {
    **{name: (f"{name}_m", f"{name}_min_m", f"{name}_max_m") for name in RANGE_NAMES},
    "pressure": ("pressure_pa",),
    "imu": ("accel_z_mps2", "tilt_rad", "up_x", "up_y"),
    "landed": ("landed",),
    "outside_altitude": ("outside_altitude_m",),
    "command": ("command",),
}
