import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import predprey_env
from predprey_env import cli
from predprey_env.policies.model import load_model
from tests.env.scenarios import Tiring, write_scenarios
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


SHORT = ("--predators", "model_1", "--prey", "evader", "--episodes", 3, "--steps", 20)


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        ("dt=.05", {"dt": 0.05}),
        ("dt = 5E-2", {"dt": 0.05}),
        ("arena_size=+2.", {"arena_size": 2}),
        ("terminate-on-capture=TRUE", {"terminate_on_capture": True}),
        ("sensor_range=None", {"sensor_range": None}),
        ("predator_radius=[.2, 0.1,.3]", {"predator_radius": [0.2, 0.1, 0.3]}),
        ("predator_radius=.2,0.1,.3", {"predator_radius": [0.2, 0.1, 0.3]}),
        ("prey_radius=[.2]", {"prey_radius": [0.2]}),
    ],
)
def test_set_takes_values_as_people_type_them(predprey, typed, options):
    assert predprey("record", *SHORT, "--set", typed, "--out", "r.npz")[0] == 0
    assert np.load("r.npz")["task"] == predprey_env.Task(max_cycles=20, **options).model_dump_json()


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ((), "Trained actors sampled their actions"),
        (("--deterministic",), "Trained actors acted deterministically"),
        (("--predators", "chaser,chaser,chaser"), "separate contacts per episode"),
    ],
)
def test_the_summary_says_how_the_episodes_were_played(predprey, arguments, line):
    lines = predprey("evaluate", *SHORT, *arguments)[1].splitlines()
    assert lines[0].endswith("hits per episode, over 3 episodes of 20 steps")
    assert lines[-1].endswith(line)


@pytest.mark.parametrize("command", ["evaluate", "record"])
@pytest.mark.parametrize("out", ["m/model.safetensors", "link.csv", "mine.py"])
def test_an_input_is_never_the_output(predprey, tmp_path, command, out):
    load_model("model_1").save("m/model.safetensors")
    (tmp_path / "link.csv").symlink_to("m/model.safetensors")
    (tmp_path / "mine.py").write_text("def drift(seen): return seen[:, :2]")
    before = (tmp_path / out).read_bytes()
    teams = "--predators", "chaser,chaser,mine.py:drift", "--prey", "m"
    assert "it is an input" in predprey(command, *teams, "--out", out)[0]
    assert (tmp_path / out).read_bytes() == before


def test_out_may_be_a_link_a_pipe_or_under_home(predprey, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "link.csv").symlink_to("target.csv")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    printed = [predprey("evaluate", *SHORT, "--out", o)[1] for o in ("~/x.csv", "link.csv", "pipe")]
    table = (tmp_path / "home/x.csv").read_bytes()
    assert table == (tmp_path / "target.csv").read_bytes() == os.read(reader, 9999)
    os.close(reader)
    assert table.startswith(b"episode,hits,")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "pipe").is_fifo()
    assert not printed[-1]  # The stream might be the standard output.


def test_record_writes_what_the_function_returns(predprey, tmp_path):
    recording = predprey_env.record("model_1", "evader", 3, 20)
    for out in "r.csv", "r.parquet", "r.NPZ":
        assert predprey("record", *SHORT, "--observations", "--out", out)[1].endswith(f"{out}\n")
    frame = recording.to_frame(observations=True)
    assert (tmp_path / "r.csv").read_text() == frame.to_csv(index=False)
    pd.testing.assert_frame_equal(pd.read_parquet("r.parquet"), frame)
    np.testing.assert_equal(dict(np.load("r.NPZ")), recording.to_arrays())


@pytest.mark.parametrize("flag", ["--scenario=", "--set=scenario="])
def test_a_scenario_is_named_by_its_file(predprey, tmp_path, flag):
    write_scenarios(tmp_path).rename("My, Tasks.py")
    arguments = "evaluate", *SHORT, "--steps", 200, f"{flag}My, Tasks.py:Tiring", "--out"
    assert "it is an input" in predprey(*arguments, "My, Tasks.py")[0]
    predprey(*arguments, "t.csv")
    expected = predprey_env.evaluate("model_1", "evader", 3, 200, scenario=Tiring)
    assert (tmp_path / "t.csv").read_text() == expected.to_csv(index=False)


def test_a_name_that_the_output_cannot_encode_is_no_error(predprey, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert predprey("record", *SHORT, "--out", "模型.npz")[0] == 0


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_plain_line(monkeypatch, capsys):
    arguments = ["predprey", "evaluate", *map(str, SHORT), "--set", "prey_max_speed=2"]
    monkeypatch.setattr(sys, "argv", arguments)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("warning: prey_max_speed=2 is out of reach")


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
        ("evaluate --predators model_1 --prey model_1 --out .", "it is a folder"),
        ("evaluate --predators model_1 --prey model_1 --set dt=fast", "dt: should be a valid num"),
        ("evaluate --predators model_1 --prey model_1 --set dt=0,05", "dt: should be a valid num"),
        ("evaluate --predators model_1 --prey model_1 --set dt=1 --set DT=2", "dt is set twice"),
        ("record --predators model_1 --prey model_1 --episodes 1e9 --out a/r.npz", "would need"),
        ("record --predators model_1 --prey model_1 --out a/r.h5", "is an .npz, .csv or .parquet"),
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


@pytest.mark.slow
def test_a_first_run_compiles_the_physics_elsewhere_and_finds_it_in_the_cache(tmp_path):
    code = """
from predprey_env import cli
from predprey_env.env import physics
from predprey_env.kernels import warmup
warmup.usable_cores = lambda: 2
cli.app("evaluate --predators model_1 --prey model_1 --episodes 2".split(), standalone_mode=False)
print(len(physics.move.stats.cache_hits), len(physics.move.stats.cache_misses))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert printed.endswith("1 0\n")


def test_help_and_evaluate_load_neither_torch_nor_ray_nor_pygame():
    code = """
import sys
from predprey_env.cli import app
app(["--help"], standalone_mode=False)
print("after help:", {"numba", "pandas", "torch", "ray", "pygame"} & sys.modules.keys())
app("evaluate --predators model_1 --prey model_1 --episodes 2".split(), standalone_mode=False)
print("after evaluate:", {"pandas", "torch", "ray", "pygame"} & sys.modules.keys())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "after help: set()" in printed
    assert "after evaluate: set()" in printed
