import subprocess
import sys

import pandas as pd
import pytest

import predprey_env
from predprey_env import cli
from tests.experiments.commands import run


@pytest.fixture
def predprey(monkeypatch, capsys, tmp_path):
    """Runs the command in this process. Returns its exit status or error line, and its output."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["predprey", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    return call


def test_evaluate_writes_what_the_function_returns(predprey, tmp_path):
    out = tmp_path / "résultats: 1" / "table.csv"
    status, printed = predprey(
        "evaluate", "--predators", "Chaser, chaser ,INTERCEPTOR", "--prey", "Model_1:Prey_0",
        "--episodes", "2e1", "--steps", "50", "--seed", "7", "--set", "Prey-Max-Speed = 0.5",
        "--out", out,
    )  # fmt: skip
    team = ["chaser", "chaser", "interceptor"]
    expected = predprey_env.evaluate(team, "model_1:prey_0", 20, 50, 7, prey_max_speed=0.5)
    assert status == 0
    assert out.read_text() == expected.to_csv(index=False)
    assert printed.startswith(f"{expected['hits'].mean():.4g} ±")


def test_a_trained_predator_may_lead_a_list_of_scripted_ones(predprey):
    team = ["model_1:predator_0", "interceptor", "chaser"]
    predprey(
        "evaluate",
        "--predators",
        ",".join(team),
        "--prey",
        "model_1",
        "--episodes",
        3,
        "--out",
        "t",
    )
    assert pd.read_csv("t")["hits"].equals(predprey_env.evaluate(team, "model_1", 3)["hits"])


def test_a_class_named_on_the_command_line_takes_a_seat(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Greedy:\n    def __call__(self, seen):\n        return 1e6 * seen[:, 8:10]\n"
    )
    options = ("--prey", "still", "--episodes", 9, "--steps", 10, "--out", "table.csv")
    run("evaluate", "--predators", "mine:Greedy,mine.py:Greedy,chaser", *options, cwd=tmp_path)
    chasers = predprey_env.evaluate(["chaser"] * 3, "still", 9, 10)
    assert pd.read_csv(tmp_path / "table.csv")["hits"].tolist() == chasers["hits"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate --predators chaser,chaser --prey random", "the team has 2"),
        ("evaluate --predators chasr,chaser,chaser --prey random", "did you mean 'chaser'"),
        (
            "evaluate --predators model_1 --prey model_1 --episodes -3",
            "episodes: should be greater",
        ),
        ("evaluate --predators model_1 --prey model_1 --episodes 1e13", "would need about"),
        ("evaluate --predators model_1 --prey model_1 --set dt=nan", "dt: should be a finite"),
        ("evaluate --predators model_1 --prey model_1 --set dt", "--set takes OPTION=VALUE"),
        ("evaluate --predators model_1 --prey model_1 --set steps=3", "unknown option 'steps'"),
        ("evaluate --predators model_1 --prey model_1 --set num_obstacles=2", "num_obstacles=0"),
        ("evaluate --predators model_1 --prey model_1 --out /dev/null/x.csv", "cannot write"),
        ("train --config smok", "did you mean 'smoke'"),
        ("train --seed -1", "seed must be"),
        ("reproduce --models 0", "models: should be greater"),
        ("report nowhere", "is not a run folder"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(predprey, tmp_path, arguments, message):
    status, _ = predprey(*arguments.split())
    assert status.startswith("error: ")
    assert message in status
    assert "\n" not in status
    assert not list(tmp_path.iterdir())


def test_help_and_evaluate_load_neither_torch_nor_ray_nor_pygame():
    code = """
import sys
from predprey_env.cli import app
app(["--help"], standalone_mode=False)
print("after help:", {"numba", "pandas", "torch", "ray", "pygame"} & sys.modules.keys())
app("evaluate --predators model_1 --prey model_1 --episodes 2".split(), standalone_mode=False)
print("after evaluate:", {"torch", "ray", "pygame"} & sys.modules.keys())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "after help: set()" in printed
    assert "after evaluate: set()" in printed
