"""What the node and the logs share: ROS messages as readings, settings, the recording's format."""
