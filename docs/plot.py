"""Draws the README's plot, as `evaluate` sees a log without truth: python docs/plot.py LOG"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.scores import INTERVAL_SIGMAS, held_at
from ssl_height_fusion.logs.read import read_flight

evaluation = evaluate(read_flight(sys.argv[1]))
case, flying_s = evaluation.reference, evaluation.logged.in_flight().times_s
ours, start_s = evaluation.tracks["adaptive"], flying_s[0]
margin_m = INTERVAL_SIGMAS * ours.variance_m2**0.5
band_m = ours.height_m - margin_m, ours.height_m + margin_m

figure = Figure(figsize=(10, 4.8), layout="constrained")
heights, errors = figure.subplots(2, sharex=True, height_ratios=(3, 2))
barometer, ranges = case.barometer, case.ranges
heights.plot(barometer.time_s - start_s, barometer.height_m, lw=0.7, c="0.7", label="barometer")
heights.plot(ranges.time_s - start_s, ranges.height_m, ".", ms=4, c="tab:orange", label="range")
heights.fill_between(ours.time_s - start_s, *band_m, alpha=0.25, lw=0)
heights.plot(ours.time_s - start_s, ours.height_m, lw=1.2, label="ours, with its 95 % interval")
for name, label, colour in (
    ("ekf", "plain EKF", "tab:pink"),
    ("autopilot", "autopilot", "tab:green"),
    ("adaptive", "ours", "tab:blue"),
):
    errors_m = held_at(evaluation.tracks[name], case.times_s).height_m - case.heights_m
    label += f": {evaluation.scores[name].mean_m:.2f} m on average"
    errors.plot(case.times_s - start_s, errors_m, ".", ms=2, c=colour, label=label)
errors.axhline(0.0, lw=0.5, c="black")
errors.set(xlabel="time (s)", ylabel="error in the gaps (m)", xlim=(0, flying_s[-1] - start_s))
heights.set_ylabel("height (m)")
for axes in (heights, errors):
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=3, frameon=False, markerscale=3)
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_name("flight.png"), dpi=110)
