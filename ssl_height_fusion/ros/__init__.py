"""The ROS 2 node and the tools that talk to a live graph."""
