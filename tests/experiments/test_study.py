import contextlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from predprey_env import evaluate, record
from predprey_env.base.errors import InputError
from predprey_env.base.files import shipped_folder
from predprey_env.env.task import Task
from predprey_env.experiments import study_models
from predprey_env.experiments.report import rebuild_report
from predprey_env.experiments.study import study
from predprey_env.experiments.study_models import load_shipped, load_subjects
from predprey_env.experiments.study_origins import (
    content_hashes,
    differences,
    evident_traits,
    is_paper_recipe,
    stated_traits,
    trained_against,
)
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import load_model
from predprey_env.policies.names import ModelAgent
from tests.analysis.models import linear_model, switcher_model
from tests.env.scenarios import SafeZone, Whispers, write_scenarios
from tests.report.figures import skip_figures

# Markup for a spreadsheet, a page, LaTeX, matplotlib and rich.
ODD_NAME = "=<i>$_^$[b]"
NAMES = ["a", "b", "c", "d", ODD_NAME]
MODELS = [linear_model(seed) for seed in range(5)]
STRONG = replace(linear_model(9), name="strong", provenance={"met": [fingerprint(MODELS[0])]})
SWITCHER = switcher_model(
    met=[fingerprint(ModelAgent(MODELS[1], "prey_0")), fingerprint(MODELS[2])]
)
SIZE = {"episodes": 3, "survey_episodes": 2, "steps": 100}
TINY = {"episodes": 2, "steps": 20}


def mean_hits(predators, prey):
    return evaluate(predators, prey, 2, 100)["hits"].mean()


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """The folder of a study of five models with both guests, and what it printed."""
    home = tmp_path_factory.mktemp("study")
    for name, model in zip(NAMES, MODELS, strict=True):
        model.save(home / name)
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as out:
        patch.chdir(home)
        patch.setattr(study_models, "load_shipped", {"strong": STRONG, "switcher": SWITCHER}.get)
        study("out", NAMES, **SIZE)
        skip_figures(patch)
        study("shuffled", [NAMES[index] for index in (2, 0, 4, 3, 1)], **SIZE)
    return home / "out", out.getvalue()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder, and draw nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")
    skip_figures(monkeypatch)
    return tmp_path


def with_noise(model, noise):
    actors = {k: replace(a, spec=a.spec.replace(noise=noise)) for k, a in model.actors.items()}
    return replace(model, actors=actors)


def values(studied, table):
    """A table's values, one row per measure and condition, and one column per model."""
    data = pd.read_csv(studied[0] / f"tables/{table}.csv")
    return data.groupby(["measure", "condition"])["value"].agg(list)


def test_cross_play_has_predators_down_and_prey_across(studied):
    table = pd.read_csv(studied[0] / "tables/cross_play.csv", index_col=["predators", "prey"])
    assert table["mean"]["b", "d"] == mean_hits(MODELS[1], MODELS[3])
    assert table["mean"]["d", "b"] == mean_hits(MODELS[3], MODELS[1])
    assert table["mean"]["c", "c"] == mean_hits(MODELS[2], MODELS[2])


@pytest.mark.parametrize("table", ["claims", "questions"])
def test_no_result_depends_on_the_order_of_the_models(studied, table):
    given, shuffled = (
        pd.read_csv(studied[0].parent / f"{out}/tables/{table}.csv") for out in ("out", "shuffled")
    )
    pd.testing.assert_frame_equal(given, shuffled)


def test_teams_on_unmet_prey_are_who_their_rows_say(studied):
    rows = pd.concat(pd.read_csv(file) for file in studied[0].glob("parts/*/unmet.csv"))
    assert not any(str(row.prey) in row.predators for row in rows.itertuples())
    strangers = rows[rows["team"] == "strangers"]
    assert set(strangers["predators"].str.split().explode().value_counts()) == {18}
    for row in strangers[:3].itertuples():
        models = [MODELS[int(number) - 1] for number in row.predators.split()]
        team = list(map(ModelAgent, models, Task().predators))
        assert len(set(row.predators.split())) == 3
        assert row.hits == evaluate(team, MODELS[row.prey - 1], 2, 100)["hits"][row.episode]


def test_a_predators_speed_beside_chasers(studied):
    rows = pd.read_csv(studied[0] / "parts/1/company.csv", index_col=["company", "agent"])
    team = ["chaser", ModelAgent(MODELS[0], "predator_1"), "chaser"]
    speeds = np.linalg.norm(record(team, MODELS[0], 2, 100, seed=1).velocities[:, :, 1], axis=-1)
    assert rows["speed"]["chaser", "predator_1"] == pytest.approx(speeds.mean())
    assert list(pd.read_csv(studied[0] / "parts/1/episode_length.csv")["steps"]) == [200, 100, 25]


@pytest.mark.parametrize("table", ["episodes", "occupancy", "unmet"])
def test_a_lost_row_is_noticed(studied, here, table):
    file = shutil.copytree(studied[0], here / "copy") / f"parts/2/{table}.csv"
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(
        InputError, match=f"parts/2/{table}.csv in .* is damaged: it has .* rows of"
    ):
        rebuild_report("copy")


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
    assert met[1] == mean_hits(SWITCHER, MODELS[1])


