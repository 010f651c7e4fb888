"""The claims that the paper makes, as hypotheses about our episodes."""

from itertools import product

import numpy as np

from predprey_env.analysis.claims import Hypothesis, outcomes_within_models
from predprey_env.analysis.paper import TRAINED, clone_teams, learned_teams, scripted_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import (
    Estimate,
    ks_tests,
    ratio,
    resampled_ks_distances,
    resampled_means,
)

# The paper's level for its KS tests.
KS_ALPHA = 0.01
# Above this, the power of ten nearest to a ratio is no longer 1.
_ORDER_OF_MAGNITUDE = 10**0.5


def _outscores(
    scores: Scores, better: list[str], worse: list[str], section: str, statement: str, measure: str
) -> Hypothesis:
    """That each team of `better` outscores each of `worse`, measured by the narrowest gap."""
    gaps = np.stack([scores.hits(a) - scores.hits(b) for a, b in product(better, worse)], axis=1)
    values = gaps.mean(axis=2).min(axis=1)
    resamples = resampled_means(gaps).min(axis=2).mean(axis=1)
    return Hypothesis(
        section,
        statement,
        f"hits per episode, {measure}",
        values,
        outcomes=outcomes_within_models(gaps),
        over_episodes=Estimate.from_resamples(values.mean(), resamples),
    )


def _distributions_differ(scores: Scores) -> Hypothesis:
    teams = learned_teams(scores.task)
    hits = scores.stack(teams)
    tests = [ks_tests(dict(zip(teams, model, strict=True))) for model in hits]
    differ = np.array([each["p_holm"] < KS_ALPHA for each in tests])
    values = np.array([each["distance"].min() for each in tests])
    resamples = np.mean([resampled_ks_distances(model).min(axis=1) for model in hits], axis=0)
    return Hypothesis(
        "3.1",
        "The learned teams' distributions of hits all differ from one another.",
        f"smallest KS distance ({differ.sum()} of {differ.size} pairs differ at p < {KS_ALPHA})",
        values,
        outcomes=differ.all(axis=1).astype(int),
        over_episodes=Estimate.from_resamples(values.mean(), resamples),
        of_every_model=True,
    )


def _order_of_magnitude(scores: Scores, interceptors: str, chasers: str) -> Hypothesis:
    hits = scores.stack([interceptors, chasers])
    values = ratio(*hits.mean(axis=2).T)
    resamples = ratio(*resampled_means(hits).T).mean(axis=0)
    return Hypothesis(
        "3.2",
        "Chasers do an order of magnitude worse than Interceptors.",
        "Interceptors' hits over Chasers' (above √10, the nearest power of ten is 10)",
        values,
        threshold=_ORDER_OF_MAGNITUDE,
        outcomes=outcomes_within_models(hits[:, :1] - _ORDER_OF_MAGNITUDE * hits[:, 1:]),
        over_episodes=Estimate.from_resamples(values.mean(), resamples),
    )


def paper_hypotheses(scores: Scores) -> list[Hypothesis]:
    """Each claim that this task has the teams for."""
    clones, scripted = list(clone_teams(scores.task)), list(scripted_teams(scores.task))
    interceptors, *mixed, chasers = scripted
    hypotheses = []
    if clones:
        hypotheses += [
            _outscores(
                scores, [TRAINED], clones, "3.1",
                "The trained team outscores every team of clones.",
                "trained team minus the best clones",
            ),
            _distributions_differ(scores),
        ]  # fmt: skip
    hypotheses.append(_order_of_magnitude(scores, interceptors, chasers))
    if mixed:
        hypotheses += [
            _outscores(
                scores, [interceptors], mixed, "3.2",
                "Mixing Chasers into a team of Interceptors lowers its score.",
                "all Interceptors minus the best mixed team",
            ),
            _outscores(
                scores, mixed[-1:], [chasers], "3.2",
                "One Interceptor improves a team of Chasers.",
                "with one Interceptor minus all Chasers",
            ),
        ]  # fmt: skip
    learned_lead = _outscores(
        scores, learned_teams(scores.task), scripted, "4.2",
        "No mix of Chasers and Interceptors reaches the learned teams.",
        "worst learned team minus the best scripted one",
    )  # fmt: skip
    return [*hypotheses, learned_lead]
