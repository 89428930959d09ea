# For robot_localization's ekf_node: z from height/odometry. Add your sources of x, y and attitude,
# but no other z from the same range sensor or barometer, which would count it twice.
/**/ekf_filter_node:
  ros__parameters:
    two_d_mode: false
    odom_frame: odom
    base_link_frame: base_link
    world_frame: odom
    odom0: height/odometry
    odom0_config: [false, false, true,    # x, y, z
                   false, false, false,   # roll, pitch, yaw
                   false, false, false,   # vx, vy, vz: vz needs a transform to base_link_level
                   false, false, false,   # roll, pitch and yaw rates
                   false, false, false]   # accelerations
