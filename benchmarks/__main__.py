"""Every speed figure: make bench"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the commands and the node run

from importlib.util import find_spec

from benchmarks import speed

speed.main()
print()
if find_spec("rclpy"):
    from benchmarks import node

    node.main()
else:
    print("No ROS here, so the node is not measured.")
