"""What a comparison plans, and what it refuses before it trains."""

import re
import shutil
from types import SimpleNamespace

import pytest

from predprey_env.base.errors import InputError
from predprey_env.experiments.compare import check, compare
from predprey_env.policies.model import shipped_models


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "c.toml").write_text(text)
        return "c.toml"

    return write


def test_every_condition_runs_at_every_value_over_its_own_preset(config):
    text = """
        extends = "smoke"
        seeds = 2
        training = { gamma = 0.5, tau = 0.5 }
        sweep.task.team_reward = [1, 0]
        [conditions.Plain-1]
        [conditions.own]
        Extends = "strong"
        seeds = [7]
        training.tau = 0.25
        [conditions.old]
        models = ["model_1", "model_2"]
    """
    cells = check(config(text))[0].cells
    assert [(c.condition, c.task.team_reward, c.seeds, c.folder) for c in cells] == [
        ("Plain-1", 1, (0, 1), "models/Plain-1+team_reward=1/"),
        ("own", 1, (7,), "models/own+team_reward=1/"),
        ("old", 1, (0, 1), ""),
        ("Plain-1", 0, (0, 1), "models/Plain-1+team_reward=0/"),
        ("own", 0, (7,), "models/own+team_reward=0/"),
        ("old", 0, (0, 1), ""),
    ]
    recipes = [SimpleNamespace(**cell.training[0].identity()["training"]) for cell in cells[:2]]
    assert [(r.episodes, r.train_batch_size, r.gamma, r.tau) for r in recipes] == [
        (1600, 256, 0.5, 0.5),
        (320_000, 512, 0.5, 0.25),
    ]


def test_the_usual_opponents_are_those_that_fit_and_are_not_met(config):
    text = """
        [conditions.sparring]
        matches = [{ prey = "evader" }]
        [conditions.pair]
        group = "two"
        task.num_predators = 2
    """
    assert {key: list(panel) for key, panel in check(config(text))[1].items()} == {
        ("", "predators"): ["strong"],
        ("two", "predators"): ["evader"],
        ("two", "prey"): ["interceptor"],
    }


def test_a_trained_opponent_has_its_own_seed_and_stays_the_same_along_a_recipes_sweep(config):
    text = """
        opponents.prey = "rival"
        sweep."training.lr" = [0.1, 0.2]
        conditions = { a = {}, rival = {} }
    """
    rivals = check(config(text))[0].rivals
    assert [(r.group, r.seeds, r.folder, r.training[0].training.recipe.lr) for r in rivals] == [
        ("training.lr=0.1", (1000,), "models/rival/", 0.01),
        ("training.lr=0.2", (1000,), "models/rival/", 0.01),
    ]


