import json

import pytest

from ssl_height_fusion.analysis.simulator import Simulation
from ssl_height_fusion.logs.write import save_flight


@pytest.mark.parametrize(("level", "code"), [("poor", 0), ("mixed", 0), ("unknown", 3)])
def test_too_little_evidence_fails_only_when_asked(run, tmp_path, level, code):
    save_flight(Simulation(start_m=1.5).hover(5).flight(), tmp_path / "brief.csv")
    ended, out, _ = run("evaluate", "brief.csv", "--fail-on", level)
    assert ended == code and "Unknown: too little evidence" in out


def test_a_confident_wrong_height_fails_at_every_level(run, tmp_path):
    # Both sensors tell the same lie, which no estimator could see through.
    simulation = Simulation(start_m=1.5).hover(20).climb(2.0).hover(8)
    flight = simulation.flight()
    flight.rows["truth_m"] = 1.5 + (flight.rows["truth_m"] - 1.5) * 2.0
    save_flight(flight, tmp_path / "lie.csv")
    assert run("evaluate", "lie.csv")[0] == 0
    for level in ("poor", "mixed"):
        code, out, _ = run("evaluate", "lie.csv", "--fail-on", level, "--json")
        assert (code, json.loads(out)["logs"][0]["verdict"]["grade"]) == (3, "poor")


def test_stress_prints_its_cases_and_ends_with_the_launch_line(run):
    code, out, errors = run("evaluate", "log.csv", "--stress", "--report", "a.html")
    assert (code, errors) == (0, "Wrote the report to a.html\n")
    assert all(words in out for words in ("gaps from 8 s", "ceiling at", "echoes", "take-off"))
    assert out.rstrip().endswith("params:=vehicle.yaml")
