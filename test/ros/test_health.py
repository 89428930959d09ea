"""What the status, the diagnostics and the virtual range make of a session."""

import math
import random

import pytest

from ssl_height_fusion.core.records import Explanation
from ssl_height_fusion.messages.settings import NodeSettings
from ssl_height_fusion.ros import advice
from ssl_height_fusion.ros.health import Health, state_report
from ssl_height_fusion.ros.session import Session
from ssl_height_fusion.ros.virtual_range import Slant, virtual_range


class Flying:
    """Range and pressure at 20 Hz, with every diagnostic kept."""

    def __init__(self, **settings):
        self.now_ns, self.random, self.reports = 10**9, random.Random(0), []
        self.session = Session(NodeSettings(**settings), "test", lambda: self.now_ns)
        self.health = Health(self.session)

    def fly(self, seconds, height_m, range_m=None, climb_mps=0.0):
        for step in range(round(seconds * 20)):
            self.now_ns += 50_000_000
            now_m = height_m + climb_mps * step / 20
            self.session.add_pressure(self.now_ns, self.random.gauss(101_325.0 - 12 * now_m, 3.0))
            read_m = self.random.gauss(now_m, 0.01) if range_m is None else range_m
            self.session.add_range(self.now_ns, read_m, 0.2, 100.0)
            if step % 20 == 19:
                self.reports += self.health.reports(clock_missing=False)
        return self

    def last(self, name):
        return next(each for each in reversed(self.reports) if each.name == name)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@pytest.mark.parametrize("range_m", [0.0, math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("landed", [None, True])
def test_a_parked_vehicle_is_never_told_to_come_down(method, range_m, landed):
    flying = Flying(method=method, max_sigma_m=0.05)
    if landed:
        flying.session.add_landed(True)
    flying.fly(5, 0.0, range_m).fly(4, 0.2, None, 0.5).fly(4, 2.2, None, -0.5)
    flying.fly(0.5, 0.2, -math.inf, -0.4).fly(20, 0.0, range_m)
    said = " ".join({each.message for each in flying.reports})
    assert "descend" not in said
    assert "fly lower" not in said


def test_a_vehicle_far_above_its_range_is_told_to_descend():
    flying = Flying(max_sigma_m=0.1).fly(5, 3.0).fly(20, 3.0, math.inf, 1.0)
    assert flying.last("state").message == advice.UNCERTAIN.text
    assert flying.last("range").message == advice.NO_ECHO.text


@pytest.mark.parametrize("explanation", Explanation)
def test_each_fault_is_named_with_what_to_do(explanation):
    session = Flying().fly(2, 1.5).session
    report = state_report(session, session.status()._replace(explanation=explanation))
    assert report.values["explanation"] == explanation.value
    if explanation in (Explanation.NONE, Explanation.TERRAIN):
        assert report.level == advice.OK
    else:
        what, _, remedy = report.message.partition(": ")
        assert (report.level, bool(remedy)) == (advice.WARN, True)
        assert set(explanation.value.split()) <= set(what.replace(",", "").split())


def test_the_virtual_range_serves_a_good_lidar_at_any_height():
    flying = Flying(virtual_range=True).fly(5, 1.0).fly(30, 1.0, None, 2.0)
    slant = virtual_range(flying.session, flying.session.estimate, flying.session.status())
    assert isinstance(slant, Slant)
    assert slant.range_m == pytest.approx(61.0, abs=0.3)
    assert {each.message for each in flying.reports[30:] if each.name == "virtual range"} == {
        "publishing"
    }


def test_diagnostics_say_why_the_virtual_range_is_silent():
    flying = Flying(virtual_range=True).fly(5, 3.0).fly(6, 3.0, math.inf, 1.0)
    assert flying.last("virtual range").message == advice.VIRTUAL_UNCERTAIN.text
    flying.now_ns += 10**10
    (report,) = (each for each in flying.health.reports(False) if each.name == "virtual range")
    assert report.message == advice.VIRTUAL_INVALID.text
