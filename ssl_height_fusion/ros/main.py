"""The node as a program."""

import gc
import sys
from types import ModuleType
from typing import cast

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.ros.runtime import Stop, executor_for, ros


def main() -> None:
    stop = Stop()  # before the slow imports, so that an early signal ends us cleanly too
    # scikit-learn loads these if it finds them: 30 MiB that we have no use for.
    sys.modules.update(dict.fromkeys(("pandas", "rich"), cast(ModuleType, None)))
    with ros(sys.argv[1:]):
        from ssl_height_fusion.ros.node import HeightFusionNode

        try:
            node = HeightFusionNode()
        except RuntimeError as error:  # rclpy's word on a bad QoS override or topic name
            raise HeightFusionError(f"{error}: correct the node's arguments") from None
        executor = executor_for(node)
        gc.freeze()  # a full collection over the imported modules would stall us for 50 ms
        try:
            while not stop:
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.close()
            executor.shutdown()
            node.destroy_node()
