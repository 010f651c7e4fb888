"""`predprey compare` and `predprey exploit`, on tiny trainings."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.experiments.compare import check, compare
from predprey_env.experiments.compare_scores import Pairing
from predprey_env.experiments.exploit import exploit
from predprey_env.policies.model import load_model, shipped_models
from tests.env.scenarios import write_scenarios
from tests.experiments.commands import run

EVALUATION = "evaluation = { episodes = 8, steps = 40 }\n"
TRAINING = """{ episodes = 80, hidden_widths = [8], replay_capacity = 2000, train_batch_size = 16, \
num_steps_sampled_before_learning_starts = 500, steps_per_update = 500 }"""
FIRST = f"""
    {EVALUATION}
    seeds = 1
    training = {TRAINING}
    actions = ["sampled", "deterministic"]
    opponents = {{ prey = ["model_6", "evader"], predators = ["interceptor"] }}
    [conditions.both]
    [conditions.beside]
    matches = [{{ predators = "learner, chaser, chaser", prey = "mine.py:prey" }}]
    [conditions.shipped]
    models = ["model_1", "model_2"]
"""
PREY = "def prey(observation):\n    return observation[..., :2] * 0\n"


def hits(*teams, **options):
    return predprey_env.evaluate(*teams, episodes=8, steps=40, **options)["hits"].mean()


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.safetensors")}


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than these trainings."""
    monkeypatch.setattr("predprey_env.experiments.compare_scores.write_report", lambda _: None)


@pytest.fixture(scope="module")
def first(tmp_path_factory, private_ray):
    folder = tmp_path_factory.mktemp("first")
    (folder / "c.toml").write_text(FIRST)
    (folder / "mine.py").write_text(PREY)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        compare("out", "c.toml")
    return folder


@pytest.fixture
def again(first, tmp_path, monkeypatch, no_report):
    """Runs a config on a copy of the first run."""
    monkeypatch.chdir(shutil.copytree(first, tmp_path / "copy"))

    def run_config(text):
        Path("c.toml").write_text(text)
        compare("out", "c.toml")

    return run_config


def test_each_trained_side_gets_the_scores_that_evaluate_gives(first):
    out = first / "out"
    assert "beside" in (out / "report.html").read_text(encoding="utf-8")
    scores = pd.read_csv(out / "tables/scores.csv")
    assert scores.groupby(["condition", "side"]).size().to_dict() == {
        ("beside", "predators"): 4,
        ("both", "predators"): 4,
        ("both", "prey"): 2,
        ("shipped", "predators"): 8,
        ("shipped", "prey"): 4,
    }
    found = scores.set_index(["condition", "seed", "side", "opponent", "actions"])["hits"]
    team = [f"{out}/models/beside/seed_0:predator_0", "chaser", "chaser"]
    assert found["beside", 0, "predators", "model_6", "sampled"] == hits(team, "model_6")
    assert found["both", 0, "prey", "interceptor", "deterministic"] == hits(
        ["interceptor"] * 3, out / "models/both/seed_0", deterministic=True
    )
    assert found["shipped", 1, "predators", "model_6", "sampled"] == hits("model_2", "model_6") > 0


def test_cross_play_never_pairs_a_model_with_its_own_prey(first):
    table = pd.read_csv(first / "out/cross_play.csv").query("actions == 'sampled'")
    found = table.set_index(["condition", "seed", "prey_condition", "prey_seed"])["hits"]
    assert sorted(found.index) == [
        ("beside", 0, "both", 0),
        ("beside", 0, "shipped", 1),
        ("both", 0, "shipped", 1),
        ("shipped", 0, "both", 0),
        ("shipped", 0, "shipped", 1),
        ("shipped", 1, "both", 0),
        ("shipped", 1, "shipped", 0),
    ]
    assert found["shipped", 0, "shipped", 1] == hits("model_1", "model_2")


def test_curves_are_those_of_the_trained_sides(first):
    curves = pd.read_csv(first / "out/curves.csv")
    assert set(zip(curves["condition"], curves["side"], strict=True)) == {
        ("both", "predators"), ("both", "prey"), ("beside", "predators"),
    }  # fmt: skip
    assert (curves["seconds"] > 0).all()


def test_a_rerun_trains_nothing_and_plays_only_what_is_new(again, monkeypatch):
    before, played = stamps(Path("out")), []
    monkeypatch.setattr(Pairing, "play", lambda self: played.append(self.opponents) or {"hits": 0})
    again(FIRST.replace('"interceptor"', '"interceptor", "chaser"'))
    assert stamps(Path("out")) == before
    assert played == [["chaser"] * 3] * 6


def test_matches_played_as_ray_tasks_give_the_same_scores(again, monkeypatch):
    before = Path("out/scores.csv").read_bytes()
    Path("out/played.json").write_text("damaged")
    monkeypatch.setattr("predprey_env.experiments.compare_scores.on_cluster", lambda: True)
    again(FIRST)
    assert Path("out/scores.csv").read_bytes() == before


def test_only_new_runs_train_and_one_that_fails_loses_no_other(again):
    before = stamps(Path("out"))
    Path("bad.py").write_text("def prey(observation):\n    raise KeyError('lost')\n")
    more = '[conditions.bad]\nmatches = [{ prey = "bad.py:prey" }]\n'
    with pytest.raises(RunError, match=r"1 run\(s\) failed.* models/bad/seed_0: .*lost"):
        again(FIRST.replace("[conditions.both]", more + "[conditions.both]\nseeds = 2"))
    after = stamps(Path("out"))
    assert dict(after.items() - before.items()).keys() == {
        Path("out/models/both/seed_1/model.safetensors")
    }
    seeds = pd.read_csv("out/scores.csv").groupby("condition")["seed"].nunique()
    assert seeds.to_dict() == {"both": 2, "beside": 1, "shipped": 2}
    (note,) = json.loads(Path("out/run.json").read_text())["settings"]["notes"]
    assert note.startswith("models/bad/seed_0 failed")


