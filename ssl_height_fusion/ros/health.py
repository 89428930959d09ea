"""What the diagnostics say about a session. No ROS here."""

import math
from collections import Counter
from typing import NamedTuple

from ssl_height_fusion.core.records import SensorRecord, Status, Verdict
from ssl_height_fusion.core.timeline import Event
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.advice import OK, Advice
from ssl_height_fusion.ros.session import Session

SLOW_HZ = 5.0
_SILENCE_S = 1.0
_FAULTS = {
    Verdict.INVALID: advice.INVALID,
    Verdict.FROZEN: advice.FROZEN,
    Verdict.OUTLIER: advice.OUTLIERS,
    Verdict.NO_ECHO: advice.NO_ECHO,
    Verdict.TILTED: advice.TILTED,
}


class Report(NamedTuple):
    """One DiagnosticStatus."""

    name: str
    level: int
    message: str
    values: dict[str, object]


def _report(name: str, verdict: Advice | str, values: dict[str, object], **fields: str) -> Report:
    level, text = (OK, verdict) if isinstance(verdict, str) else verdict
    return Report(name, level, text.format(**fields), values)


def state_report(status: Status, origin: str) -> Report:
    """For `height/status`, and the first of the diagnostics."""
    mode = status.mode.value
    verdict: Advice | str = advice.DISAGREE if status.sensors_disagree else mode
    if not status.valid:
        verdict = {"waiting": advice.WAITING, "lost": advice.LOST}.get(mode, advice.UNCERTAIN)
    return _report(
        "state",
        verdict,
        status._asdict()
        | {"mode": mode, "explanation": status.explanation.value, "origin": origin},
    )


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
        return [
            state_report(status, session.origin(status)),
            self._sensor("range", estimator.range, noise_m=learning.range_noise_m),
            self._sensor(
                "pressure",
                estimator.pressure,
                noise_m=learning.pressure_noise_m,
                unit=estimator.pressure_unit,
            ),
            self._sensor("imu", estimator.imu),
            _report("learning", learned, shown),
            self._time(clock_missing),
            self._files(),
        ]

    def _new(self, name: str, counts: dict[str, int]) -> Counter[str]:
        before, self._counts[name] = self._counts.get(name, Counter()), Counter(counts)
        return self._counts[name] - before

    def _sensor(self, name: str, record: SensorRecord, **details: object) -> Report:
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
        elif rate_hz < SLOW_HZ:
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
