import pytest

from ssl_height_fusion.analysis.paper import experiments
from ssl_height_fusion.analysis.simulator.scenarios import simulate
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.read import read_flight


def test_simulation_of_the_minimal_model_agrees_with_the_formulas():
    for primary, primary_formula, fused, fused_formula in experiments.table_1().values():
        assert (primary, fused) == pytest.approx((primary_formula, fused_formula), abs=0.01)


@pytest.mark.parametrize(
    ("primary", "errors_m", "wins"),
    [("sonar", (0.22, 0.19, 0.155), (0.99, 1.0)), ("barometer", (0.15, 0.19, 0.134), (0.86, 0.94))],
)
def test_table_2_by_the_papers_protocol(flights, primary, errors_m, wins):
    samples = experiments.samples_of(read_flight(flights / "raw" / "ardrone_paper.mat"))
    *ours_m, our_wins = experiments.case_study(samples, primary, splits=400).summary()
    assert ours_m == pytest.approx(errors_m, abs=0.01)
    assert wins[0] <= our_wins <= wins[1]


def test_another_flight_is_not_compared_with_the_paper():
    with pytest.raises(HeightFusionError, match="not the paper's flight"):
        experiments.samples_of(simulate("hover"))
