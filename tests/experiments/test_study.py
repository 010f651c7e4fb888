import contextlib
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from predprey_env import evaluate
from predprey_env.base.errors import InputError
from predprey_env.base.files import shipped_folder
from predprey_env.env.task import Task
from predprey_env.experiments import study_models
from predprey_env.experiments.study import study
from predprey_env.experiments.study_models import describe_guest, load_subjects
from predprey_env.policies.names import ModelAgent
from tests.analysis.models import linear_model, switcher_model

# Markup for a spreadsheet, a page, LaTeX, matplotlib and rich.
ODD_NAME = "=<i>$_^$[b]"
NAMES = ["a", "b", "c", "d", ODD_NAME]
MODELS = [linear_model(seed) for seed in range(5)]
STRONG = replace(linear_model(9), provenance={"opponents": ["a"]})
SIZE = {"episodes": 3, "survey_episodes": 2, "steps": 100}


def mean_hits(predators, prey):
    return evaluate(predators, prey, 2, 100)["hits"].mean()


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """The folder of a study of five models with both guests, and what it printed."""
    home = tmp_path_factory.mktemp("study")
    guests = {"strong": STRONG, "switcher": switcher_model(["b:prey_0", "c"])}
    for name, model in [*zip(NAMES, MODELS, strict=True), *guests.items()]:
        model.save(home / name)
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as out:
        patch.chdir(home)
        patch.setattr(study_models, "shipped_models", lambda: {n: home / n for n in guests})
        study("out", NAMES, **SIZE)
    return home / "out", out.getvalue()


def values(studied, table):
    """A table's values, one row per measure and condition, and one column per model."""
    data = pd.read_csv(studied[0] / f"tables/{table}.csv")
    return data.groupby(["measure", "condition"])["value"].agg(list)


def test_cross_play_has_predators_down_and_prey_across(studied):
    table = pd.read_csv(studied[0] / "tables/cross_play.csv", index_col=["predators", "prey"])
    assert table["mean"]["b", "d"] == mean_hits(MODELS[1], MODELS[3])
    assert table["mean"]["d", "b"] == mean_hits(MODELS[3], MODELS[1])
    assert table["mean"]["c", "c"] == mean_hits(MODELS[2], MODELS[2])


def test_a_frozen_teammate(studied):
    model, whole, others = MODELS[0], [], []
    for seat in range(3):
        team = [ModelAgent(model, agent) for agent in model.task.predators]
        team[seat] = "still"
        episodes = evaluate(team, model, 2, 100)
        whole.append(episodes["hits"])
        others.append(episodes["hits"] - episodes[f"hits_predator_{seat}"])
    table = values(studied, "teammate")
    assert table["The whole team", "Frozen"][0] == pytest.approx(np.mean(whole))
    assert table["The other predators alone", "Frozen"][0] == pytest.approx(np.mean(others))


def test_strong_is_compared_on_opponents_that_it_never_met(studied):
    table, opponent, others = values(studied, "strong"), MODELS[1], [MODELS[0], *MODELS[2:]]
    scored = mean_hits(STRONG, opponent) / np.mean([mean_hits(m, opponent) for m in others])
    conceded = mean_hits(opponent, STRONG) / np.mean([mean_hits(opponent, m) for m in others])
    assert table["Ratio", "Its predators score"][:2] == pytest.approx([np.nan, scored], nan_ok=True)
    assert table["Ratio", "Its prey concedes"][1] == pytest.approx(conceded)


def test_the_switchers_prey_are_reported_apart(studied):
    table = values(studied, "switcher")
    met, unmet = (
        table[f"Prey that it {w}", "Switchers"] for w in ("trained on (2)", "never met (3)")
    )
    assert list(np.isfinite(met)) == list(np.isnan(unmet)) == [False, True, True, False, False]
    assert met[1] == mean_hits(switcher_model(), MODELS[1])


def test_only_claims_with_five_models_get_a_verdict(studied):
    claims = pd.read_csv(studied[0] / "tables/questions.csv")
    assert claims["models"].value_counts().to_dict() == {5: 18, 4: 2, 3: 1}
    assert list(claims["verdict"] == "too few models") == list(claims["models"] < 5)


def test_behaviour_comes_from_the_same_episodes(studied):
    timing = values(studied, "timing")
    hits = timing["Hits in them", "Trained team"][2] + timing["Hits after them", "Trained team"][2]
    assert hits == pytest.approx(evaluate(MODELS[2], MODELS[2], 3, 100)["hits"].mean())
    assert {path.stem for path in (studied[0] / "figures").iterdir()} == {
        "figure_3", "teams", "cross_play", "teammate", "timing", "occupancy_arena",
        "occupancy_prey", "policies", "coupling",
    }  # fmt: skip