A = "\n[conditions.a]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = 3", "conditions: is missing"),
        ("seed = 3" + A, "unknown option 'seed'; did you mean 'seeds'?"),
        ("seeds = 0" + A, "seeds: should be greater than or equal to 1"),
        ("seeds = [1, 1]" + A, "seeds lists a seed twice"),
        ("seeds = 1e9" + A, "seeds: should be less than or equal to 1000"),
        ("actions = ['greedy']" + A, "actions.0: should be 'as saved', 'sampled' or"),
        ("actions = 'sampled'\nevaluation.deterministic = true" + A, "not both"),
        ("evaluation.episodes = 1e12" + A, "would need about"),
        ("opponents = 3" + A, "opponents: should be a valid dictionary"),
        (A + "gamma = 0.5", "conditions.a: 'gamma' belongs under [training]"),
        (A + "training.gama = 0.5", "did you mean 'gamma'?"),
        (A + "evaluation.steps = 5", "all conditions are scored alike"),
        (A + "training.replay_capacity = 1e12", "would need about"),
        (A + "[conditions.A]", "would share models/A/"),
        (A + "models = ['model_1', 'copy']", "model_1 and copy are the same model"),
        (A + "models = ['model_1', 'switcher']", "have different sides"),
        (A + "models = 'model_1'\nseeds = 2", "exist already, so it cannot set 'seeds'"),
        (A + "models = 'model_1'\ntask.num_predators = 2", "was trained with num_predators=3"),
        ("sweep.gamma = [0.5]" + A, "cannot sweep 'gamma'"),
        ("sweep.training.gamma = 0.5" + A, "must be a list of values"),
        ("sweep.training.gamma = [0.5, 2]" + A, "gamma: should be less than or equal to 1"),
        ("sweep.training.gamma = [1, 1.0]" + A, "lists a value twice"),
        ("sweep.training.gamma = [0.5]" + A + "training.gamma = 0.9", "training.gamma is swept"),
        ("opponents.prey = 'evadr'" + A, "opponents.prey: evadr: unknown policy"),
        ("opponents.prey = 'chaser'" + A, "cannot take a prey's seat"),
        ("opponents.prey = 'strong'" + A + "task.num_predators = 2", "num_predators=3"),
        ("opponents.prey = 'copy'" + A + "matches = [{prey = 'model_1'}]", "meet it in training"),
        (
            "opponents.prey = 'evader+late=1'" + A + "matches = [{prey = 'evader+noisy=0.1'}]",
            "meet it in training",
        ),
        ("opponents.prey = 'copy'" + A + "models = 'model_1'", "meet it in training"),
        ("opponents.prey = 'copy'" + A + "models = 'switcher'", "meet it in training"),
        (
            "extends = 'mappo'\nopponents.prey = 'strong'\nmatches = [{prey = 'still'}]"
            f"{A}training.start_from = 'strong'",
            "meet it in training",
        ),
        ("opponents.predators = 'switcher'" + A + "models = 'copy'", "meet it in training"),
        ("opponents.predators = 'strong'" + A + "matches = [{prey = 'still'}]", "has no opponent"),
        ("opponents.prey = 'a'" + A, "none is left to score"),
        ("opponents.prey = 'b'" + A + "[conditions.b]\ngroup = 'x'", "meets only its own group"),
        ("opponents.prey = 'b'" + A + "[conditions.b]\ntask.num_prey = 2", "b cannot meet a"),
        ("exploit.task.dt = 0.2" + A, "exploit cannot set task.dt"),
        ("exploit.training.gama = 0.5" + A, "exploit: training"),
    ],
)
def test_a_wrong_config_is_refused_by_name_and_leaves_nothing(config, tmp_path, text, message):
    shutil.copy(shipped_models()["model_1"], tmp_path / "copy")
    with pytest.raises(InputError, match=f"^c.toml: .*{re.escape(message)}"):
        compare("out", config(text))
    assert not (tmp_path / "out").exists()


def test_the_heterogeneity_preset_plans_its_design():
    comparison, _, responses = check("heterogeneity")
    shipped, *trained = comparison.cells
    assert [model.provenance["seed"] for model in shipped.models] == list(range(10))
    designs = [
        (cell.group, experiment.training.algorithm, experiment.training.recipe.agent_id,
         len(schedule.policies), cell.seeds)
        for cell in trained
        for experiment, schedule in [cell.training]
    ]  # fmt: skip
    settings = [
        ("the paper's task", "maddpg"),
        ("the paper's task", "mappo"),
        ("two to hit", "mappo"),
        ("unequal bodies", "mappo"),
    ]
    sharing = [(False, 4), (False, 2), (True, 2)]
    assert designs == [(*s, *each, tuple(range(10))) for s in settings for each in sharing][1:]
    for cell in comparison.cells:
        rivals = [rival for rival in comparison.rivals if rival.group == cell.group]
        assert [rival.training[0].training.algorithm for rival in rivals] == ["maddpg", "mappo"]
        assert all(rival.task.differences(cell.task).keys() <= {"max_cycles"} for rival in rivals)
    assert list(responses) == [(cell.label, "predators") for cell in comparison.cells]