def test_stored_models_never_answer_for_another_recipe_or_other_code(again):
    with pytest.raises(InputError, match=r"both/ holds another training \(episodes is 80 there"):
        again(FIRST.replace("episodes = 80", "episodes = 120"))
    Path("mine.py").write_text(PREY.replace("* 0", "* 1"))
    with pytest.raises(InputError, match=r"beside/ holds another training \(the content of"):
        again(FIRST)


def test_an_opponent_that_turns_out_to_be_a_runs_twin_is_left_out(again):
    shutil.copy("out/models/both/seed_0/model.safetensors", "twin")
    again(FIRST.replace('"model_6"', '"twin"'))
    assert set(pd.read_csv("out/scores.csv")["opponent"]) == {"evader", "interceptor"}
    assert "The opponent twin is left out" in Path("out/run.json").read_text()


@pytest.mark.usefixtures("private_ray", "no_report")
def test_a_sweep_with_a_trained_opponent_and_best_responses(tmp_path):
    (tmp_path / "c.toml").write_text(f"""
        {EVALUATION}
        training = {TRAINING}
        exploit = {{ extends = "paper", training = {TRAINING} }}
        opponents.prey = ["rival"]
        sweep."task.prey_max_speed" = [0.5]
        conditions = {{ rival = {{}}, old = {{ models = "switcher" }} }}
    """)
    compare(out := tmp_path / "out", tmp_path / "c.toml")
    (row,) = pd.read_csv(out / "scores.csv").to_dict("records")
    assert (row["task.prey_max_speed"], row["opponent"]) == (0.5, "rival/seed_1000")
    rival = out / "models/rival+prey_max_speed=0.5/seed_1000"
    assert row["hits"] == hits("switcher", rival, prey_max_speed=0.5) > 0
    (row,) = pd.read_csv(out / "exploits.csv").to_dict("records")
    assert row["hits"] == hits("switcher", out / row["response"], prey_max_speed=0.5)
    assert pd.isna(row["own_hits"])


@pytest.mark.usefixtures("private_ray")
def test_exploit_leaves_a_response_to_each_side_of_that_model_alone(tmp_path):
    (config := tmp_path / "c.toml").write_text(
        f'extends = "paper"\n{EVALUATION}training = {TRAINING}'
    )
    model = shutil.copy(shipped_models()["model_1"], tmp_path / "m")
    exploit(model, out := tmp_path / "out", config)
    assert (out / "report.html").exists()
    assert set(pd.read_csv(out / "curves.csv")["opponent"]) == {"target"}
    assert list(load_model(out / "prey").actors) == ["prey_0"]
    table = pd.read_csv(out / "exploits.csv", index_col="side")
    assert table["own_hits"].tolist() == [hits("model_1", "model_1")] * 2
    assert table["hits"].to_dict() == {
        "predators": hits("model_1", out / "prey"),
        "prey": hits(out / "predators", "model_1"),
    }
    shutil.copy(shipped_models()["model_2"], model)
    with pytest.raises(InputError, match="holds another training"):
        exploit(model, out, config)


@pytest.mark.usefixtures("private_ray", "no_report")
def test_a_scenario_is_trained_scored_and_exploited_under_mappo(tmp_path):
    scenario = f"{write_scenarios(tmp_path)}:Tiring"
    tiny = "training = { episodes = 8, parallel_episodes = 8 }\n" + EVALUATION
    (config := tmp_path / "c.toml").write_text(
        f"{tiny}extends = 'mappo'\nseeds = 1\nconditions.a.task.scenario = '{scenario}'"
    )
    compare(tmp_path / "out", config)
    model = tmp_path / "out/models/a/seed_0"
    scores = pd.read_csv(tmp_path / "out/scores.csv", index_col=["side", "opponent"])["hits"]
    assert scores["prey", "strong"] == hits("strong", model, scenario=scenario) > 0
    config.write_text(tiny)
    with pytest.raises(InputError, match="pass scenario="):
        exploit(model, tmp_path / "exploited", config)
    exploit(model, tmp_path / "exploited", config, scenario=scenario)
    assert load_model(tmp_path / "exploited/prey").task.scenario_name == "Tiring"


def test_the_commands_load_neither_rllib_nor_torch():
    script = """if True:
        import sys
        from predprey_env.experiments import compare, reproduce, train
        compare.check("heterogeneity")
        sys.exit(", ".join({"torch", "ray.rllib"} & set(sys.modules)) or None)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def example(tmp_path):
    page = (Path(__file__).parents[2] / "docs/compare.md").read_text(encoding="utf-8")
    (tmp_path / "sharing.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    return tmp_path / "sharing.toml"


def test_the_documented_example_is_valid(example):
    assert [len(cell.seeds) for cell in check(example)[0].cells] == [3, 3, 3]


@pytest.mark.slow
def test_the_documented_example_runs(example, tmp_path):
    done = run("compare", "--config", example, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert re.search(r"training 6 models: .*, \d:\d\d:\d\d left", done.stderr)
    assert len(pd.read_csv(tmp_path / "out/tables/scores.csv")) == 3 * 3 * 3