def test_only_claims_with_five_models_get_a_verdict(studied):
    claims = pd.read_csv(studied[0] / "tables/questions.csv")
    assert claims["models"].value_counts().to_dict() == {5: 24, 4: 2, 3: 1}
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
    for other in linear_model(1, task), with_noise(linear_model(0, task), 0.1):
        other.save(model)
        with pytest.raises(InputError, match=r"holds another run \((weights|the content of)"):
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


def test_who_met_whom_goes_by_content_and_not_by_name():
    known = trained_against(load_shipped("switcher").provenance)
    assert known.isdisjoint(content_hashes(replace(load_shipped("model_9"), name="model_1")))
    assert known & set(content_hashes(replace(load_shipped("model_1"), name="mine")))
    assert trained_against({"opponents": ["runs/mine:prey_0"]}) is None


def test_a_switcher_of_unknown_opponents_gets_no_verdict(here):
    MODELS[0].save("a")
    switcher_model(opponents=["a"]).save("mine")
    study("out", ["a"], switcher="mine", **TINY)
    assert set(pd.read_csv("out/tables/switcher.csv")["measure"]) == {
        "Prey that it may have met (1)"
    }
    assert "Switchers" not in Path("out/tables/questions.csv").read_text(encoding="utf-8")


def test_what_sets_recipes_apart():
    def differing(model=None, **provenance):
        first = load_shipped("model_1")
        second = replace(model or load_shipped("model_2"), provenance=first.provenance | provenance)
        return differences(
            [stated_traits(m.provenance) | evident_traits(m) for m in (first, second)]
        )

    recipe, model = load_shipped("model_1").provenance["recipe"], load_shipped("model_2")
    shared = model.actors | dict.fromkeys(Task().predators, model.actors["predator_0"])
    assert differing(seed=5, recipe=recipe | {"n_step": 1}, algorithm="maddpg", met=[]) == []
    assert differing(recipe=recipe | {"centralized_critic": False}) == ["centralized_critic"]
    assert differing(recipe=recipe | {"n_step": 5}, episodes=5) == ["episodes", "n_step"]
    assert differing(replace(model, actors=shared)) == ["sharing of policies"]
    assert differing(with_noise(model, 0.1)) == ["actors"]
    assert differing(recipe="mine") == ["recipe"]
    paths = [stated_traits({"opponents": [path], "met": ["f00"]}) for path in ("p/a", "a")]
    assert differences(paths) == []
    assert differences([*paths, stated_traits({"opponents": ["a"], "met": ["ba7"]})]) == ["met"]
    assert is_paper_recipe(stated_traits(model.provenance) | evident_traits(model))
    assert not is_paper_recipe(stated_traits(load_shipped("strong").provenance))


def test_models_of_different_recipes_are_not_pooled(here, capsys):
    for name, model in zip("abcde", MODELS, strict=True):
        replace(model, provenance={"recipe": "mine" if name == "c" else {}}).save(name)
    study("out", list("abcde"), episodes=1, steps=5)
    assert "not seeds of one recipe: they differ in recipe" in capsys.readouterr().out
    questions = pd.read_csv("out/tables/questions.csv")
    assert set(questions["verdict"]) == {"mixed recipes"}
    assert questions["low"].isna().all()
    assert "c: mine" in Path("out/report.html").read_text(encoding="utf-8")


