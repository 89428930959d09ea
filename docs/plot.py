"""Draws the README's plot: python docs/plot.py"""

from pathlib import Path

from matplotlib.figure import Figure

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator.scenarios import simulate
from ssl_height_fusion.core.barometer import pressure_altitude

flight = simulate("demo")
rows, ours = flight.rows, replay(flight)
barometer = rows.dropna(subset="pressure_pa")
barometer_m = barometer.pressure_pa.map(lambda pressure: pressure_altitude(pressure)[0])
margin_m = 1.96 * ours.variance_m2**0.5

figure = Figure(figsize=(10, 3.4), layout="constrained")
axes = figure.subplots()
axes.plot(barometer.time_s, barometer_m, ".", ms=1.5, color="0.8", label="barometer")
axes.plot(rows.time_s, rows.range_m, ".", ms=3, color="tab:orange", label="range")
axes.fill_between(ours.time_s, ours.height_m - margin_m, ours.height_m + margin_m, alpha=0.25)
axes.plot(ours.time_s, ours.height_m, lw=1.3, label="height, with its 95 % interval")
axes.plot(ours.time_s, ours.altitude_m, "--", lw=0.9, color="black", label="altitude")
for time_s, height_m, what in (
    (24, 0.3, "table"),
    (33, 0.9, "false echoes"),
    (42.5, 0.9, "no echo"),
):
    axes.text(time_s, height_m, what, ha="center")
axes.set(xlabel="time (s)", ylabel="m", xlim=(0, rows.time_s.max()), ylim=(-0.3, 4.7))
axes.set_title("A simulated flight, with default settings", loc="left")
axes.legend(loc="upper center", ncols=4, frameon=False, markerscale=3)
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_name("demo.png"), dpi=110)
