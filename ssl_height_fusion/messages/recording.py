"""The recording's format, which the node writes and the offline commands read."""

FORMAT, VERSION = "ssl_height_fusion recording", 1
# An event is its kind, its time in seconds, and these values.
EVENTS = {
    "range": ("range_m", "range_min_m", "range_max_m"),
    "pressure": ("pressure_pa",),
    "imu": ("accel_z_mps2", "tilt_rad", "up_x", "up_y"),
    "command": ("command",),
}
