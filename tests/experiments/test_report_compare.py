"""The reports of `compare` and `exploit`, from made-up tables whose answers are known."""

import json
from itertools import product

import pandas as pd
import pytest

from predprey_env.base.errors import InputError
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report import rebuild_report
from predprey_env.report.export import to_csv
from predprey_env.report.replays import replay_of
from predprey_env.store.run_folder import open_run
from tests.report.figures import skip_figures

# What each condition's predators score, and its prey concede. The last name is a formula's.
HITS = {"base": (100, 50), "copy": (101, 50), "-odd": (150, 80)}
KEYS = ["condition", "group", "seed"]
COLUMNS = {
    "scores": ["side", "opponent", "actions", "hits"],
    "cross_play": ["prey_condition", "prey_seed", "actions", "hits"],
    "curves": ["side", "opponent", "steps", "seconds", "hits"],
    "exploits": ["side", "own_hits", "own_hits_error", "hits", "hits_error"],
}


def store(out, command, cells, rows):
    settings = {"evaluation": Trial().model_dump(), "margin": None, "cells": cells}
    settings |= {"sweep": {key: [] for key in cells[0]["values"]}, "notes": ["One run failed."]}
    replay = replay_of(["chaser"] * 3, "evader", Trial(episodes=2, steps=5))
    with open_run(out, command, settings) as folder:
        for name, columns in COLUMNS.items():
            table = pd.DataFrame(rows.get(name, []), columns=KEYS + columns)
            folder.write(f"{name}.csv", to_csv(table).encode())
        folder.write("replays.json", json.dumps({"<b>first": replay}).encode())


def store_comparison(out):
    """Five seeds of each condition, at two values of a sweep that scales all hits."""
    cells, rows = [], {name: [] for name in COLUMNS}
    for scale, (name, sides) in product((1, 2), HITS.items()):
        group = f"task.dt={scale}"
        cells.append({"condition": name, "group": group, "values": {"task.dt": scale}, "task": {}})
        for seed, (side, hits) in product(range(5), zip(("predators", "prey"), sides, strict=True)):
            key, score = (name, group, seed), scale * hits + (seed - 2) / 2
            rows["scores"] += [(*key, side, f"o{n}", "as saved", score + n) for n in (-9, 9)]
            rows["curves"] += [(*key, side, "o", 19 * n, n + seed, score * n) for n in (0, 1)]
            rows["exploits"].append((*key, side, score, 1, 10 + seed, 1))
            if side == "predators":
                rows["cross_play"] += [(*key, k, 0, "as saved", score - HITS[k][1]) for k in HITS]
    store(out, "compare", cells, rows)


def test_a_comparison(tmp_path, capsys):
    store_comparison(tmp_path)
    rebuild_report(tmp_path)
    assert "One run failed." in capsys.readouterr().out
    pairs = pd.read_csv(tmp_path / "tables/pairs.csv")
    assert list(pairs["verdict"]) == [
        *["equivalent", "worse", "worse"] * 2, *["equivalent", "better", "better"] * 2
    ]  # fmt: skip
    assert list(pairs["difference"][:6]) == [-1, -50, -49, -2, -100, -98]
    assert list(pairs["probability_of_improvement"][[1, 6, 7]]) == [0, 0.5, 1]
    assert set(pd.read_csv(tmp_path / "tables/pairs_exploited.csv")["verdict"]) == {"undecided"}
    final = pd.read_csv(tmp_path / "tables/final.csv").iloc[0]
    # The seed is the unit, so the opponents' spread of 18 is not in the interval.
    assert list(final[["seeds", "mean", "mean_low", "interquartile_mean"]]) == pytest.approx(
        [5, 100, 99.018, 100], abs=1e-3
    )
    cross_play = pd.read_csv(tmp_path / "tables/cross_play.csv")
    assert list(cross_play.iloc[2][["predators", "prey", "mean"]]) == ["base", "'-odd", 20]
    assert (tmp_path / "tables/scores.csv").read_bytes() == (tmp_path / "scores.csv").read_bytes()
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {
        "final", "final_exploited", "learning_steps", "learning_seconds", "sweep_task_dt",
        "sweep_task_dt_exploited", "cross_play_1", "cross_play_2",
    }  # fmt: skip
    assert "Replay: &lt;b&gt;first" in (tmp_path / "report.html").read_text(encoding="utf-8")

    tasks = json.loads((tmp_path / "marl_eval.json").read_bytes())["predprey-env"]
    run = tasks["task.dt=1, prey"]["-odd"]["seed_2"]
    assert list(run) == [*(f"step_{k}" for k in range(1, 21)), "absolute_metrics"]
    assert run["step_20"] == {"step_count": 19, "return": [-80]}
    assert run["absolute_metrics"] == {"return": [-71, -89]}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:-1], "lacks rows for the prey of -odd, seed 4"),
        (lambda lines: lines + lines[-1:], "line 122 repeats another"),
        (lambda lines: [line.replace("copy", "mine") for line in lines], "line 22 is of a"),
    ],
)
def test_damaged_scores_are_refused(tmp_path, edit, message):
    store_comparison(tmp_path)
    file = tmp_path / "scores.csv"
    file.write_text("\n".join(edit(file.read_text().splitlines())))
    with pytest.raises(InputError, match=message):
        rebuild_report(tmp_path)


def test_how_exploitable_a_model_is(tmp_path, monkeypatch):
    skip_figures(monkeypatch)
    rows = [("m", "", 0, "predators", 100, 1, 25, 0.5), ("m", "", 0, "prey", None, None, 350, 2)]
    store(tmp_path, "exploit", [{"condition": "m", "group": "", "values": {}}], {"exploits": rows})
    rebuild_report(tmp_path)
    table = (tmp_path / "tables/exploits.tex").read_text(encoding="utf-8").replace("{[}", "[")
    assert "Its predators score & 100 [98.0, 102] & 25.0 [24.0, 26.0] & 0.250" in table
    assert "Its prey concedes & -- & 350 [346, 354] & --" in table
