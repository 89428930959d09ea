import itertools
from contextlib import ExitStack

import pytest

from examples.sandbox import isolate

_numbers = itertools.count()


@pytest.fixture(scope="session")
def graph():
    """ROS, in a domain of our own."""
    pytest.importorskip("rclpy", reason="needs ROS 2: source it, or install the ros extra")
    from ssl_height_fusion.ros.runtime import ros

    isolate()
    with ros():
        yield


@pytest.fixture
def start(graph):
    """Starts a node with these parameters in a namespace of its own, and returns its Rig."""
    from rig import Rig

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Rig(f"/test{next(_numbers)}", **options))