def test_a_name_stays_text(studied):
    out, printed = studied
    page = (out / "report.html").read_text(encoding="utf-8")
    assert ODD_NAME in printed
    assert "<i>" not in page
    assert "=&lt;i&gt;$_^$[b]" in page
    assert f"'{ODD_NAME}" in set(pd.read_csv(out / "tables/means.csv")["model"])
    assert r"\$\_\textasciicircum{}\${[}b]" in (out / "tables/means.tex").read_text()


def test_a_rerun_plays_only_what_is_missing(tmp_path):
    task = Task(num_predators=2, num_prey=2, num_obstacles=1, terminate_on_capture=True)
    linear_model(0, task).save(model := tmp_path / "mine.safetensors")
    study(tmp_path / "out", [model], episodes=1, steps=20)
    assert set(pd.read_csv(tmp_path / "out/tables/means.csv")["model"]) == {"mine"}
    kept, lost = (tmp_path / f"out/parts/1/{table}.csv" for table in ("episodes", "likeness"))
    stamp, content = kept.stat().st_mtime_ns, lost.read_bytes()
    lost.unlink()
    script = (
        "import sys; from predprey_env.experiments.study import study; "
        "study(sys.argv[1], sys.argv[2:], episodes=1, steps=20); "
        "assert not {'ray', 'torch', 'pygame'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "out", model], check=True)
    assert (kept.stat().st_mtime_ns, lost.read_bytes()) == (stamp, content)
    linear_model(1, task).save(model)
    with pytest.raises(InputError, match=r"holds another run \(weights is"):
        study(tmp_path / "out", [model], episodes=1, steps=20)


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_reproduce_folder_stands_for_its_models(tmp_path, scheme):
    for number in 10, 2, 1:
        linear_model(number).save(tmp_path / f"model_{number}/model.safetensors")
    models = load_subjects([f"{scheme}{tmp_path}"])
    assert [model.provenance["seed"] for model in models] == [1, 2, 10]
    assert models[2].name == f"{tmp_path}/model_10"


def test_the_shipped_results_are_the_shipped_models():
    table = pd.read_csv(shipped_folder("baselines") / "means.csv", index_col=["model", "team"])
    trained = table["mean"][:, "trained"]
    assert list(trained.index) == [model.name for model in load_subjects(None)]
    # Another processor may round differently, and so play other episodes.
    assert evaluate("model_7", "model_7", 256)["hits"].mean() == pytest.approx(
        trained["model_7"], abs=4
    )


def test_a_copy_of_a_shipped_opponent_counts_as_met(tmp_path, monkeypatch):
    MODELS[1].save(tmp_path / "shipped")
    monkeypatch.setattr(study_models, "shipped_models", lambda: {"model_7": tmp_path / "shipped"})
    assert describe_guest(switcher_model(["model_7"]), MODELS[:2])["met"] == [False, True]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (linear_model(0), {}, "are the same model"),
        (linear_model(1, Task(prey_max_speed=2.0)), {}, "share one task.*prey_max_speed=2.0"),
        (switcher_model(), {}, "has no prey_0"),
        (linear_model(1), {"switcher": "second"}, "has no Switcher on the seat predator_0"),
        (linear_model(1), {"survey_episodes": 0}, "survey_episodes: should be greater"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    tmp_path, monkeypatch, second, options, message
):
    monkeypatch.chdir(tmp_path)
    linear_model(0).save("first")
    second.save("second")
    with pytest.raises(InputError, match=message):
        study("out", ["first", "second"], **options)
    assert not (tmp_path / "out").exists()


ON_A_CLUSTER = """
import os, sys, ray
from predprey_env.experiments.study import study
from predprey_env.cluster.startup import ray_session

with ray_session():
    os.environ["RAY_ADDRESS"] = ray.get_runtime_context().gcs_address
    study(sys.argv[1], sys.argv[2:], episodes=2, steps=20)
assert "predprey_env.cluster.tasks" in sys.modules
"""


@pytest.mark.slow
def test_a_cluster_stores_the_same_tables(tmp_path):
    models = [tmp_path / name for name in "ab"]
    for model, path in zip(MODELS, models, strict=False):
        model.save(path)
    study(tmp_path / "here", models, episodes=2, steps=20)
    subprocess.run([sys.executable, "-c", ON_A_CLUSTER, tmp_path / "there", *models], check=True)
    here, there = (
        [path.read_bytes() for path in sorted(tmp_path.glob(f"{place}/parts/*/*.csv"))]
        for place in ("here", "there")
    )
    assert len(here) == 17
    assert here == there
