"""The estimator. It knows nothing of ROS, files or wall clocks."""
