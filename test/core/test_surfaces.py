"""The surface model. Every flight here is simulated."""

from itertools import permutations, product

import numpy as np
import pytest
from flying import fly
from scipy.special import logsumexp

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import RangeSensor, Simulation, Surface
from ssl_height_fusion.analysis.simulator.scenarios import CARPET, script
from ssl_height_fusion.core.adaptive.surface_belief import SurfaceBelief
from ssl_height_fusion.core.adaptive.surface_chain import CHANGES_PER_S, infer
from ssl_height_fusion.core.adaptive.surface_fit import SEGMENT, Trainer
from ssl_height_fusion.core.adaptive.surfaces import (
    PRIOR_WEIGHTS,
    Readings,
    Surfaces,
    densities,
    features,
)


def readings(rng, segments, noisy_ends):
    """From two surfaces in turn. Each segment's last reading has `noisy_ends`."""
    count = segments * SEGMENT
    noise_m = np.repeat(np.resize([0.02] * 10 + [0.15] * 10, segments), SEGMENT)
    ends = np.where(np.arange(count) % SEGMENT == SEGMENT - 1, noisy_ends, 1.0)
    residual_m = rng.normal(0.0, np.sqrt(ends * noise_m**2 + 1e-4))
    residual_m += (rng.random(count) < 0.05) * rng.exponential(1.0, count)
    viewpoint = rng.uniform(1.0, 3.0, count), rng.uniform(0.0, 0.3, count)
    return Readings(*viewpoint, residual_m, np.full(count, 1e-4), ends, rng.random(count) // 0.95)


def some_surfaces(rng):
    weights = PRIOR_WEIGHTS + rng.normal(0.0, 1.0, (3, *PRIOR_WEIGHTS.shape))
    return Surfaces(weights, np.array([0.5, 0.3, 0.2]))


def finished(job):
    try:
        while True:
            next(job)
    except StopIteration as stop:
        return stop.value


def by_segment(surfaces, data, but_last=False):
    likelihood = surfaces.log_likelihoods(data).reshape(len(surfaces.shares), -1, SEGMENT)
    return likelihood[..., : -1 if but_last else None].sum(axis=2)


def exact_log_evidence(likelihood, shares, gaps_s):
    """The sum over every sequence of surfaces."""
    stays, terms = np.exp(-CHANGES_PER_S * gaps_s), []
    for below in map(np.array, product(range(len(shares)), repeat=len(gaps_s))):
        chances = stays * (below == np.roll(below, 1)) + (1 - stays) * shares[below]
        terms.append(np.log(chances).sum() + likelihood[below, range(len(below))].sum())
    return logsumexp(terms)


@pytest.mark.parametrize("noisy_ends", [1.0, 2.0], ids=["dependent", "predictive"])
def test_neither_bound_exceeds_the_exact_evidence(noisy_ends):
    rng = np.random.default_rng(0)
    surfaces, data = some_surfaces(rng), readings(rng, 5, noisy_ends)
    gaps_s, shares = np.array([np.inf, 0.4, 10.0, 0.4, 2.0]), surfaces.shares
    likelihood, earlier = by_segment(surfaces, data), by_segment(surfaces, data, but_last=True)
    # The predictive model explains each last reading, given those before it.
    given = (noisy_ends - 1.0) * exact_log_evidence(earlier, shares, gaps_s)
    evidence = exact_log_evidence(likelihood, shares, gaps_s) - given
    for guide in (earlier, *(by_segment(some_surfaces(rng), data) for _ in range(30))):
        assert infer(guide, shares, gaps_s).lower_bound(likelihood) - given < evidence
    best = infer(likelihood, shares, gaps_s)
    assert best.lower_bound(likelihood) - given == pytest.approx(evidence)


@pytest.mark.parametrize("noisy_ends", [1.0, 2.0], ids=["dependent", "predictive"])
def test_each_bound_rises_in_training(noisy_ends):
    data, times_s = readings(np.random.default_rng(2), 60, noisy_ends), 0.4 * np.arange(60)
    trainer, start = Trainer(data, times_s), Surfaces.from_values()

    def bound(surfaces, but_last=False):
        likelihood = by_segment(surfaces, data, but_last)
        gaps_s = np.diff(times_s, prepend=-np.inf)
        return infer(likelihood, surfaces.shares, gaps_s).lower_bound(likelihood)

    fits = [trainer.assess(start, start.weights)]
    fits.append(finished(trainer.improve(fits[-1], 10)))
    fits.append(finished(trainer.split(fits[-1])))
    bounds = [bound(f.surfaces) - (noisy_ends - 1.0) * bound(f.surfaces, True) for f in fits]
    assert bounds[0] < bounds[1] < bounds[2]
    assert len(fits[2].belief) == 2


def test_the_onboard_likelihood_is_the_models():
    surfaces = Surfaces(some_surfaces(np.random.default_rng(3)).weights[:1], np.ones(1))
    for residual_m in (-0.4, -0.1, 0.0, 0.12, 0.9):
        reading = 0.3, 0.2, residual_m, 1e-3, 2.0, 0.0
        belief = SurfaceBelief(surfaces)
        chance = belief.weigh(0.0, reading)
        arrays = Readings(*np.array(reading)[:, None])
        true, *false = densities(surfaces.behaviour(features(*arrays[:2])), arrays)
        assert chance == pytest.approx((true / (true + sum(false))).item(), abs=1e-9)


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
    assert len(estimator.learned()["model_surfaces"]) == PRIOR_WEIGHTS.size


def test_the_usable_ceiling_is_learned_and_kept(seed):
    simulation = Simulation(seed=seed).surface(CARPET).take_off()
    for _ in range(4):
        simulation.climb_to(3.3).hover(3).climb_to(1.0).hover(3)
    _, estimator = fly(simulation)
    assert estimator.learning().ceiling_m == pytest.approx(2.5, abs=0.35)
    _, next_flight = fly(Simulation(start_m=1.0).hover(0.2), **estimator.learned())
    assert next_flight.learning().ceiling_m == pytest.approx(2.5, abs=0.35)
