import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.summary import summarise
from ssl_height_fusion.analysis.report import render, section
from ssl_height_fusion.analysis.report.figure import trace
from ssl_height_fusion.analysis.simulator.scenarios import simulate

MARKUP = "</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def evaluation():
    flight = simulate("demo", 0, 40.0)
    return evaluate(replace(flight, warnings=(MARKUP,), sources={"range": MARKUP}))


def page(evaluation):
    return render([({"log": MARKUP, **summarise(evaluation)}, section(evaluation))])


def test_text_from_logs_stays_text(evaluation):
    html = page(evaluation)
    assert "<img src=x" not in html
    assert html.count("&lt;img src=x") == 4
    assert "Simulated flight" in html


def test_a_browser_draws_every_plot_from_the_one_file(evaluation, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium")
    (path := tmp_path / "report.html").write_text(page(evaluation), encoding="utf-8")
    flags = "--headless --no-sandbox --no-proxy-server --virtual-time-budget=5000 --dump-dom"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [browser, *flags.split(), offline, f"--user-data-dir={tmp_path}", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert dom.count('class="plot drawn js-plotly-plot"') == 5
    legends = set(re.findall(r'class="legendtext"[^>]*data-unformatted="([^"]*)"', dom))
    assert legends >= {
        "estimate",
        "95 % interval",
        "buffered pairs",
        "this vehicle",
        "inferred surface",
    }
    assert len(re.findall(r'class="js-line" d="M[^"]{200}', dom)) >= 8


def test_thinning_keeps_a_lone_spike():
    heights_m = np.zeros(100_000)
    heights_m[54_321] = 4.0
    kept = np.frombuffer(b64decode(trace("", range(100_000), heights_m, 1000)["y"]["bdata"]), "<f4")
    assert len(kept) <= 1000 and kept.max() == 4.0


def test_an_hours_report_is_under_ten_megabytes(evaluation):
    def hour(table):
        laps = (table.assign(time_s=table["time_s"] + 40.0 * lap) for lap in range(90))
        return pd.concat(laps, ignore_index=True)

    flight = replace(evaluation.flight, rows=hour(evaluation.flight.rows))
    moments = hour(pd.DataFrame({"time_s": evaluation.reference.times_s}))["time_s"].to_numpy()
    heights_m = np.tile(evaluation.reference.heights_m, 90)
    long = replace(
        evaluation,
        flight=flight,
        estimates=hour(evaluation.estimates),
        history=hour(evaluation.history),
        reference=replace(evaluation.reference, times_s=moments, heights_m=heights_m),
        tracks={name: hour(track) for name, track in evaluation.tracks.items()},
    )
    assert len(page(long).encode()) < 10_000_000
