import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ssl_height_fusion import HeightEstimator, Parameters
from ssl_height_fusion.core.geometry import Geometry
from ssl_height_fusion.core.records import Mode, Verdict


def triples(limit):
    return st.tuples(*[st.floats(-limit, limit)] * 3)


@given(triples(0.2), triples(0.2), triples(3.1), triples(0.5), st.integers(0, 3))
def test_any_mounting_gives_the_true_height(attitude, beam, imu, position_m, sensor):
    name = f"range{sensor + 1}" if sensor else "range"
    values = {f"{name}_rotation_rad": beam, f"{name}_position_m": position_m}
    geometry = Geometry(Parameters(imu_rotation_rad=imu, **values))
    body, of_beam, of_imu = (Rotation.from_euler("xyz", each) for each in (attitude, beam, imu))
    up = (body * of_imu).inv().apply([0.0, 0.0, 1.0])
    geometry.add_tilt(0.0, math.acos(np.clip(up[2], -1.0, 1.0)), up[0], up[1])
    range_m = (2.0 + body.apply(position_m)[2]) / (body * of_beam).apply([0.0, 0.0, 1.0])[2]
    sighting = geometry.sight(0.0, range_m, 0.2, 2.0 * range_m, sensor)
    assert sighting.verdict is Verdict.FUSED
    assert sighting.height_m == pytest.approx(2.0, abs=1e-6)
    assert sighting.reach_m == pytest.approx(4.0 + body.apply(position_m)[2], abs=1e-6)


def test_a_slanted_lidar_needs_no_imu():
    geometry = Geometry(Parameters(range_rotation_rad=(0.0, math.radians(30.0), 0.0)))
    assert geometry.sight(0.0, 2.0, 0.0, 4.0).height_m == pytest.approx(math.sqrt(3.0), abs=1e-3)


def test_an_old_tilt_is_forgotten():
    geometry = Geometry(Parameters())
    geometry.add_tilt(0.0, 1.0, 0.0, 0.0)
    assert geometry.sight(0.5, 2.0, 0.0, 4.0).verdict is Verdict.TILTED
    assert geometry.sight(1.5, 2.0, 0.0, 4.0).height_m == 2.0


@pytest.mark.parametrize(
    ("range_m", "below_m", "above_m"),
    [(-math.inf, 0.3, None), (0.1, 0.3, None), (0.0, 0.3, 4.1), (4.0, None, 4.1)],
)
def test_a_reading_past_a_limit_bounds_the_height(range_m, below_m, above_m):
    sighting = Geometry(Parameters(range_position_m=(0, 0, -0.1))).sight(0.0, range_m, 0.2, 4.0)
    assert sighting.verdict is Verdict.NO_ECHO
    assert (sighting.below_m, sighting.above_m) == pytest.approx((below_m, above_m))


def test_one_sensor_that_is_too_close_does_not_hide_another_that_sees():
    estimator = HeightEstimator(Parameters(method="paper", range_min_m=1.0))
    for step in range(20):
        estimator.add_range(step / 20, 0.5, sensor=1)
        estimate = estimator.add_range(step / 20, -math.inf)
    assert estimate.height_m == pytest.approx(0.5)
    assert estimator.status(0.95).mode is Mode.RANGE_ONLY
    assert estimator.range.verdict is Verdict.TOO_CLOSE
