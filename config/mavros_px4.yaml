# For MAVROS, in place of its px4_pluginlists.yaml, which turns the range plugin off.
/**:
  ros__parameters:
    plugin_denylist: [image_pub, vibration, rangefinder, wheel_odometry]
