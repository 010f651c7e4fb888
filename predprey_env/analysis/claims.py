"""From data to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from predprey_env.analysis.statistics import (
    Array,
    Estimate,
    Measure,
    format_p,
    holm,
    over_models,
    over_starts,
    paired_test,
    present,
)

ALPHA = 0.05


class Verdict(StrEnum):
    SUPPORTED = "supported"
    INCONCLUSIVE = "inconclusive"
    CONTRADICTED = "contradicted"
    TOO_FEW = "too few models"
    MIXED_RECIPES = "mixed recipes"


@dataclass(frozen=True)
class Hypothesis:
    """That `values`, one per model and NaN where a model has none, lie above `threshold`."""

    section: str  # Of the paper.
    statement: str
    measure: str
    values: Measure
    threshold: float = 0.0
    # What tests within each model found: 1 for, -1 against, 0 neither. With these, models that
    # cannot speak for their recipe still get a count, which is about them alone.
    outcomes: Array | None = None
    # It is said of every model, so no mean over models can settle it.
    of_every_model: bool = False


@dataclass(frozen=True)
class Claim:
    hypothesis: Hypothesis
    # A Verdict, or a count such as "holds in both models".
    verdict: str
    estimate: Estimate
    p_holm: float = np.nan
    effect_size: float = np.nan

    @property
    def unit(self) -> str:
        """What the interval is over."""
        if not self.estimate.shown_interval:
            return ""
        return "models" if np.isfinite(self.p_holm) else "episodes"

    @property
    def models(self) -> int:
        return len(_evidence(self.hypothesis))

    @property
    def holds_in(self) -> int:
        return int((_evidence(self.hypothesis) > 0).sum())

    @property
    def basis(self) -> str:
        """What the verdict rests on."""
        parts = [f"holds in {self.holds_in} of {self.models} model{'s' * (self.models != 1)}"]
        if np.isfinite(self.p_holm):
            parts.append(f"p {'= ' * (self.p_holm >= 0.001)}{format_p(self.p_holm)}")
        if np.isfinite(self.effect_size):
            parts.append(f"d = {self.effect_size:z.1f}".replace("-", "−"))
        return ", ".join(parts)


def _margins(hypothesis: Hypothesis) -> Array:
    return present(hypothesis.values) - hypothesis.threshold


def _evidence(hypothesis: Hypothesis) -> Array:
    """For each model that has a say, a number that is positive if the hypothesis holds in it."""
    return _margins(hypothesis) if hypothesis.outcomes is None else hypothesis.outcomes


def outcomes_within_models(differences: Array) -> Array:
    """For (model, comparison, episode) differences on shared starts, each model's outcome.

    It is 1 if every comparison is significantly positive, and -1 if any is significantly negative.
    """
    tests = [[paired_test(each) for each in model] for model in differences]
    significant = holm([[test.p for test in model] for model in tests]) < ALPHA
    return (np.sign(differences.mean(axis=2)) * significant).min(axis=1)


def _count(outcomes: Array) -> str:
    """Two models share a sign half of the time by chance, so this is no verdict on training."""
    if not outcomes.any():
        return Verdict.INCONCLUSIVE
    words = {1: "holds", -1: "reversed", 0: "undecided"}
    if np.ptp(outcomes):
        counts = {word: (outcomes == sign).sum() for sign, word in words.items()}
        return ", ".join(f"{word} in {count}" for word, count in counts.items() if count)
    models = {1: "this model", 2: "both models"}.get(len(outcomes), f"all {len(outcomes)} models")
    return f"{words[outcomes[0]]} in {models}"


def judge(hypotheses: Sequence[Hypothesis], one_recipe: bool = True) -> list[Claim]:
    """Test one family of hypotheses with the model as the unit, under Holm's correction.

    Models are a sample of something only if they are seeds of `one_recipe`.
    """
    means = [over_models(each.values) for each in hypotheses]
    p = {
        index: mean.p(each.threshold)
        for index, (each, mean) in enumerate(zip(hypotheses, means, strict=True))
        if one_recipe and np.isfinite(mean.variance) and not each.of_every_model
    }
    p = dict(zip(p, holm(list(p.values())).tolist(), strict=True))
    claims = []
    for index, (each, mean) in enumerate(zip(hypotheses, means, strict=True)):
        if index in p:
            verdict = Verdict.SUPPORTED if mean.value > each.threshold else Verdict.CONTRADICTED
            verdict = verdict if p[index] < ALPHA else Verdict.INCONCLUSIVE
            size = mean.effect_size(len(_margins(each)), each.threshold)
            claims.append(Claim(each, verdict, mean.estimate, p[index], size))
        elif each.outcomes is not None:
            claims.append(Claim(each, _count(each.outcomes), over_starts(each.values).estimate))
        else:
            verdict = Verdict.TOO_FEW if one_recipe else Verdict.MIXED_RECIPES
            claims.append(Claim(each, verdict, Estimate(mean.value)))
    return claims
