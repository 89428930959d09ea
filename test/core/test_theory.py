import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ssl_height_fusion.core.paper import theory

variances = st.floats(1e-3, 1e3)


def learned_cue_pays(target, primary, learned):
    return theory.fusion_pays(target, primary, theory.implied_secondary(target, learned))


@pytest.mark.parametrize(
    ("case", "error"),
    [((6.25, 1, 1), 0.49), ((6.25, 1, 16), 1.15), ((0.25, 1, 1), 0.18), ((0.25, 1, 100), 0.25)],
)
def test_fused_error_matches_table_1(case, error):
    assert round(theory.fused_error(*case), 2) == error


def test_threshold_is_where_fusion_breaks_even():
    threshold = theory.secondary_threshold(6.25, 1.0)
    assert round(threshold, 2) == 11.57
    assert theory.fused_error(6.25, 1.0, threshold) == pytest.approx(1.0)


@given(variances, variances, variances)
def test_both_conditions_agree_with_the_errors(target, primary, secondary):
    error = theory.fused_error(target, primary, secondary)
    assume(abs(error / primary - 1) > 1e-6)
    learned = target * theory.learned_gain(target, secondary)
    assert theory.fusion_pays(target, primary, secondary) == (error < primary)
    assert learned_cue_pays(target, primary, learned) == (error < primary)


def test_conditions_hold_at_the_extremes():
    assert theory.fusion_pays(0.0, 1.0, math.inf)
    assert not theory.fusion_pays(2.0, 1.0, math.inf)
    assert not learned_cue_pays(2.0, 1.0, 0.0)
    assert not theory.fusion_pays(math.nan, 1.0, 1.0)
