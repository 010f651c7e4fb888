"""From data to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from predprey_env.analysis.statistics import (
    FEWEST_MODELS,
    Array,
    Estimate,
    format_p,
    holm,
    mean_over_models,
    paired_test,
)

ALPHA = 0.05


class Verdict(StrEnum):
    SUPPORTED = "supported"
    MIXED = "mixed"
    INCONCLUSIVE = "inconclusive"
    CONTRADICTED = "contradicted"
    TOO_FEW = "too few models"


@dataclass(frozen=True)
class Hypothesis:
    """That `values`, one per model and NaN where a model has none, lie above `threshold`."""

    section: str  # Of the paper.
    statement: str
    measure: str
    values: Array
    threshold: float = 0.0
    # What tests within each model found: 1 for, -1 against, 0 neither. With these, too few models
    # still get a verdict, which is about those models alone.
    outcomes: Array | None = None
    over_episodes: Estimate | None = None
    # It is said of every model, so no mean over models can settle it.
    of_every_model: bool = False


@dataclass(frozen=True)
class Claim:
    hypothesis: Hypothesis
    verdict: Verdict
    estimate: Estimate
    unit: str  # What the interval resamples: "models", "episodes" or nothing.
    p_holm: float = np.nan
    effect_size: float = np.nan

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
    return hypothesis.values[~np.isnan(hypothesis.values)] - hypothesis.threshold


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


def _verdict_within_models(outcomes: Array | None) -> Verdict:
    if outcomes is None:
        return Verdict.TOO_FEW
    if (outcomes > 0).any():
        return Verdict.SUPPORTED if (outcomes > 0).all() else Verdict.MIXED
    return Verdict.CONTRADICTED if (outcomes < 0).any() else Verdict.INCONCLUSIVE


def _judge_within_models(hypothesis: Hypothesis) -> Claim:
    estimate, unit = mean_over_models(hypothesis.values), "models"
    if not estimate.shown_interval:
        estimate, unit = hypothesis.over_episodes or estimate, "episodes"
    verdict = _verdict_within_models(hypothesis.outcomes)
    return Claim(hypothesis, verdict, estimate, unit if estimate.shown_interval else "")


def judge(hypotheses: Sequence[Hypothesis]) -> list[Claim]:
    """Test one family of hypotheses with the model as the unit, under Holm's correction."""
    claims = [_judge_within_models(hypothesis) for hypothesis in hypotheses]
    tests = {
        index: paired_test(_margins(each))
        for index, each in enumerate(hypotheses)
        if len(_margins(each)) >= FEWEST_MODELS and not each.of_every_model
    }
    for (index, test), p in zip(tests.items(), holm([t.p for t in tests.values()]), strict=True):
        verdict = Verdict.SUPPORTED if test.mean > 0 else Verdict.CONTRADICTED
        claims[index] = Claim(
            hypotheses[index],
            verdict if p < ALPHA else Verdict.INCONCLUSIVE,
            claims[index].estimate,
            "models",
            float(p),
            test.effect_size,
        )
    return claims
