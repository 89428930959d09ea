"""A plain autopilot-style filter with fixed noises, as a baseline.

Its state is height h, speed v, accelerometer bias a and barometer offset b. It gates readings,
and resets to a sensor that it has refused for too long. The noises come from a coarse search
over the public flights.
"""

import numpy as np
import pandas as pd

from ssl_height_fusion.analysis.evaluation.reference import Reference

_COLUMNS = ["time_s", "height_m", "variance_m2", "speed_mps"]
_RANGE_VARIANCE_M2 = 0.05**2
_PRESSURE_VARIANCE_M2 = 0.5**2
_MANOEUVRE_M2PS3 = 0.2  # without an IMU
_ACCELEROMETER_M2PS3 = 1.0
_BIAS_WALK_M2PS5 = 0.01
_OFFSET_WALK_M2PS = 0.01
_GATE_SIGMAS = 5.0
_RESET_AFTER_S = 1.0
_LONGEST_STEP_S = 10.0  # over a longer break, rounding would make the variance negative


def plain_ekf(case: Reference) -> pd.DataFrame:
    readings, has_imu = _readings(case)
    if not readings:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    q_v, q_a = (_ACCELEROMETER_M2PS3, _BIAS_WALK_M2PS5) if has_imu else (_MANOEUVRE_M2PS3, 0.0)
    last_s, h = readings[0][:2]
    v = a = b = hv = ha = hb = va = vb = ab = 0.0
    hh, vv, aa, bb = 1.0, 1.0, float(has_imu), 100.0
    accepted_s = [last_s, last_s]
    rows = []
    # The covariance is written out cell by cell: numpy is ten times slower on a 4x4.
    for time_s, reading_m, is_pressure, gain_mps in readings:
        dt, last_s = min(time_s - last_s, _LONGEST_STEP_S), time_s
        half = dt * dt / 2
        h += dt * (v + (gain_mps - a * dt) / 2)
        v += gain_mps - a * dt
        new_ha, new_hv = ha + dt * va - half * aa, hv + dt * vv - half * va
        hh += dt * (hv + new_hv) - half * (ha + new_ha) + q_v * dt**3 / 3
        hv, ha, hb = new_hv - dt * new_ha + q_v * half, new_ha, hb + dt * vb - half * ab
        vv += dt * (dt * aa - 2 * va + q_v)
        va, vb = va - dt * aa, vb - dt * ab
        aa, bb = aa + q_a * dt, bb + _OFFSET_WALK_M2PS * dt

        if is_pressure:
            kh, kv, ka, kb = hh + hb, hv + vb, ha + ab, hb + bb
            innovation, variance = reading_m - h - b, kh + kb + _PRESSURE_VARIANCE_M2
        else:
            kh, kv, ka, kb = hh, hv, ha, hb
            innovation, variance = reading_m - h, hh + _RANGE_VARIANCE_M2
        if innovation**2 < _GATE_SIGMAS**2 * variance:
            accepted_s[is_pressure] = time_s
            gh, gv, ga, gb = kh / variance, kv / variance, ka / variance, kb / variance
            h, v = h + gh * innovation, v + gv * innovation
            a, b = a + ga * innovation, b + gb * innovation
            hh, hv, ha, hb = hh - gh * kh, hv - gh * kv, ha - gh * ka, hb - gh * kb
            vv, va, vb = vv - gv * kv, va - gv * ka, vb - gv * kb
            aa, ab, bb = aa - ga * ka, ab - ga * kb, bb - gb * kb
        elif time_s - accepted_s[is_pressure] > _RESET_AFTER_S:
            accepted_s[is_pressure] = time_s
            if is_pressure:
                b += innovation
            else:
                h, b = reading_m, b - innovation
                hh, hv, ha = _RANGE_VARIANCE_M2, 0.0, 0.0
            bb, hb, vb, ab = hh + _PRESSURE_VARIANCE_M2, 0.0, 0.0, 0.0
        rows.append((time_s, h, hh, v))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _readings(case: Reference) -> tuple[list[tuple[float, float, bool, float]], bool]:
    """Time, height, whether it is a pressure, and the speed gained since the reading before."""
    sensors = [case.barometer.assign(is_pressure=True), case.ranges.assign(is_pressure=False)]
    table, imu = pd.concat(sensors).sort_values("time_s", kind="stable"), case.accelerations
    table["gain_mps"] = 0.0
    if len(imu) and len(table):
        intervals_s = imu["time_s"].diff().fillna(0.0).clip(upper=0.2)
        speeds_mps = np.interp(table["time_s"], imu["time_s"], (imu["mps2"] * intervals_s).cumsum())
        table["gain_mps"] = np.diff(speeds_mps, prepend=speeds_mps[0])
    return list(zip(*(table[name].tolist() for name in table), strict=True)), len(imu) > 0
