"""Publishes `height/status`, `height/valid` and `/diagnostics`, and logs new warnings."""

import math
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher
from std_msgs.msg import Bool

from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.health import Health, Report, state_report
from ssl_height_fusion.ros.outputs import create_output
from ssl_height_fusion.ros.runtime import latched_qos
from ssl_height_fusion.ros.session import Session

_LOG_AGAIN_AFTER_S = 30.0  # so that a warning that comes and goes doesn't flood the log
_STARTUP_S = 10.0  # discovery takes a while, so waiting is no news before then


class Reporter:
    def __init__(self, node: Node, session: Session) -> None:
        self._node, self._session, self._health = node, session, Health(session)
        self._status = create_output(node, DiagnosticArray, "height/status")
        self._valid = create_output(node, Bool, "height/valid", latched_qos())
        self._diagnostics = create_output(node, DiagnosticArray, "/diagnostics")
        self._name = node.get_fully_qualified_name()
        self._last: tuple[object, ...] = ()
        self._last_valid: bool | None = None
        self._standing: set[str] = set()
        self._logged_s: dict[str, float] = {}
        self._started_s = time.monotonic()
        self.publish_valid(False)

    def publish_status(self, only_if_changed: bool = False) -> None:
        status = self._session.status()
        ageless = status[:2] + status[3:]  # without range_age_s, which always changes
        if ageless != self._last or not only_if_changed:
            self._last = ageless
            self.publish_valid(status.valid)
            if self._status.get_subscription_count():
                self._publish(self._status, [state_report(self._session, status)])

    def publish_valid(self, valid: bool) -> None:
        if valid != self._last_valid or self._valid.get_subscription_count():
            self._last_valid = valid
            self._valid.publish(Bool(data=bool(valid)))

    def publish_diagnostics(self, clock_missing: bool) -> None:
        reports = self._health.reports(clock_missing)
        if self._diagnostics.get_subscription_count():
            self._publish(self._diagnostics, reports)
        self._log([report for report in reports if report.level != advice.OK])

    def _publish(self, publisher: Publisher, reports: list[Report]) -> None:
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
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
