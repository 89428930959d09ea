"""Publishes `height/status` and `/diagnostics`, and logs each warning when it begins."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher

from ssl_height_fusion.core.records import Status
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.health import Health, Report, state_report
from ssl_height_fusion.ros.outputs import create_output
from ssl_height_fusion.ros.session import Session

_LOG_AGAIN_AFTER_S = 30.0
_STARTUP_S = 10.0  # discovery takes a while, so waiting is no news before then


class Reporter:
    def __init__(self, node: Node, session: Session) -> None:
        self._node, self._session, self._health = node, session, Health(session)
        self._status = create_output(node, DiagnosticArray, "height/status")
        self._diagnostics = create_output(node, DiagnosticArray, "/diagnostics")
        self._name = node.get_fully_qualified_name()
        self._last: tuple[object, ...] = ()
        self._standing: set[str] = set()
        self._logged_s: dict[str, float] = {}
        self._started_s = time.monotonic()

    def publish_status(self, only_if_changed: bool = False) -> None:
        status = self._session.status()
        if self._changed(status) or not only_if_changed:
            self._publish(self._status, [state_report(status, self._session.origin(status))])

    def publish_diagnostics(self, clock_missing: bool) -> None:
        reports = self._health.reports(clock_missing)
        self._publish(self._diagnostics, reports)
        self._log([report for report in reports if report.level != advice.OK])

    def _changed(self, status: Status) -> bool:
        valid, mode, _, *counts = status
        before, self._last = self._last, (valid, mode, *counts)
        return before != self._last

    def _publish(self, publisher: Publisher, reports: list[Report]) -> None:
        if not publisher.get_subscription_count():
            return
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=bytes([report.level]),
                name=f"{self._name.lstrip('/')}: {report.name}",
                message=report.message,
                hardware_id=self._name,
                values=[
                    KeyValue(key=key, value=_text(each)) for key, each in report.values.items()
                ],
            )
            for report in reports
        ]
        publisher.publish(message)

    def _log(self, problems: list[Report]) -> None:
        now_s, logger = time.monotonic(), self._node.get_logger()
        if now_s - self._started_s < _STARTUP_S and not self._session.time_ns:
            problems = [each for each in problems if each.name == "files"]
        for _, level, message, _ in problems:
            recently = now_s - self._logged_s.get(message, -math.inf) < _LOG_AGAIN_AFTER_S
            if message in self._standing or (recently and message != advice.LOOP.text):
                continue
            self._logged_s[message] = now_s
            if level == advice.ERROR:
                logger.error(message)
            else:
                logger.warning(message)
        self._standing = {each.message for each in problems}


def _text(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "unknown"
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
