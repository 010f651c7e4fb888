import json
import re

import pandas as pd
import pytest

from predprey_env import evaluate
from predprey_env.analysis.paper import paper_teams
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.experiments.report import rebuild_report
from predprey_env.store.run_folder import open_run
from tests.analysis.episodes import AS_THE_PAPER_SAYS, episodes_with_means
from tests.analysis.models import linear_model


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


def store(out, episodes, steps=1000, task=None, **flags):
    """A folder as `reproduce` leaves it, before its report."""
    config = {
        "task": (task or Task()).model_dump(),
        "training": {"lr": 0.01},
        "evaluation": {"episodes": 300, "steps": steps, "seed": 0, "deterministic": None},
    }
    settings = {"seeds": [0], "config": config, "is_paper_task": True, "is_paper_recipe": True}
    with open_run(out, "reproduce", settings | flags) as folder:
        if episodes is not None:
            folder.write("episodes.csv", episodes.to_csv(index=False).encode())


def test_a_reproduction(tmp_path, capsys):
    episodes, model = episodes_with_means(AS_THE_PAPER_SAYS, AS_THE_PAPER_SAYS), linear_model(0)
    store(tmp_path, episodes)
    model.save(tmp_path / "model_1/model.safetensors")
    rebuild_report(tmp_path)

    printed = capsys.readouterr().out
    expected = episodes.groupby(["model", "team"])["hits"].mean()
    ours = f"{expected['model_1', '3_interceptors']:.2f}"
    assert re.search(rf"3 Interceptors +{ours} .* 1.55 \[1.46, 1.65\] +1.44 \[1.35", printed)
    assert len(re.findall(r"(?m)^supported", printed)) == 6
    assert "Too few models to conclude about training in general" in printed
    means = pd.read_csv(tmp_path / "tables/means.csv", index_col=["model", "team"])
    assert means["mean"].to_dict() == pytest.approx(expected.to_dict())
    assert len(pd.read_csv(tmp_path / "tables/ks_tests.csv")) == 24
    assert (tmp_path / "figures/figure_3.pdf").read_bytes().startswith(b"%PDF")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert {link[0] if link[0] == "#" else link[:5] for link in links} == {"#", "data:"}
    trained, clones = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert clones["label"] == "Clones of 2"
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


@pytest.mark.parametrize(
    ("episodes", "message"),
    [(None, "run `predprey reproduce` on it again"), (pd.DataFrame({"a": [1]}), "is damaged")],
)
def test_missing_or_damaged_tables(tmp_path, episodes, message):
    store(tmp_path, episodes)
    with pytest.raises(InputError, match=message):
        rebuild_report(tmp_path)


def test_a_training_run_has_no_report(tmp_path):
    with open_run(tmp_path, "train", {}):
        pass
    with pytest.raises(InputError, match="holds a `train` run"):
        rebuild_report(tmp_path)
