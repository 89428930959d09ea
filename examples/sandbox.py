"""A ROS graph of one's own on this machine, for examples, tests and benchmarks."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_STOP_LIMIT_S = 10.0
_FIRST_DOMAIN, _DOMAINS = 30, 70  # ids up to 101 keep clear of Linux's ephemeral ports


def isolate() -> None:
    """Keep this process and its children away from real vehicles. Call it before ROS starts."""
    os.environ["ROS_DOMAIN_ID"] = str(_FIRST_DOMAIN + os.getpid() % _DOMAINS)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def ssl_height(*arguments: str) -> list[str]:
    """The command line of `ssl-height` in this Python."""
    return [sys.executable, "-c", "from ssl_height_fusion.cli.main import main; main()", *arguments]


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """A process that ends with the block."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_LIMIT_S)
            except subprocess.TimeoutExpired:
                process.kill()
