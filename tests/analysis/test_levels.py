"""Seeded simulations with no true effect. A 95% interval should miss zero 5% of the time."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Mean, Shared, over_models, over_starts, per_model
from predprey_env.analysis.subject import ring
from predprey_env.env.task import Task

pytestmark = pytest.mark.parametrize("models", [5, 10])


@pytest.fixture(params=[400, pytest.param(4000, marks=pytest.mark.slow)])
def runs(request):
    return request.param


def most(runs):
    """A true rate of 5% gives no more than this in 999 of 1000 such simulations."""
    return stats.binom.ppf(0.999, runs, 0.05) / runs


def false_rates(runs, draw):
    """How often zero is rejected: by our test, and by one that takes the models as independent."""
    random = np.random.default_rng(0)
    measures = [draw(random) for _ in range(runs)]
    means = [over_models(each) for each in measures]
    for mean in means[:50]:
        assert (mean.p() < 0.05) == (not mean.estimate.low <= 0 <= mean.estimate.high)
    naive = [Mean.of(per_model(each)) for each in measures]
    rates = [np.mean([mean.p() < 0.05 for mean in each]) for each in (means, naive)]
    print(*rates)  # For docs/study.md.
    return rates


def scores_of(models, episodes):
    pairs = pd.MultiIndex.from_product([range(models), range(episodes)], names=["model", "episode"])
    return Scores(pairs.to_frame(index=False).assign(team=""), Task())


def test_independent_models(models, runs):
    assert 0.02 < false_rates(runs, lambda random: random.normal(size=models))[0] <= most(runs)


@pytest.mark.parametrize("spread", [0.05, 1])
def test_models_that_share_their_starts(models, runs, spread):
    scores = scores_of(models, 100)

    def draw(random):
        starts, own = 3 * random.normal(size=100), spread * random.normal(size=(models, 1))
        return scores.average(starts + own + random.normal(size=(models, 100)))

    ours, naive = false_rates(runs, draw)
    assert ours < naive
    assert 0.02 < ours <= most(runs)


def test_the_interval_over_starts_alone(models, runs):
    scores, random = scores_of(models, 100), np.random.default_rng(0)
    hits = (random.normal(size=100) + random.normal(size=(models, 100)) for _ in range(runs))
    assert (
        0.02
        < np.mean([over_starts(scores.average(each)).p() < 0.05 for each in hits])
        <= most(runs)
    )


def test_each_model_against_each_other(models, runs):
    scores = scores_of(models, 1)

    def draw(random):
        predators, prey = 3 * random.normal(size=(models, 1, 1)), random.normal(size=(models, 1))
        return scores.between_models(predators + prey + random.normal(size=(models, models, 1)))

    ours, naive = false_rates(runs, draw)
    assert ours < naive
    assert 0.01 < ours <= most(runs)


@pytest.mark.parametrize("design", ["every team", "one team for each prey"])
def test_teams_of_strangers(models, runs, design):
    members = np.array(list(permutations(range(models), 4)))[:: 1 if models == 5 else 11]
    members = members if design == "every team" else ring(range(models))[:, :4]

    def draw(random):
        # What a model adds as prey, and on each seat: a part of its own, and a part in common.
        effects = random.normal(size=(models, 4)) + random.normal(size=(models, 1)) * [0, 1, 1, 1]
        values = effects[members, range(4)].sum(axis=1) + random.normal(size=len(members))
        return Shared.of_matches(values, members, models)

    ours, naive = false_rates(runs, draw)
    assert ours < naive
    assert ours <= most(runs)
