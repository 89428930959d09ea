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
from ssl_height_fusion.analysis.report.learning import explanations_figure
from ssl_height_fusion.analysis.simulator.scenarios import simulate

MARKUP = "</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def evaluation():
    flight = simulate("demo", 0, 40.0)
    rows = flight.rows.assign(armed=1.0, flight_mode=MARKUP, peer_height_m=flight.rows["truth_m"])
    flight = replace(flight, rows=rows.assign(tilt_rad=0.01))
    return evaluate(replace(flight, warnings=(MARKUP,), sources={"range": MARKUP}))


def page(evaluation):
    return render([({"log": MARKUP, **summarise(evaluation)}, section(evaluation))])


def test_text_from_logs_stays_text(evaluation):
    html = page(evaluation)
    assert "<img src=x" not in html
    assert html.count("&lt;img src=x") == 5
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
    drawn = [it for it in section(evaluation).figures if it.data and not it.folded]
    assert dom.count('class="plot drawn js-plotly-plot"') == len(drawn)
    assert "&amp;lt;/script&amp;gt;" in dom and ">armed<" in dom and "tilt (°)" in dom
    legends = set(re.findall(r'class="legendtext"[^>]*data-unformatted="([^"]*)"', dom))
    assert legends >= {
        "estimate",
        "95 % interval",
        "buffered pairs",
        "autopilot's height",
        "inferred surface",
    }
    assert len(re.findall(r'class="js-line" d="M[^"]{200}', dom)) >= 8


def values(packed):
    return np.frombuffer(b64decode(packed["bdata"]), "<f4")


def test_a_rejected_echo_off_the_axis_is_marked_at_its_edge(evaluation):
    flight, estimates = evaluation.logged.flight, evaluation.replayed.estimates.copy()
    rows, at = flight.rows.copy(), estimates.index[estimates["range_verdict"] == "fused"][100]
    rows.loc[at, "range_m"], estimates.loc[at, "range_verdict"] = 90.0, "outlier"
    logged = replace(evaluation.logged, flight=replace(flight, rows=rows))
    replayed = evaluation.replayed._replace(estimates=estimates)
    figure = section(replace(evaluation, logged=logged, replayed=replayed)).figures[0]
    (marks,) = (it for it in figure.data if it["name"] == "rejected, above the plot")
    top_m = figure.layout["yaxis"]["range"][1]
    assert np.float32(rows["time_s"][at]) in values(marks["x"])
    assert (
        top_m < 10 and (values(marks["y"]) < top_m).all() and values(marks["y"])[0] > 0.95 * top_m
    )


def test_explanations_are_stacked_by_weight(evaluation):
    history = evaluation.replayed.history[["time_s"]]
    doubt = 0.75 * history["time_s"].between(10, 20)
    history = history.assign(**{"all agree": 1 - doubt, "ground changed": doubt, "range late": 0.0})
    doubting = replace(evaluation, replayed=evaluation.replayed._replace(history=history))
    layers = {it["name"]: values(it["y"]) for it in explanations_figure(doubting, 1000).data}
    assert set(layers) == {"all agree", "ground changed"} and layers["ground changed"].max() == 0.75
    np.testing.assert_allclose(sum(layers.values()), 1.0)


def test_the_grade_is_given_in_words_and_the_page_ends_with_the_launch_line(evaluation):
    html, verdict = page(evaluation), summarise(evaluation)["verdict"]
    assert f"<p>{verdict['grade'].capitalize()}: " in html
    assert "params:=vehicle.yaml</pre>" in html


def test_thinning_keeps_a_lone_spike():
    heights_m = np.zeros(100_000)
    heights_m[54_321] = 4.0
    kept = values(trace("", range(100_000), heights_m, 1000)["y"])
    assert len(kept) <= 1000 and kept.max() == 4.0


def test_an_hours_report_is_under_ten_megabytes(evaluation):
    def hour(table):
        laps = (table.assign(time_s=table["time_s"] + 40.0 * lap) for lap in range(90))
        return pd.concat(laps, ignore_index=True)

    flight = replace(evaluation.logged.flight, rows=hour(evaluation.logged.flight.rows))
    moments = hour(pd.DataFrame({"time_s": evaluation.reference.times_s}))["time_s"].to_numpy()
    heights_m = np.tile(evaluation.reference.heights_m, 90)
    history, estimates = evaluation.replayed.history, hour(evaluation.replayed.estimates)
    long = replace(
        evaluation,
        logged=replace(evaluation.logged, flight=flight, track=hour(evaluation.logged.track)),
        replayed=evaluation.replayed._replace(estimates=estimates, history=hour(history)),
        reference=replace(evaluation.reference, times_s=moments, heights_m=heights_m),
        tracks={name: hour(track) for name, track in evaluation.tracks.items()},
    )
    assert len(page(long).encode()) < 10_000_000
