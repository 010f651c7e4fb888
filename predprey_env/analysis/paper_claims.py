"""The claims that the paper makes, as hypotheses about our episodes."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from predprey_env.analysis.claims import Hypothesis, outcomes_within_models
from predprey_env.analysis.paper import TRAINED, clone_teams, learned_teams, scripted_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import ks_tests, ratio

# The paper's level for its KS tests.
KS_ALPHA = 0.01
# Above this, the power of ten nearest to a ratio is no longer 1.
_ORDER_OF_MAGNITUDE = 10**0.5


def _outscores(
    scores: Scores, better: list[str], worse: list[str], section: str, statement: str, measure: str
) -> Hypothesis:
    """That each team of `better` outscores each of `worse`, measured by the narrowest gap."""
    gaps = np.stack([scores.hits(a) - scores.hits(b) for a, b in product(better, worse)], axis=1)
    return Hypothesis(
        section, statement, f"hits per episode, {measure}", scores.average(gaps).min(axis=1),
        outcomes=outcomes_within_models(gaps),
    )  # fmt: skip


def _distributions_differ(scores: Scores) -> Hypothesis:
    teams = learned_teams(scores.task)
    tests = [ks_tests(dict(zip(teams, model, strict=True))) for model in scores.stack(teams)]
    differ = np.array([each["p_holm"] < KS_ALPHA for each in tests])
    # Chance alone puts samples some way apart, so an interval around the distance would mislead.
    return Hypothesis(
        "3.1", "The learned teams' distributions of hits all differ from one another.",
        f"smallest KS distance ({differ.sum()} of {differ.size} pairs differ at p < {KS_ALPHA}; a "
        "test cannot show that a pair is alike)",
        np.array([each["distance"].min() for each in tests]),
        outcomes=differ.all(axis=1).astype(int), of_every_model=True,
    )  # fmt: skip


def paper_hypotheses(scores: Scores) -> Iterator[Hypothesis]:
    """Each claim that this task has the teams for."""
    clones, scripted = list(clone_teams(scores.task)), list(scripted_teams(scores.task))
    interceptors, *mixed, chasers = scripted
    if clones:
        yield _outscores(
            scores, [TRAINED], clones, "3.1", "The trained team outscores every team of clones.",
            "trained team minus the best clones",
        )  # fmt: skip
        yield _distributions_differ(scores)
    hits = scores.stack([interceptors, chasers])
    yield Hypothesis(
        "3.2", "Chasers do an order of magnitude worse than Interceptors, read as a ratio above "
        f"{_ORDER_OF_MAGNITUDE:.2f}.",
        "Interceptors' hits over Chasers' (from that ratio on, the nearest power of ten is 10)",
        ratio(scores.mean(interceptors), scores.mean(chasers)), threshold=_ORDER_OF_MAGNITUDE,
        outcomes=outcomes_within_models(hits[:, :1] - _ORDER_OF_MAGNITUDE * hits[:, 1:]),
    )  # fmt: skip
    if mixed:
        yield _outscores(
            scores, [interceptors], mixed, "3.2",
            "Mixing Chasers into a team of Interceptors lowers its score.",
            "all Interceptors minus the best mixed team",
        )  # fmt: skip
        yield _outscores(
            scores, mixed[-1:], [chasers], "3.2", "One Interceptor improves a team of Chasers.",
            "with one Interceptor minus all Chasers",
        )  # fmt: skip
    yield _outscores(
        scores, learned_teams(scores.task), scripted, "4.2",
        "No mix of Chasers and Interceptors reaches the learned teams.",
        "worst learned team minus the best scripted one",
    )  # fmt: skip
