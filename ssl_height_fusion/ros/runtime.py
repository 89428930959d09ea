"""Starting, spinning and stopping rclpy, for every program here."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ssl_height_fusion.core.errors import HeightFusionError

_INPUT_DEPTH = 200  # rides out a stall of 0.2 s at 1000 Hz


class Stop:
    """True once SIGINT or SIGTERM has come."""

    def __init__(self) -> None:
        self._asked = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def __bool__(self) -> bool:
        return self._asked

    def _on_signal(self, *_: object) -> None:
        self._asked = True


@contextmanager
def ros(arguments: Sequence[str] = ()) -> Iterator[None]:
    """ROS, started with these command-line arguments and leaving signals to us."""
    import rclpy
    from rclpy.exceptions import NameValidationException, ParameterException
    from rclpy.impl.implementation_singleton import rclpy_implementation as native
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args

    arguments = ["ssl-height", *arguments]
    try:
        stray = remove_ros_args(arguments)[1:]
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except (RuntimeError, ValueError, native.UnknownROSArgsError) as error:
        cause = " ".join(str(error).partition(", at ")[0].split())
        raise HeightFusionError(f"bad ROS arguments ({cause}): correct them") from None
    try:
        if stray:
            raise HeightFusionError(f"unknown argument {stray[0]}: write --ros-args -p NAME:=VALUE")
        yield
    except (NameValidationException, ParameterException) as error:
        raise HeightFusionError(
            f"{' '.join(str(error).split()).rstrip(' ^')}: correct it"
        ) from None
    finally:
        rclpy.try_shutdown()


def input_qos() -> Any:
    """Best effort, which matches every publisher."""
    from rclpy.qos import QoSProfile, ReliabilityPolicy

    return QoSProfile(depth=_INPUT_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched_qos(depth: int = 1) -> Any:
    """The last messages are kept for whoever comes later."""
    from rclpy.qos import DurabilityPolicy, QoSProfile

    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def subscribe_to_transforms(node: Any, take: Callable[[Any], None]) -> None:
    """Pass each list of static transforms to `take`, if tf2_msgs is installed."""
    with suppress(ImportError):
        from tf2_msgs.msg import TFMessage

        qos = latched_qos(_INPUT_DEPTH)
        node.create_subscription(TFMessage, "/tf_static", lambda each: take(each.transforms), qos)


def executor_for(node: Any) -> Any:
    """The cheapest executor that this ROS has. Only its `spin_once` with a timeout is safe."""
    try:
        from rclpy.experimental import EventsExecutor as Executor
    except ImportError:  # Humble
        from rclpy.executors import SingleThreadedExecutor as Executor
    executor = Executor()
    executor.add_node(node)
    return executor
