"""The shipped tables of the `heterogeneity` preset."""

import pandas as pd
import pytest

from predprey_env import evaluate
from predprey_env.base.files import shipped_folder
from predprey_env.report.conditions import Standing


def shipped(name):
    return pd.read_csv(shipped_folder("baselines") / f"heterogeneity/{name}.csv")


@pytest.mark.parametrize("family", ["sampled", "deterministic", "exploited"])
def test_the_verdicts_follow_from_the_seeds_scores(family):
    rows = shipped("exploits") if family == "exploited" else shipped("scores")
    rows = rows if family == "exploited" else rows[rows["actions"] == family]
    assert rows.groupby("condition")["seed"].nunique().tolist() == [10] * 12
    (table,) = Standing("", "", rows).pairs(margin=0.1)
    stored = shipped("pairs" if family == "sampled" else f"pairs_{family}")
    assert table.data["verdict"].tolist() == stored["verdict"].tolist()
    assert table.data["difference"].tolist() == pytest.approx(stored["difference"].tolist())


@pytest.mark.parametrize(("condition", "model"), [("mappo", "mappo_7"), ("paper", "model_7")])
def test_the_separate_conditions_are_the_shipped_models(condition, model):
    scores = shipped("scores").set_index(["condition", "seed", "opponent", "actions"])["hits"]
    played = evaluate(model, "evader", 256, deterministic=True)["hits"]
    # Another processor may round differently, and so play other episodes.
    assert played.mean() == pytest.approx(
        scores[f"{condition}_separate", 6, "evader", "deterministic"], abs=4 * played.sem()
    )
