# An example for params:= and --params. Nothing here is required; docs/reference.md has the rest.
# Write every number with a point.
/**:
  ros__parameters:
    range_min_m: 0.0  # set both limits if the driver declares 0 and 1000
    range_max_m: 0.0
    virtual_range: false
    model_file: ""    # such as ~/.ros/ssl_height_fusion/vehicle.json
    # These win over /tf_static and over a log's own mounting:
    # range_position_m: [0.1, 0.0, -0.05]    # forward, left and up of base_link
    # range_rotation_rad: [0.0, -0.52, 0.0]  # 30 degrees forward of straight down
