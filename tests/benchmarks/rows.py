"""What is timed against what. A row's name is its group, a slash and a word."""

import sys
from dataclasses import replace
from typing import NamedTuple

from tests.benchmarks.contestants import PREDPREY, Case, Process, case
from tests.env.scenarios import SOURCE


class Row(NamedTuple):
    label: str
    ours: Case | Process
    other: Case | Process


def both(label, peer, name, cores, **options):
    """A row in which we and the peer run the case of one name."""
    return Row(label, case("env", name, cores, **options), case(peer, name, cores, **options))


def varied(label, who, name, cores, base=None, **change):
    """A row in which we run a case with a change, and without it."""
    base = base or {}
    return Row(label, case(who, name, cores, **base | change), case(who, name, cores, **base))


def predprey(line, **options):
    return Process((PREDPREY, *line.split()), **options)


def configured(command, *lines, files=()):
    """A command on a config file of these lines."""
    files = (("mine.toml", "\n".join(lines)), *files)
    return predprey(f"{command} --config mine.toml", with_memory=True, files=files)


EVALUATE = predprey("evaluate --predators model_1 --prey model_1")
SIZES = {
    "2": ("2 predators", {"num_predators": 2}),
    "12": ("12 predators", {"num_predators": 12}),
    "crowd": ("3 prey, 2 obstacles", {"num_prey": 3, "num_obstacles": 2}),
}
OPTIONS = {
    "bodies": {"predator_radius": [0.05, 0.075, 0.1], "predator_max_speed": [1.2, 1, 0.8]},
    "rewards": {"team_reward": 0.5, "distance_reward": 0.1, "predators_to_hit": 2},
    "noise": {"observation_noise": 0.05},
    "nearest": {"nearest": 2},
}
JAX_UPDATE = {"vectorised": False, "play": False}
JAX_LOOP = case("jax", "maddpg", 2, vectorised=True)
PAPER_UPDATES = 25_000


def env():
    yield "step", both("`ParallelEnv.step` / mpe2", "mpe2", "parallel_step", 1)
    for envs in 1, 16, 1024, 65_536:
        row = both(f"`BatchEnv.step`, {envs:,} / JaxMARL", "jax", "batch_step", 1, envs=envs)
        scan = case("jax", "batch_step", 1, envs=envs, scan=True)
        yield f"batch-{envs}", row
        yield f"scan-{envs}", Row(f"{row.label}'s scan", row.ours, scan)
    yield "render", both("`render` / mpe2", "mpe2", "frame", 1)
    loop, bare = case("env", "policy_loop", 1), case("env", "parallel_step", 1)
    yield "loop", Row("one env and four loaded policies / the env alone", loop, bare)


def task():
    def batch(label, **change):
        return varied(f"{label} / plain", "env", "batch_step", 1, {"envs": 1024}, **change)

    for name, options in OPTIONS.items():
        yield name, batch(f"`BatchEnv.step`, {', '.join(options)}", **options)
    yield "scenario", batch("`BatchEnv.step`, a tiring prey", scenario="Tiring")
    yield "autoreset", batch("`BatchEnv.step`, autoreset", autoreset=True)
    yield "fixed-batch", batch("`BatchEnv.step`, a fixed prey", fixed={"prey_0": "model_1"})
    for name, label, change in (
        ("fixed-step", "a fixed prey", {"fixed": {"prey_0": "model_1"}}),
        ("scenario-step", "a tiring prey", {"scenario": "Tiring"}),
    ):
        label = f"`ParallelEnv.step`, {label} / plain"
        yield name, varied(label, "env", "parallel_step", 1, **change)
    label = "`BatchEnv.step`, 100 predators with `nearest` / without"
    crowd = {"envs": 256, "num_predators": 100}
    yield "nearest-100", varied(label, "env", "batch_step", 1, crowd, nearest=3)


def evaluation():
    for name, episodes in ("paper", 1000), ("1", 1), ("7", 7):
        label = f"`evaluate`, {episodes:,} episodes / JaxMARL's warm scan"
        yield name, both(label, "jax", "evaluate", 2, episodes=episodes)
    label, team = "`evaluate`, a callable / four networks", ["model_1:predator_0"] * 2
    yield "callable", varied(label, "env", "evaluate", 2, {"episodes": 1000}, team=[*team, None])
    recorded, counted = (case("env", name, 2, episodes=1000) for name in ("record", "evaluate"))
    yield "record", Row("`record`, a million steps / `evaluate`", recorded, counted)
    frame = case("env", "record", 2, episodes=1000, as_frame=True)
    yield "frame", Row("`record().to_frame()`, a million steps / `evaluate`", frame, counted)


def update(label, **options):
    ours, peer = case("training", "update", 1, **options), JAX_UPDATE | options
    return Row(f"one update{label} / JAX", ours, case("jax", "maddpg", 1, **peer))


def maddpg():
    yield "update", update("")
    yield "update-100", update(", batch 100", batch=100)
    ours = case("training", "maddpg", 2)
    yield "train", Row("`Algorithm.train()`, per 100 steps / JAX", ours, JAX_LOOP)
    label = "`train()`, MATD3 / `paper`"
    yield "matd3", varied(label, "training", "maddpg", 2, twin_q=True, policy_delay=2)


def mappo():
    for name, epochs in ("ippo", 4), ("ippo-1", 1):
        ours, peer = (case(who, "ippo", 2, epochs=epochs) for who in ("training", "jax"))
        yield name, Row(f"`train()` as IPPO, {epochs} epochs, per step / JAX", ours, peer)
    ours, stock = (case("training", name, 2, epochs=4) for name in ("ippo", "stock_ppo"))
    yield "stock", Row("`train()` as IPPO, per step / RLlib's PPO", ours, stock)
    label = "`train()`, 12 predators, per agent step / 3 predators"
    yield "12", varied(label, "training", "mappo", 2, num_predators=12)
    label = "`train()`, a tiring prey, per agent step / plain"
    yield "scenario", varied(label, "training", "mappo", 2, scenario="Tiring")


