import numpy as np
import pytest

from predprey_env.analysis.claims import Hypothesis, judge
from predprey_env.analysis.paper import paper_teams, team_label
from predprey_env.analysis.paper_claims import paper_hypotheses
from predprey_env.analysis.scores import Scores
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from tests.analysis.episodes import AS_THE_PAPER_SAYS, episodes_with_means

REVERSED = (0.5, 1, 1, 1, 3, 6, 9, 12)


def hypothesis(values, threshold=0.0):
    return Hypothesis("", "It is so.", "things", np.array(values, float), threshold)


def paper_claims(*models):
    return judge(list(paper_hypotheses(Scores(episodes_with_means(*models), Task()))))


@pytest.mark.parametrize(
    ("values", "threshold", "verdict"),
    [
        ([9, 10, 11, 10, 10], 0, "supported"),
        ([9, 10, 11, 10, 10], 20, "contradicted"),
        ([9, 10, 11, 10, 10], 10, "inconclusive"),
        ([9, 10, 11, 10], 0, "too few models"),
        ([9, 10, 11, 10, np.nan], 0, "too few models"),
    ],
)
def test_the_model_is_the_unit(values, threshold, verdict):
    [claim] = judge([hypothesis(values, threshold)])
    assert claim.verdict == verdict


def test_a_family_is_corrected_together():
    weak = hypothesis([1, 2, 3, 4, 5])  # Alone, p = 0.013.
    assert judge([weak])[0].basis == "holds in 5 of 5 models, p = 0.013, d = 1.9"
    assert {claim.verdict for claim in judge([weak] * 4)} == {"inconclusive"}


def test_models_of_different_recipes_get_no_verdict_and_no_interval():
    [claim] = judge([hypothesis([9, 10, 11, 10, 10])], one_recipe=False)
    assert (claim.verdict, str(claim.estimate)) == ("mixed recipes", "10.0")


def test_two_models_get_a_count_and_no_verdict():
    claims = paper_claims(AS_THE_PAPER_SAYS, AS_THE_PAPER_SAYS)
    assert {claim.verdict for claim in claims} == {"holds in both models"}
    for claim, truth in zip(claims[:1] + claims[2:], [30, 10, 1, 0.7, 47], strict=True):
        assert claim.estimate.value == pytest.approx(truth, rel=0.2)
        assert claim.estimate.low < claim.estimate.value < claim.estimate.high


def test_the_opposite_data_give_the_opposite_verdicts():
    verdicts = [claim.verdict for claim in paper_claims(REVERSED)]
    # A KS test can fail to find a difference, but cannot show that there is none.
    assert verdicts == ["reversed in this model", "inconclusive", *["reversed in this model"] * 4]


def test_a_test_that_finds_nothing_is_not_counted_against_the_claim():
    verdicts = [claim.verdict for claim in paper_claims(AS_THE_PAPER_SAYS, REVERSED)]
    assert verdicts[:2] == ["holds in 1, reversed in 1", "holds in 1, undecided in 1"]


def test_the_smallest_distance_between_distributions_has_no_interval_to_fall_outside():
    claim = paper_claims((100, 50, 50, 50, 3, 2, 1, 0.3))[1]
    assert (claim.estimate.value < 0.1, claim.estimate.shown_interval) == (True, "")


def test_one_better_team_of_clones_sinks_the_claim():
    assert paper_claims((100, 50, 60, 110, 3, 2, 1, 0.3))[0].verdict == "reversed in this model"


def test_twice_as_good_is_no_order_of_magnitude():
    claim = paper_claims(*[(100, 50, 60, 70, 4, 3, 3, 2)] * 5)[2]
    assert claim.verdict == "contradicted"
    assert "a ratio above 3.16" in claim.hypothesis.statement


@pytest.mark.parametrize(
    ("means", "verdict", "counted"),
    [
        (AS_THE_PAPER_SAYS, "supported", "holds in all 5 models"),
        (REVERSED, "contradicted", "inconclusive"),
    ],
)
def test_enough_models_become_the_unit(means, verdict, counted):
    claims = paper_claims(*[means] * 5)
    assert claims.pop(1).verdict == counted
    assert {(claim.verdict, claim.unit) for claim in claims} == {(verdict, "models")}


def test_a_missing_episode_is_refused():
    episodes = episodes_with_means(AS_THE_PAPER_SAYS, AS_THE_PAPER_SAYS).iloc[1:]
    with pytest.raises(InputError, match="lacks some episodes of the team 'trained'"):
        Scores(episodes, Task()).hits("trained")


def test_the_papers_teams():
    teams = paper_teams(Task())
    assert list(map(team_label, teams)) == [
        "Trained team", "Clones of 0", "Clones of 1", "Clones of 2", "3 Interceptors",
        "2 Interceptors, 1 Chaser", "1 Interceptor, 2 Chasers", "3 Chasers",
    ]  # fmt: skip
    assert teams["clones_of_1"] == ["predator_1"] * 3
    assert teams["1_interceptor_2_chasers"] == ["interceptor", "chaser", "chaser"]
    assert list(paper_teams(Task(num_predators=1))) == ["trained", "1_interceptor", "1_chaser"]
