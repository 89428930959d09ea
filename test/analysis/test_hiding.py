import math

import numpy as np
import pytest

from ssl_height_fusion.analysis import hiding

TIMES_S = np.arange(1200) / 20
RANGES_M = np.where(np.arange(1200) % 2, np.nan, 2.0 + np.sin(TIMES_S))
RANGES_M.flags.writeable = False


def test_windows_recur_from_their_start():
    times_s = np.arange(40.0)
    assert times_s[hiding.Windows(17, 2, 10).contain(times_s)].tolist() == [17, 18, 27, 28, 37, 38]
    assert times_s[hiding.Windows(17, 2, math.inf).contain(times_s)].tolist() == [17, 18]


def test_each_fault_touches_only_readings_in_its_stretch():
    ranges_m = np.array([1.0, np.nan, 2.0, np.nan, 3.0, 4.0])
    during = np.array([False, False, True, True, True, False])
    for spoiled_m, expected_m in [
        (hiding.with_outages(ranges_m, during), [1, np.nan, np.nan, np.nan, np.nan, 4]),
        (hiding.with_zeros(ranges_m, during), [1, np.nan, 0, np.nan, 0, 4]),
        (hiding.with_freezes(ranges_m, during), [1, np.nan, 1, np.nan, 1, 4]),
        (hiding.with_freezes(ranges_m, ~during), [1, np.nan, 2, np.nan, 3, 3]),
        (hiding.with_ceiling(ranges_m, 2.5), [1, np.nan, 2, np.nan, np.inf, np.inf]),
    ]:
        np.testing.assert_array_equal(spoiled_m, expected_m)


def test_the_mix_of_faults_has_its_stated_shares():
    spoiled_m = hiding.with_faults(TIMES_S, RANGES_M, 20.0, 3.0, np.random.default_rng(0))
    np.testing.assert_array_equal(np.isnan(spoiled_m), np.isnan(RANGES_M))
    np.testing.assert_array_equal(spoiled_m[:400], RANGES_M[:400])
    assert set(spoiled_m[480:540:2]) == {RANGES_M[478]}
    assert (spoiled_m == 0).sum() == 20
    assert (spoiled_m != RANGES_M)[400::2].mean() == pytest.approx(0.2 + 0.8 * 0.1, abs=0.03)
    assert 5.0 < np.nanmax(spoiled_m) < 6.0


def test_the_reference_drops_lone_echoes_and_refuses_dense_ones():
    heights_m = 2.0 + np.sin(TIMES_S)
    false = (np.arange(1200) % 50 == 25) | ((np.arange(1200) % 2 == 0) & (TIMES_S > 50))
    clean_m = hiding.despiked(TIMES_S, np.where(false, 9.0, heights_m))
    np.testing.assert_allclose(clean_m[4:900], heights_m[4:900], atol=0.06)
    assert np.isnan(clean_m[1000:]).all()


def test_the_reference_is_not_stretched_over_its_own_outages():
    known_s = np.array([1.0, 1.1, 1.2, 1.3, 5.0, 5.1])
    heights_m = hiding.sampled(known_s, known_s, np.array([0.5, 1.05, 3.0, 5.0, 6.0]))
    np.testing.assert_allclose(heights_m, [np.nan, 1.05, np.nan, 5.0, np.nan])
