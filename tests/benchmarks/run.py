"""`make bench`: time the peers and us alternately, and print the ratios as Markdown.

    python -m tests.benchmarks.run [--rounds N] [GROUP ...]

Run it on an idle Linux machine with at least two cores.
"""

import argparse
import statistics
import sys
import tempfile
from functools import partial

from tests.benchmarks.contestants import (
    PREDPREY,
    case,
    cold_wall_time,
    command,
    memory_trace,
    reported,
    reported_by_two,
    wall_time,
)  # fmt: skip

EVALUATE = (PREDPREY, "evaluate", "--predators", "model_1", "--prey", "model_1")
SIZES = {
    "2 predators": {"predators": 2},
    "12 predators": {"predators": 12},
    "3 prey, 2 obstacles": {"prey": 3, "obstacles": 2},
}


def inner(who, name, cores, **options):
    return partial(reported, case(who, name, **options), cores)


def both(label, peer, name, cores, **options):
    """A row in which we and the peer run the case of one name."""
    return label, inner("ours", name, cores, **options), inner(peer, name, cores, **options)


def whole(words, cores=2):
    return partial(wall_time, words, cores)


def env():
    yield both("`ParallelEnv.step` / mpe2", "mpe2", "parallel_step", 1)
    for envs in (1, 16, 1024, 65_536):
        label, ours, stepped = both(
            f"`BatchEnv.step`, {envs:,} / JaxMARL", "jax", "batch_step", 1, envs=envs
        )
        yield label, ours, stepped
        yield f"{label}'s scan", ours, inner("jax", "batch_step", 1, envs=envs, scan=True)
    yield both("`render` / mpe2", "mpe2", "frame", 1)


def evaluation():
    yield both("`evaluate` / JaxMARL's warm scan", "jax", "evaluate", 2)
    script = case("jax", "evaluate", repeats=0)
    yield "`predprey evaluate` / a JaxMARL script", whole(command(*EVALUATE)), whole(script)


def training():
    jax_update = inner("jax", "train", 1, vectorised=False, play=False)
    yield "one update / JAX", inner("ours", "train", 1, part="update"), jax_update
    jax_loop = inner("jax", "train", 2, vectorised=True)
    yield (
        "`Algorithm.train()` / JAX, per 100 steps",
        inner("ours", "train", 2, part="whole"),
        jax_loop,
    )


def start_up():
    import_torch = command(sys.executable, "-c", "import torch")
    yield (
        "`predprey --help` / `import torch`",
        whole(command(PREDPREY, "--help")),
        whole(import_torch),
    )
    first, mpe2 = (case(who, "first_step") for who in ("ours", "mpe2"))
    yield "import and first step / mpe2", whole(first), whole(mpe2)
    yield "the same, cold numba cache / mpe2", partial(cold_wall_time, first, 2), whole(mpe2)
    cold = partial(cold_wall_time, command(*EVALUATE), 2)
    yield "`predprey evaluate`, cold / JaxMARL", cold, whole(case("jax", "evaluate", repeats=0))


def untuned():
    for label, sizes in SIZES.items():
        yield both(f"`ParallelEnv.step`, {label} / mpe2", "mpe2", "parallel_step", 1, **sizes)
        yield both(
            f"`BatchEnv.step`, {label} / JaxMARL", "jax", "batch_step", 1, envs=1024, **sizes
        )
    for options in (
        {"episodes": 7},
        {"episodes": 10_000},
        {"width": 32},
        {"width": 256, "episodes": 300},
    ):
        label = ", ".join(f"{name} {value:,}" for name, value in options.items())
        yield both(f"`evaluate`, {label} / JaxMARL", "jax", "evaluate", 2, **options)
    networks = inner("ours", "evaluate", 2)
    for label, team in {
        "a scripted team": ["interceptor", "interceptor", "chaser"],
        "a mixed team": ["model_1:predator_0", "interceptor", "chaser"],
        "with a callable": ["model_1:predator_0", "model_1:predator_1", "callable"],
    }.items():
        yield (
            f"`evaluate`, {label} / our four networks",
            inner("ours", "evaluate", 2, team=team),
            networks,
        )
    for options in ({"width": 32}, {"width": 256}, {"batch": 100}, {"batch": 4096}):
        ((name, value),) = options.items()
        peer = inner("jax", "train", 1, vectorised=False, play=False, **options)
        yield (
            f"one update, {name} {value} / JAX",
            inner("ours", "train", 1, part="update", **options),
            peer,
        )
    paper = inner("ours", "train", 2, part="whole")
    for label, options in (SIZES | {"a remote runner": {"runners": 1}}).items():
        yield (
            f"`train()`, {label} / our `paper`",
            inner("ours", "train", 2, part="whole", **options),
            paper,
        )
    side_by_side = partial(reported_by_two, case("ours", "train", part="whole"), 2)
    one_core = inner("ours", "train", 1, part="whole")
    yield "`train()`, two on two cores / one on one", side_by_side, one_core


def overhead():
    print(f"RLlib's overhead in `train()`: {inner('ours', 'train', 2, part='overhead')():.1%}")
    peaks = [
        max(memory_trace(command(*EVALUATE, "--steps", steps), 2)[1]) for steps in (1000, 20_000)
    ]
    print("Peak memory of `predprey evaluate` at 1000 and 20,000 steps:", *map(megabytes, peaks))
    return ()


def whole_training():
    """Once only, since it takes minutes."""
    with tempfile.TemporaryDirectory() as out:
        seconds, trace = memory_trace(command(PREDPREY, "train", "--out", out), 2, "train_model")
    print_row("`predprey train` / BenchMARL", seconds, inner("benchmarl", "train", 2)())
    # The buffer is full two fifths of the way through.
    figures = map(megabytes, (max(trace), trace[len(trace) * 3 // 5], trace[-3]))
    print("Memory of that training at its peak, at 60% and at the end:", *figures)
    return ()


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def duration(seconds):
    unit, scale = next(
        u for u in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)) if seconds * u[1] >= 1
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_row(label, ours, other):
    print(f"| {label} | {duration(ours)} | {duration(other)} | {other / ours:.3g}× |", flush=True)


def main():
    groups = {
        g.__name__: g
        for g in (env, evaluation, training, start_up, untuned, whole_training, overhead)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(groups)}; default all")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    wall_time(command(*EVALUATE), 2)  # Fills numba's cache.
    print("| ours / other | ours | other | times as fast |\n|---|---|---|---|")
    for name in arguments.groups or groups:
        for label, *contestants in groups[name]():
            rounds = [[measure() for measure in contestants] for _ in range(arguments.rounds)]
            print_row(label, *map(statistics.median, zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
