# An example for params:= and --params. Nothing here is required; docs/reference.md has the rest.
/**:
  ros__parameters:
    range_position_m: [0.0, 0.0, 0.0]  # forward, left, up of base_link; write every number with a point
    range_min_m: 0.0                   # set both limits if the driver declares 0 and 1000
    range_max_m: 0.0
    virtual_range: false
    model_file: ""                     # such as ~/.ros/ssl_height_fusion/vehicle.json
