"""What the diagnostics say about a session. No ROS here."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.core.records import Mode, SensorRecord, Status, Verdict
from ssl_height_fusion.core.timeline import Event
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.advice import OK, Advice
from ssl_height_fusion.ros.session import Session
from ssl_height_fusion.ros.virtual_range import Slant, virtual_range

SLOW_HZ = 5.0  # under this, a range, barometer or IMU misses a vehicle's movements
_SILENCE_S = 1.0  # a sensor that says nothing for this long, and for two intervals, has stopped
_SURE_SIGMAS = 2.0  # a height this far above zero is no parked vehicle's
_FAULTS = {
    Verdict.INVALID: advice.INVALID,
    Verdict.FROZEN: advice.FROZEN,
    Verdict.OUTLIER: advice.OUTLIERS,
    Verdict.NO_ECHO: advice.NO_ECHO,
    Verdict.TILTED: advice.TILTED,
}
_INVALID_MODES = {Mode.WAITING: advice.WAITING, Mode.LOST: advice.LOST}


class Report(NamedTuple):
    """One DiagnosticStatus."""

    name: str
    level: int
    message: str
    values: dict[str, object]


def _report(name: str, verdict: Advice | str, values: dict[str, object], **fields: str) -> Report:
    text, level = (verdict, OK) if isinstance(verdict, str) else verdict
    return Report(name, level, text.format(**fields), values)


def state_report(session: Session, status: Status) -> Report:
    """For `height/status`, and the first of the diagnostics."""
    verdict: Advice | str = advice.DISAGREE if status.sensors_disagree else status.mode.value
    verdict = advice.EXPLAINED.get(status.explanation, verdict)
    if not status.valid:
        too_high = status.mode is Mode.PRESSURE_ONLY and _surely_aloft(session, status)
        verdict = _INVALID_MODES.get(status.mode, advice.UNCERTAIN if too_high else advice.UNKNOWN)
    words = {"mode": status.mode.value, "explanation": status.explanation.value}
    return _report("state", verdict, status._asdict() | words | {"origin": session.origin(status)})


def _surely_aloft(session: Session, status: Status) -> bool:
    """Only then is the vehicle told to come down."""
    if session.landed is not None:
        return not session.landed and status.mode is not Mode.ON_GROUND
    estimate, low = session.estimate, status.mode in (Mode.ON_GROUND, Mode.TOO_CLOSE)
    if low or not (estimate and session.has_ranged):
        return False
    return estimate.height_m > _SURE_SIGMAS * math.sqrt(estimate.variance_m2)


class Health:
    """Judges what has happened since it was last asked."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._counts: dict[str, Counter[str]] = {}
        self._asked_s, self._span_s = session.now_s(), 1.0

    def reports(self, clock_missing: bool) -> list[Report]:
        session, status = self._session, self._session.status()
        now_s = session.now_s()
        self._asked_s, self._span_s = now_s, max(now_s - self._asked_s, 1.0)
        estimator, learning = session.estimator, session.estimator.learning()
        learned = "paused" if session.learning_paused else "on" if learning.refits else "starting"
        shown = {k: v for k, v in learning._asdict().items() if not k.endswith("noise_m")}
        explained = advice.EXPLAINED.get(status.explanation, status.explanation.value)
        weights = {each.value: weight for each, weight in estimator.explanations().items()}
        pressure = {"noise_m": learning.pressure_noise_m, "unit": estimator.pressure_unit}
        return [
            state_report(session, status),
            _report("explanation", explained, {**weights}),
            *self._ranges(status, learning.range_noise_m),
            self._sensor("pressure", estimator.pressure, **pressure),
            self._sensor("imu", estimator.imu, rotation_rad=session.settings.imu_rotation_rad),
            *self._extras(status),
            _report("learning", learned, shown),
            self._time(clock_missing),
            self._files(),
        ]

    def _ranges(self, status: Status, noise_m: float) -> Iterator[Report]:
        session = self._session
        sensors = zip(
            RANGE_NAMES, session.estimator.ranges, session.settings.range_sensors(), strict=True
        )
        for name, record, sensor in sensors:
            first = name == RANGE_NAMES[0]
            if first or record.received_s > -math.inf:
                mounting = {"position_m": sensor.position_m, "rotation_rad": sensor.rotation_rad}
                report = self._sensor(
                    name, record, **{"noise_m": noise_m} if first else {}, **mounting
                )
                if report.message == advice.NO_ECHO.text:
                    report = _report(name, self._without_echo(status), report.values)
                yield report

    def _without_echo(self, status: Status) -> Advice | str:
        if status.mode is Mode.ON_GROUND:
            return "on ground"
        if status.mode in (Mode.LEARNING, Mode.FUSING, Mode.RANGE_ONLY):  # on another sensor
            return "out of reach"
        return advice.NO_ECHO if _surely_aloft(self._session, status) else advice.NO_READING

    def _extras(self, status: Status) -> Iterator[Report]:
        """The parts that few vehicles have, each only if it is in use."""
        session = self._session
        if session.landed is not None:
            yield _report("landed", "landed" if session.landed else "in the air", {})
        if session.outside_topic:
            yield self._sensor(session.outside_topic, session.estimator.outside_altitude, 0.0)
        if session.settings.virtual_range:
            slant = virtual_range(session, session.estimate, status)
            yield _report("virtual range", "publishing" if isinstance(slant, Slant) else slant, {})

    def _new(self, name: str, counts: dict[str, int]) -> Counter[str]:
        before, self._counts[name] = self._counts.get(name, Counter()), Counter(counts)
        return self._counts[name] - before

    def _sensor(
        self, name: str, record: SensorRecord, slow_hz: float = SLOW_HZ, /, **details: object
    ) -> Report:
        age_s = max(self._asked_s - record.received_s, 0.0)
        silent = age_s > _SILENCE_S and not age_s < 2.0 * record.interval_s
        rate_hz = 0.0 if silent else 1.0 / record.interval_s
        rejections = {reason.value: count for reason, count in record.rejections.items()}
        recent = self._new(name, rejections)
        worst = max(_FAULTS, key=lambda reason: recent[reason.value])
        unit = str(details.get("unit", "Pa"))
        verdict: Advice | str = "too close" if record.verdict is Verdict.TOO_CLOSE else "good"
        if math.isinf(age_s):
            verdict = "not used" if name == "imu" else advice.ABSENT
        elif silent:
            verdict = advice.SILENT
        elif recent[worst.value] > rate_hz * self._span_s / 2.0:
            verdict = _FAULTS[worst]
        elif unit != "Pa":
            verdict = advice.UNIT
        elif rate_hz < slow_hz:
            verdict = advice.SLOW
        values = {"rate_hz": rate_hz, "age_s": age_s, **details}
        values |= {f"rejected: {reason}": count for reason, count in rejections.items()}
        return _report(name, verdict, values, sensor=name, unit=unit)

    def _time(self, clock_missing: bool) -> Report:
        timeline = self._session.timeline
        counts = {event.value: timeline.events[event] for event in Event}
        recent = self._new("time", counts)
        findings = (
            (recent[Event.LOOP.value], advice.LOOP),
            (recent[Event.UNSTAMPED.value], advice.UNSTAMPED),
            (timeline.clocks > 1, advice.CLOCKS),
            (recent[Event.STEP.value], advice.STEP),
            (recent[Event.STRAY.value], advice.STRAY),
            (clock_missing and self._session.time_ns, advice.NO_CLOCK),
        )
        verdict = next((each for found, each in findings if found), None)
        return _report("time", verdict or "good", {"clocks": timeline.clocks, **counts})

    def _files(self) -> Report:
        model, recorder = self._session.model_file, self._session.recorder
        values: dict[str, object] = {
            "warm_start": bool(model and model.values),
            "model_file": model.path if model else "",
            "recording": recorder.path if recorder else "",
        }
        for why, verdict in (
            (recorder and recorder.problem, advice.RECORDING_STOPPED),
            (model and model.unusable, advice.MODEL_UNUSABLE),
            (model and model.unwritable, advice.MODEL_UNWRITABLE),
        ):
            if why:
                return _report("files", verdict, values, why=str(why))
        return _report("files", "good", values)
