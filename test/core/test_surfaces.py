"""The surface model. Every flight here is simulated."""

from itertools import permutations

import numpy as np
import pytest
from flying import fly

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import RangeSensor, Simulation, Surface
from ssl_height_fusion.analysis.simulator.scenarios import CARPET, script
from ssl_height_fusion.core.adaptive import surfaces
from ssl_height_fusion.core.adaptive.surfaces import FEATURES, TRAITS, Surfaces
from ssl_height_fusion.core.adaptive.ticks import RangeWindow, Tick


def test_online_em_finds_the_noise_and_the_rates():
    rng, learned, window = np.random.default_rng(0), Surfaces.untaught(1), RangeWindow()
    for at in range(4000):
        lost, short = rng.random(2) < (0.2, 0.1)
        residual_m = -rng.exponential(1.0) if short else rng.normal(0.0, 0.08)
        if lost:
            window.add_no_echo(at / 10, False, True, 0.0)
        else:
            window.add_echo(at / 10, 2.0 + residual_m, 2.0 + residual_m, np.inf)
        tick = Tick(0.1, window.take(at / 10), *[None] * 6, 1.0)
        seen = surfaces.view(learned, 2.0, 0.0)
        learned = surfaces.learn(learned, seen, tick, residual_m, 0.0, 1.0)
    assert np.sqrt(seen.variance_m2) == pytest.approx(0.08, rel=0.1)
    assert (seen.short_odds, seen.lost_odds) == pytest.approx((0.1 / 0.9, 0.2 / 0.8), rel=0.25)
    assert seen.long_odds < 0.02


@pytest.fixture(scope="module")
def over_three_surfaces():
    simulation, inferred = script("surfaces", duration_s=300), {}

    def note(time_s, estimator):
        inferred[time_s] = estimator.learning().surface

    return simulation, replay(simulation.flight(), None, note, 0.25), inferred


def test_three_surfaces_are_told_apart(over_three_surfaces):
    simulation, _, inferred = over_three_surfaces
    truth = simulation.truth(list(inferred)).assign(inferred=list(inferred.values()))
    settled = truth.surface == simulation.truth(truth.time_s - 2.0).surface
    judged = truth[settled & (truth.height_m > 0.5)]
    right = max(
        (judged.inferred.map(dict(enumerate(names))) == judged.surface).mean()
        for names in permutations([*judged.surface.unique(), "none"])
    )
    assert right >= 0.9


def test_the_surface_model_cuts_the_error_by_a_quarter(over_three_surfaces):
    simulation = over_three_surfaces[0]
    many, one = (fly(simulation, surface_model=each)[0] for each in (True, False))
    flying = many.true_height_m > 0.5
    assert many.error_m[flying].mean() <= 0.75 * one.error_m[flying].mean()


@pytest.mark.parametrize("surface", [Surface(), Surface(long_echoes=0.1, dropouts=0.05), CARPET])
def test_over_one_surface_no_others_are_invented(seed, surface):
    simulation = Simulation(RangeSensor(noise_per_m=0.02), seed=seed).surface(surface).take_off()
    for _ in range(5):
        simulation.climb_to(3.3).hover(5, 0.1).climb_to(0.8).hover(8, 0.1)
    _, estimator = fly(simulation)
    assert len(estimator.learned()["model_surfaces"]) == TRAITS * FEATURES


def test_the_usable_ceiling_is_learned_and_kept(seed):
    simulation = Simulation(seed=seed).surface(CARPET).take_off()
    for _ in range(4):
        simulation.climb_to(3.3).hover(3).climb_to(1.0).hover(3)
    _, estimator = fly(simulation)
    assert estimator.learning().ceiling_m == pytest.approx(2.5, abs=0.35)
    _, next_flight = fly(Simulation(start_m=1.0).hover(0.2), **estimator.learned())
    assert next_flight.learning().ceiling_m == pytest.approx(2.5, abs=0.35)
