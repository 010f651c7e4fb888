"""Statistics between conditions, each of which has one score for each of its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from predprey_env.analysis.claims import ALPHA
from predprey_env.analysis.statistics import Array, Estimate, Mean, holm

# Two seeds of a training that either works or fails too often agree by chance.
FEWEST_SEEDS = 3
MARGIN = 0.1


def over_seeds(scores: Array) -> Mean:
    mean = Mean.of(scores)
    return mean if len(scores) >= FEWEST_SEEDS else Mean(mean.value)


def interquartile_mean(scores: Array) -> Estimate:
    """The mean without the lowest and highest quarter, with Tukey and McLaughlin's interval."""
    ranked, seeds = np.sort(scores), len(scores)
    middle = ranked[seeds // 4 : seeds - seeds // 4]
    kept = len(middle)
    if kept < FEWEST_SEEDS:
        return Estimate(middle.mean())
    variance = seeds * ranked.clip(middle[0], middle[-1]).var() / (kept * (kept - 1))
    return Mean(middle.mean(), variance, kept - 1).estimate


def probability_above(first: Array, second: Array) -> Estimate:
    """That a seed of the first scores above one of the second, with ties as a half.

    The interval is Newcombe's score interval, which stays open when no seeds overlap.
    """
    share = (np.sign(first[:, None] - second).mean() + 1) / 2
    if min(len(first), len(second)) < FEWEST_SEEDS:
        return Estimate(share)
    true, others = np.append(np.linspace(0, 1, 2001), share), (len(first) + len(second)) / 2 - 1
    variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
    reach = stats.norm.isf(ALPHA / 2) * np.sqrt(variance / (len(first) * len(second)))
    plausible = true[abs(true - share) <= reach]
    return Estimate(share, plausible.min(), plausible.max())


@dataclass(frozen=True)
class Contrast:
    """How the first of two conditions stands to the second."""

    verdict: str
    # In hits, the first's mean minus the second's.
    difference: Estimate
    improvement: Estimate
    p_different: float
    p_equivalent: float


def _p_equivalent(first: Mean, second: Mean, margin: float) -> float:
    """Two one-sided tests, each against one mean's exceeding the other by the margin."""
    excesses = first.plus(second, -1 - margin), second.plus(first, -1 - margin)
    return max(each.p() / 2 if each.value < 0 else 1.0 for each in excesses)


def contrast(pairs: Sequence[tuple[Array, Array, bool]], margin: float = MARGIN) -> list[Contrast]:
    """Judge one family of (first's hits, second's hits, whether more is better), by Welch's test.

    Holm's correction runs over the family, once for differences and once for equivalences.
    """
    means = [(over_seeds(first), over_seeds(second)) for first, second, _ in pairs]
    differences = [first.plus(second, -1) for first, second in means]
    tested = np.isfinite([each.variance for each in differences])
    p = np.full((len(pairs), 2), np.nan)
    p[tested, 0] = holm(np.array([each.p() for each in differences])[tested])
    p[tested, 1] = holm(np.array([_p_equivalent(*both, margin) for both in means])[tested])
    contrasts = []
    for (first, second, more_is_better), difference, (different, equivalent) in zip(
        pairs, differences, p, strict=True
    ):
        verdict = "too few seeds" if np.isnan(different) else "undecided"
        if equivalent < ALPHA:
            verdict = "equivalent"
        elif different < ALPHA:
            verdict = "better" if (difference.value > 0) == more_is_better else "worse"
        chance = probability_above(*((first, second) if more_is_better else (second, first)))
        contrasts.append(Contrast(verdict, difference.estimate, chance, different, equivalent))
    return contrasts
