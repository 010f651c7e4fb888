import json
import re
import sys

import pandas as pd
import pytest

from predprey_env import evaluate
from predprey_env.analysis.paper import paper_teams
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.experiments.report import rebuild_report
from predprey_env.report import page as page_module
from predprey_env.report.drawing import render
from predprey_env.store.run_folder import open_run
from tests.analysis.episodes import AS_THE_PAPER_SAYS, episodes_with_means
from tests.analysis.models import linear_model
from tests.report.figures import skip_figures


@pytest.fixture(autouse=True)
def wide_and_quick(monkeypatch):
    skip_figures(monkeypatch)
    monkeypatch.setenv("COLUMNS", "200")


def store(out, episodes, steps=1000, task=None, seeds=(0,), **flags):
    """A folder as `reproduce` leaves it, before its report."""
    size = 300 if episodes is None else int(episodes["episode"].max()) + 1
    config = {
        "task": (task or Task()).model_dump(mode="json"),
        "training": {"lr": 0.01},
        "evaluation": {"episodes": size, "steps": steps, "seed": 0, "deterministic": None},
    }
    settings = {"seeds": seeds, "config": config, "is_paper_task": True, "is_paper_recipe": True}
    with open_run(out, "reproduce", settings | flags) as folder:
        if episodes is not None:
            folder.write("episodes.csv", episodes.to_csv(index=False).encode())


def test_a_reproduction(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(page_module, "render", render)
    episodes, model = episodes_with_means(AS_THE_PAPER_SAYS, AS_THE_PAPER_SAYS), linear_model(0)
    store(tmp_path, episodes, seeds=[0, 1])
    model.save(tmp_path / "model_1/model.safetensors")
    rebuild_report(tmp_path)

    printed = capsys.readouterr().out
    expected = episodes.groupby(["model", "team"])["hits"].mean()
    ours = f"{expected['model_1', '3_interceptors']:.2f}"
    assert re.search(rf"3 Interceptors +{ours} .* 1.55 \[1.46, 1.65\] +1.44 \[1.35", printed)
    assert len(re.findall(r"(?m)^holds in both models", printed)) == 6
    assert "A conclusion about training in general takes 5 seeds" in printed
    means = pd.read_csv(tmp_path / "tables/means.csv", index_col=["model", "team"])
    assert means["mean"].to_dict() == pytest.approx(expected.to_dict())
    assert len(pd.read_csv(tmp_path / "tables/ks_tests.csv")) == 24
    assert (tmp_path / "figures/figure_3.pdf").read_bytes().startswith(b"%PDF")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert {link[0] if link[0] == "#" else link[:5] for link in links} == {"#", "data:"}
    trained, clones = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert "model_1: Clones of 2" in page
    assert [body["label"] for body in clones["bodies"]] == [2, 2, 2, ""]
    assert [e["hits"][-1] for e in trained["episodes"]] == list(evaluate(model, model, 3, 400).hits)
    rebuild_report(tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


@pytest.mark.parametrize(
    ("change", "caveat", "is_compared"),
    [
        ({"is_paper_task": False}, "The task is not the paper's", False),
        ({"steps": 100}, "The length of an evaluation episode is not the paper's", False),
        ({"is_paper_recipe": False}, "The training recipe is not the paper's", True),
    ],
)
def test_the_papers_figures_stand_only_beside_their_like(
    tmp_path, capsys, change, caveat, is_compared
):
    store(tmp_path, episodes_with_means(AS_THE_PAPER_SAYS), **change)
    rebuild_report(tmp_path)
    printed = capsys.readouterr().out
    assert caveat in printed
    for text in printed, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert ("[1.46, 1.65]" in text) == is_compared


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("predators", "episodes"), [(3, 1), (1, 4)])
def test_a_run_without_a_hit_concludes_nothing(tmp_path, predators, episodes):
    task = Task(num_predators=predators)
    rows = [("model_1", team, k, 0) for team in paper_teams(task) for k in range(episodes)]
    table = pd.DataFrame(rows, columns=["model", "team", "episode", "hits"])
    store(tmp_path, table, task=task, is_paper_task=False)
    rebuild_report(tmp_path)
    assert set(pd.read_csv(tmp_path / "tables/claims.csv")["verdict"]) == {"inconclusive"}


def test_the_first_model_is_replayed_whatever_its_seed(tmp_path):
    store(tmp_path, episodes_with_means(AS_THE_PAPER_SAYS).assign(model="model_2"), seeds=[1])
    linear_model(0).save(tmp_path / "model_2/model.safetensors")
    rebuild_report(tmp_path)
    assert "Replay: model_2: Trained team" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_encoding_keeps_the_signs(tmp_path, monkeypatch, encoding):
    store(tmp_path / "猎", episodes_with_means((10, 50, 60, 70, 3, 2, 1, 0.3)))
    with (tmp_path / "log").open("w", encoding=encoding) as log:
        monkeypatch.setattr(sys, "stdout", log)
        rebuild_report(tmp_path / "猎")
    assert re.search(r" -\d\d\.\d \[-", (tmp_path / "log").read_text(encoding=encoding))


def test_a_missing_table_says_what_to_run(tmp_path):
    store(tmp_path, None)
    with pytest.raises(InputError, match="run `predprey reproduce` on it again"):
        rebuild_report(tmp_path)


@pytest.fixture
def two_models(tmp_path):
    """The folder's episodes.csv, and its lines."""
    store(tmp_path, episodes_with_means(*[AS_THE_PAPER_SAYS] * 2, episodes=4), seeds=[0, 1])
    return tmp_path / "episodes.csv", (tmp_path / "episodes.csv").read_text().splitlines()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:-1], "model model_2, team 3_chasers, episode 3, but has none"),
        (lambda lines: lines[:33], "model model_2, team trained, episode 0, but has none"),
        (lambda lines: [line for line in lines if ",3," not in line], "episode 3, but has none"),
        (lambda lines: lines + lines[1:], "model_1, team trained, episode 0, but has 2"),
        (lambda lines: [*lines, "model_3,trained,0,1"], "no row for model model_3"),
        (lambda lines: [*lines[:-1], "model_2,3_chasers,3,"], "line 65 has '' for hits, not a"),
        (lambda lines: [*lines[:-1], "model_2,3_chasers,3,many"], "line 65 has 'many' for hits"),
        (lambda lines: [*lines[:-1], lines[-1] + ",1,2"], "4 fields in line 65, saw 6"),
        (lambda lines: lines[1:], "has no column 'model'"),
        (lambda lines: [], "No columns"),
    ],
)  # fmt: skip
def test_a_damaged_table_is_refused_with_the_cause(two_models, edit, message):
    file, lines = two_models
    file.write_text("\n".join(edit(lines)))
    with pytest.raises(InputError, match=f"episodes.csv in .* is damaged: .*{message}"):
        rebuild_report(file.parent)


def test_a_table_that_was_saved_again_gives_the_same_report(two_models):
    file, (header, *rows) = two_models
    rebuild_report(file.parent)
    expected = (file.parent / "tables/claims.csv").read_bytes()
    for separator in ";", "\t", ", ":
        text = "\r\n".join([header.upper().replace(",", " ,"), *rows[::-1], ",,,", ""]).replace(
            ",", separator
        )
        file.write_bytes(text.encode("utf-8-sig"))
        rebuild_report(file.parent)
        assert (file.parent / "tables/claims.csv").read_bytes() == expected


def test_a_training_run_has_no_report(tmp_path):
    with open_run(tmp_path, "train", {}):
        pass
    with pytest.raises(InputError, match="holds a `train` run"):
        rebuild_report(tmp_path)