def start():
    torch = Process((sys.executable, "-c", "import torch"))
    yield "help", Row("`predprey --help` / `import torch`", predprey("--help"), torch)
    first, mpe2 = (Process(case(who, "first_step", 2)) for who in ("env", "mpe2"))
    script, smoke = Process(case("jax", "evaluate", 2, repeats=0)), predprey("train --config smoke")
    for name, label, ours, other in (
        ("step", "import and first step{} / mpe2", first, mpe2),
        ("evaluate", "`predprey evaluate`{} / a JaxMARL script", EVALUATE, script),
    ):
        yield name, Row(label.format(""), ours, other)
        yield f"{name}-cold", Row(label.format(", empty cache"), replace(ours, cold=True), other)
    label = "`predprey train --config smoke`, empty cache / warm"
    yield "smoke-cold", Row(label, replace(smoke, cold=True), smoke)


def command():
    paper, plain = (predprey(f"train --config {c}", with_memory=True) for c in ("paper", "mappo"))
    tiring = configured(
        "train",
        'extends = "mappo"',
        'task.scenario = "mine.py:Tiring"',
        files=[("mine.py", SOURCE)],
    )
    loop = replace(JAX_LOOP, scale=PAPER_UPDATES)
    yield "paper", Row("`predprey train --config paper` / JAX's loop, extrapolated", paper, loop)
    yield "mappo", Row("`predprey train --config mappo` / `paper`", plain, paper)
    yield "scenario", Row("the same with a tiring prey / `mappo`", tiring, plain)
    label = "`predprey train --config paper` / BenchMARL, extrapolated"
    yield "benchmarl", Row(label, paper, case("benchmarl", "train", 2))
    short = replace(EVALUATE, with_memory=True)
    long = replace(short, command=(*short.command, "--steps", "20000"))
    yield "memory", Row("`predprey evaluate`, 20,000 steps / 1000", long, short)


def sizes():
    """Sizes that nothing was tuned for."""
    for name, (label, size) in SIZES.items():
        step, batch = (f"`{kind}.step`, {label}" for kind in ("ParallelEnv", "BatchEnv"))
        yield f"step-{name}", both(f"{step} / mpe2", "mpe2", "parallel_step", 1, **size)
        yield f"batch-{name}", both(f"{batch} / JaxMARL", "jax", "batch_step", 1, envs=1024, **size)
        label = f"`train()`, {label} / `paper`"
        yield f"train-{name}", varied(label, "training", "maddpg", 2, task=size)
    for width, episodes in (64, 10_000), (32, 1000), (256, 300):
        label = f"`evaluate`, width {width}, {episodes:,} episodes / JaxMARL"
        yield f"evaluate-{width}", both(label, "jax", "evaluate", 2, episodes=episodes, width=width)
    for name, first in ("scripted", "interceptor"), ("mixed", "model_1:predator_0"):
        label, team = f"`evaluate`, a {name} team / four networks", [first, "interceptor", "chaser"]
        yield name, varied(label, "env", "evaluate", 2, {"episodes": 1000}, team=team)
    for name, value in ("width", 32), ("width", 256), ("batch", 4096):
        yield f"update-{value}", update(f", {name} {value}", **{name: value})
    yield (
        "runner",
        varied("`train()`, a remote runner / `paper`", "training", "maddpg", 2, runners=1),
    )
    two, one = replace(case("training", "maddpg", 2), copies=2), case("training", "maddpg", 1)
    yield "two", Row("`train()`, two on two cores / one on one", two, one)
    label = "`train()`, a user's torch actors / `paper`"
    yield "module", varied(label, "training", "maddpg", 2, own_module=True)
    short = 'extends = "mappo"', "training.episodes = 25_600"
    # The shipped predators, in fifty different teams.
    teams = (
        f"model_{n % 10 + 1}:predator_{n // 10 % 3},model_{n // 10 + 1}:predator_1,chaser"
        for n in range(50)
    )
    pool = [f'[[matches]]\npredators = "{team}"' for team in teams]
    many, few = (configured("train", *short, *pool[:size]) for size in (50, 1))
    yield "pool", Row("`predprey train`, a pool of 50 teams / one", many, few)
    study = (
        'extends = "smoke"',
        "[conditions.separate]",
        "[conditions.local]",
        "training.centralized_critic = false",
    )
    many, few = (configured("compare", f"seeds = {seeds}", *study) for seeds in (100, 10))
    yield "compare", Row("`predprey compare`, 200 short runs / 20", many, few)


def gpu():
    """Timed only when named."""
    wide, large = {"hidden_widths": [256, 256]}, {"hidden_widths": [512, 512]}
    for name, label, algorithm, options in (
        ("paper", "`paper`", "maddpg", {}),
        ("256", "MADDPG, width 256", "maddpg", wide),
        ("512", "MADDPG, width 512, batch 4096", "maddpg", large | {"train_batch_size": 4096}),
        ("12", "MADDPG, 12 predators", "maddpg", {"task": {"num_predators": 12}}),
        ("mappo", "`mappo`", "mappo", {}),
        ("mappo-256", "MAPPO, width 256", "mappo", {"training": wide}),
    ):
        label = f"`train()`, {label}: GPU / CPU"
        yield name, varied(label, "training", algorithm, 4, options, gpus=1)


ROWS = {
    f"{group.__name__}/{name}": row
    for group in (env, task, evaluation, maddpg, mappo, start, command, sizes, gpu)
    for name, row in group()
}