def replays(out):
    page = Path(out, "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


@pytest.mark.parametrize(("scenario", "nearest"), [(SafeZone, 2), (Whispers, None)])
def test_a_study_follows_the_tasks_options_and_scenario(here, scenario, nearest):
    task = Task(scenario=scenario, nearest=nearest, predator_radius=[0.05, 0.1, 0.3])
    models = [linear_model(seed, task) for seed in (0, 1)]
    for name, model in zip("ab", models, strict=True):
        model.save(name)
    with pytest.raises(InputError, match="pass scenario="):
        study("out", ["a", "b"], **SIZE)
    options = {"scenario": f"{write_scenarios(here)}:{scenario.__name__}", "prey_mass": 2}
    study("out", ["a", "b"], **SIZE, **options)
    table = pd.read_csv("out/tables/cross_play.csv", index_col=["predators", "prey"])
    assert table["mean"]["a", "b"] == evaluate("a", "b", 2, 100, **options)["hits"].mean() > 0
    trained, _ = shown = replays("out")
    assert [body["radius"] for body in trained["bodies"]] == [0.05, 0.1, 0.3, 0.05]
    assert len(trained["episodes"][0]["discs"][0]) == (scenario is SafeZone)
    rebuild_report("out")
    assert replays("out") == shown
    with write_scenarios(here).open("a") as file:
        file.write("EDITED = True\n")
        file.flush()
        with pytest.raises(InputError, match="the content of the scenario"):
            study(
                "out",
                ["a", "b"],
                **SIZE,
                **options | {"scenario": f"{file.name}:{scenario.__name__}"},
            )


TOPIC = """
from predprey_env.analysis.claims import Hypothesis
from predprey_env.report.topic import Topic

class Mine(Topic):
    tables = {"seeds": {"seed": int}}

    def matches(self, subject):
        return {"idlers": subject.match(["predator_0", "still", "still"])}

    def measure(self, subject):
        return {"seeds": [(subject.model.provenance["seed"],)]}

    def results(self, study):
        yield Hypothesis("", "Idlers score.", "hits", study.scores.mean("idlers"))
        yield Hypothesis("", "Seeds are large.", "seed", study.mean("seeds", "seed"))
"""


def test_a_users_topic_is_played_once_for_each_content(here, capsys):
    MODELS[3].save("a")
    study("out", ["a"], **SIZE)
    stamp = Path("out/parts/1/episodes.csv").stat().st_mtime_ns
    for mate in "still", "chaser":
        Path("mine.py").write_text(TOPIC.replace("still", mate))
        with pytest.raises(InputError, match="not played with Mine as it is now"):
            rebuild_report("out", ["mine.py:Mine"])
        study("out", ["a"], topics=["mine.py:Mine"], **SIZE)
        hits = mean_hits([ModelAgent(MODELS[3], "predator_0"), mate, mate], MODELS[3])
        assert list(pd.read_csv("out/tables/Mine_claims.csv")["value"]) == [hits, 3]
    assert Path("out/parts/1/episodes.csv").stat().st_mtime_ns == stamp
    capsys.readouterr()
    Path("out/tables/notes.csv").touch()
    rebuild_report("out")
    assert [Path(f"out/tables/{n}.csv").exists() for n in ("Mine_claims", "notes")] == [False, True]
    assert "The topic Mine is left out" in capsys.readouterr().out
    Path("mine.py").write_text(TOPIC.replace("idlers", "trained"))
    with pytest.raises(InputError, match="Mine cannot use the name 'trained'"):
        study("out", ["a"], topics=["mine.py:Mine"], **SIZE)


@pytest.fixture
def old(here):
    """The files of four `linear_model`s, whose study by release 0.1.0 is in the folder `old`."""
    with tarfile.open(Path(__file__).with_name("study_0_1_0.tar.xz")) as archive:
        archive.extractall(filter="data")
    return [f"{name}.safetensors" for name in "abcd"]


def test_a_study_of_the_first_release_reports_all_that_it_stored(old, capsys):
    rebuild_report("old")
    assert "Release 0.1.0 played this study" in capsys.readouterr().out
    stored = pd.read_csv("old/parts/2/episodes.csv").groupby("team")["hits"].mean()
    teams = values([Path("old")], "teams")["Against a prey that none has met"]
    assert teams["Strangers"][1] == pytest.approx(stored.filter(regex="^strangers").mean())
    assert teams["Clones"][1] == pytest.approx(stored.filter(like="visiting_clones").mean())
    assert len(pd.read_csv("old/tables/questions.csv")) == 22
    assert len(replays("old")) == 2


def test_an_interrupted_study_of_the_first_release_ends_as_a_new_one(old):
    shutil.rmtree("old/parts/4")
    Path("old/parts/3/coupling.csv").unlink()
    with pytest.raises(InputError, match="run `predprey study` on it again"):
        rebuild_report("old")
    record, model = Path("old/run.json").read_bytes(), load_model(old[3])
    with_noise(model, 3.0).save(old[3])
    with pytest.raises(InputError, match=r"predators of d\.safetensors no longer play the"):
        study("old", old, **SIZE)
    assert Path("old/run.json").read_bytes() == record
    model.save(old[3])
    stamp = Path("old/parts/1/episodes.csv").stat().st_mtime_ns
    for out in "old", "new":
        study(out, old, **SIZE)
    assert Path("old/parts/1/episodes.csv").stat().st_mtime_ns == stamp
    for file in Path("new").glob("parts/[1-4]/*.csv"):
        if file.parent.name == "4" or file.stem not in ("episodes", "timing", "teams"):
            assert file.read_bytes() == Path("old", *file.parts[1:]).read_bytes()
    resumed, new = (pd.read_csv(f"{out}/tables/questions.csv") for out in ("old", "new"))
    assert list(resumed["claim"]) == list(new["claim"])


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (linear_model(0), {}, "are the same model"),
        (linear_model(1, Task(prey_max_speed=1.0)), {}, "share one task.*prey_max_speed=1.0"),
        (switcher_model(), {}, "has no prey_0"),
        (linear_model(1), {"switcher": "second"}, "has no Switcher on the seat predator_0"),
        (linear_model(1), {"survey_episodes": 0}, "survey_episodes: should be greater"),
        (linear_model(1), {"episodes": 10**12}, "1,000,000,000,000 episodes .* would need"),
        (linear_model(1), {"steps": 10**9}, "1,000,000,000 steps would need"),
        (linear_model(1), {"topics": [int]}, "must subclass Topic"),
        (linear_model(1), {"prey_sped": 1}, "did you mean 'prey_max_speed'"),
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
    assert len(here) == 23
    assert here == there
