"""The methods that `evaluate` compares. To add one, add a line to METHODS."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ssl_height_fusion.analysis.evaluation.ekf import plain_ekf
from ssl_height_fusion.analysis.heights import autopilot, barometer_alone, range_alone
from ssl_height_fusion.analysis.replay import honoured, replay
from ssl_height_fusion.analysis.smoother import smooth
from ssl_height_fusion.core.parameters import Parameters
from ssl_height_fusion.logs.flight import Flight


class Method(NamedTuple):
    """`run` gives `time_s` and `height_m`, and perhaps `variance_m2` and `speed_mps`."""

    label: str
    run: Callable[[Flight, Parameters], pd.DataFrame]
    own_origin: bool = False  # its zero is not the range sensor's
    sees_hidden_range: bool = False
    onboard: bool = True  # uses no later samples, so the verdict may hold it against ours


def _settings(parameters: Parameters, method: str) -> dict[str, object]:
    return honoured(parameters.changed(), method) | {"method": method}


def _adaptive(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    return replay(flight, _settings(parameters, "adaptive"))


def _smoother(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    return smooth(flight, _settings(parameters, "adaptive"))


def _paper(flight: Flight, parameters: Parameters) -> pd.DataFrame:
    # It has no use for a fast IMU, but for the last tilt before each range.
    rows = flight.rows.drop(columns="accel_z_mps2", errors="ignore")
    needed = rows.filter(["range_m", "pressure_pa", "command"]).notna().any(axis=1)
    if "tilt_rad" in rows:
        ranges_so_far = rows["range_m"].notna().cumsum().shift(fill_value=0)
        last_tilts = ~ranges_so_far[rows["tilt_rad"].notna()].duplicated(keep="last")
        needed |= last_tilts.reindex(rows.index, fill_value=False)
    return replay(replace(flight, rows=rows[needed]), _settings(parameters, "paper"))


METHODS = {
    "range": Method("range alone", range_alone),
    "barometer": Method("barometer alone", barometer_alone, own_origin=True),
    "autopilot": Method("autopilot", autopilot, own_origin=True, sees_hidden_range=True),
    "ekf": Method("plain EKF", plain_ekf),
    "paper": Method("paper's method", _paper),
    "adaptive": Method("ours", _adaptive),
    "smoother": Method("ours, in hindsight", _smoother, onboard=False),
}
