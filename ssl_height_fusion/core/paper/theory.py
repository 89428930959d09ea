"""When fusing a self-taught cue pays, after de Croon (arXiv 1709.08126).

The target has variance T; the primary and secondary cues add noise of variance G and F.
"""

import math


def learned_gain(target_variance: float, secondary_variance: float) -> float:
    """The slope that regression from the secondary to the primary cue converges to (Eq. 9)."""
    return target_variance / (target_variance + secondary_variance)


def conditional_variance(
    learned_variance: float, covariance: float, observed_primary_variance: float
) -> float:
    """The learned cue's variance given the primary cue (Eq. 10), from the moments of the two."""
    if observed_primary_variance <= 0.0:
        return learned_variance
    return max(learned_variance - covariance**2 / observed_primary_variance, 0.0)


def learned_weight(primary_variance: float, learned_conditional_variance: float) -> float:
    """The learned cue's share of the fused estimate (Eq. 2)."""
    return primary_variance / (primary_variance + learned_conditional_variance)


def fused_error(
    target_variance: float, primary_variance: float, secondary_variance: float
) -> float:
    """The expected squared error of the fusion, built from its parts: Eq. 24 is misprinted."""
    gain = learned_gain(target_variance, secondary_variance)
    shared = gain * target_variance
    conditional = conditional_variance(shared, shared, target_variance + primary_variance)
    weight = learned_weight(primary_variance, conditional)
    return (
        (weight * (gain - 1.0)) ** 2 * target_variance
        + (weight * gain) ** 2 * secondary_variance
        + (1.0 - weight) ** 2 * primary_variance
    )


def secondary_threshold(target_variance: float, primary_variance: float) -> float:
    """The F below which fusion pays (Eq. 26); infinite under a strong prior (Eq. 25)."""
    if target_variance <= primary_variance:
        return math.inf
    ratio = primary_variance / target_variance
    root = math.sqrt(17.0 * ratio**2 + 18.0 * ratio + 1.0)
    return target_variance * (2.0 * ratio**2 + 3.0 * ratio + 1.0 + root) / (2.0 - 2.0 * ratio**2)


def fusion_pays(target_variance: float, primary_variance: float, secondary_variance: float) -> bool:
    """Whether the fusion's expected error is below the primary cue's (Eq. 25 and 26)."""
    if target_variance <= primary_variance:
        return True
    return secondary_variance < secondary_threshold(target_variance, primary_variance)


def implied_secondary(target_variance: float, learned_variance: float) -> float:
    """The F at which the learned cue has this total variance (Eq. 16, inverted).

    A robot can observe that. The paper tests the cue's noise instead, which is not monotone in F.
    """
    if learned_variance <= 0.0:
        return math.inf
    return max(target_variance**2 / learned_variance - target_variance, 0.0)
