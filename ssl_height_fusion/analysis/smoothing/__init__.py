"""The best height in hindsight: the onboard filter's own model, solved over the whole flight."""

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from ssl_height_fusion.analysis.replay import Settings
from ssl_height_fusion.analysis.smoothing.chain import RANGE, Link, forward
from ssl_height_fusion.analysis.smoothing.solver import solve
from ssl_height_fusion.core.adaptive.constants import STEP_M, UNKNOWN_M2
from ssl_height_fusion.core.adaptive.hypotheses import opinion
from ssl_height_fusion.core.adaptive.kalman import Gaussian
from ssl_height_fusion.core.arrays import Floats
from ssl_height_fusion.core.records import Mode
from ssl_height_fusion.logs.flight import Flight

_COLUMNS = ["height_m", "variance_m2", "speed_mps", "speed_variance_m2ps2"]


def smooth(flight: Flight, settings: Settings = None) -> pd.DataFrame:
    """The same rows as a replay gives, each estimated from the whole log."""
    rows, chains = forward(flight, settings)
    remaining, parts = iter(chains), []
    ranges_m = flight.rows.reindex(columns=["range_m"]).to_numpy(float)[:, 0]
    for _, live in rows.groupby((rows["time_s"].diff() < 0.0).cumsum().to_numpy()):
        chain = next((each for each in remaining if each[0].time_s <= live["time_s"].iloc[0]), None)
        parts.append(
            _sampled(chain, live, ranges_m[live.index]) if chain else live[["time_s", *_COLUMNS]]
        )
    return pd.concat(parts)


def _sampled(chain: list[Link], live: pd.DataFrame, ranges_m: Floats) -> pd.DataFrame:
    solution = solve(chain)
    states = zip(solution.means, solution.covariances, chain, strict=True)
    # The forward pass's shift allows for what it hadn't yet seen. Even odds make none.
    ticks = pd.DataFrame(
        opinion(Gaussian(mean, covariance), link.caution._replace(shift_odds=1.0))
        for mean, covariance, link in states
    )
    times_s = np.array([link.time_s for link in chain])
    # A step came at some time since the last echo, so the rows until then may be on either side.
    moved_m = ticks["height_rate_mps"].abs() * np.diff(times_s, prepend=times_s[0])
    steps_m = (ticks["height_m"].diff().abs() - moved_m).where(lambda each: each > STEP_M, 0.0)
    echoed = [any(each.kind == RANGE for each in link.factors) for link in chain]
    steps_m = pd.Series(maximum_filter1d(steps_m, 5))
    ticks["variance_m2"] += (np.fmax(steps_m, steps_m.where(echoed).bfill()) / 2.0) ** 2
    if live["variance_m2"].min() >= UNKNOWN_M2:
        ticks["variance_m2"] += UNKNOWN_M2
    table = live[["time_s"]].assign(
        **{name: np.interp(live["time_s"], times_s, ticks[name]) for name in _COLUMNS}
    )
    # Within a tick of a step, a row's own echo says on which side it is.
    after = times_s.searchsorted(live["time_s"])
    sides_m = ticks["height_m"].to_numpy().take(after[:, None] + [-2, 1], mode="clip")
    nearer_m = np.take_along_axis(sides_m, abs(sides_m.T - ranges_m).argmin(0)[:, None], 1)[:, 0]
    at_step = steps_m.to_numpy().take(after, mode="clip") > 0.0
    sided = at_step & (abs(nearer_m - ranges_m) < STEP_M)
    table["height_m"] = table["height_m"].mask(sided, nearer_m).clip(lower=0.0)
    usable = (live["mode"] != Mode.LOST.value) & np.isfinite(table).all(axis=1)
    return table.where(usable, live[table.columns], axis=0)
