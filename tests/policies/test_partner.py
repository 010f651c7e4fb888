from predprey_env.experiments.config import load_experiment
from predprey_env.experiments.schedule import read_schedule
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import load_model
from predprey_env.policies.names import ModelAgent, without_quirks
from tests.benchmarks.partner import UNMET, play, ratio


def test_the_partner_met_its_presets_pool_and_none_of_the_models_that_test_it():
    pool = map(without_quirks, read_schedule(load_experiment("partner")).fixed.values())
    in_pool = {fingerprint(each.model) for each in pool if isinstance(each, ModelAgent)}
    assert len(in_pool) == 10
    assert in_pool <= set(load_model("partner").provenance["met"])
    assert set(load_model("partner").provenance["met"]).isdisjoint(map(fingerprint, UNMET))


def test_on_every_seat_its_teams_score_a_quarter_more_than_with_strongs_predator():
    # Each model's predators meet one prey of either algorithm.
    pairs = [(name, UNMET[(i + step) % 10]) for i, name in enumerate(UNMET) for step in (1, 6)]
    matches = play(pairs, episodes=32)
    assert min(ratio(rows) for _, rows in matches.groupby("seat")) > 1.25
