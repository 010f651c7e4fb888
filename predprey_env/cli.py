"""The `predprey` command: arguments and dispatch. Each command imports only what it needs."""

import gc
import io
import signal
import sys
import warnings
from collections.abc import Mapping
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, PredPreyError, require_extra, suggest

if TYPE_CHECKING:
    from predprey_env.evaluation.episodes import Trial
    from predprey_env.policies.lineup import Lineup

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Three predators chase a faster prey: train, compare, evaluate, study, watch and play.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _count(text: str) -> int:
    """A whole number, which may be written as 1e6."""
    if text.strip().isdigit():
        return int(text)
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def _whole(description: str) -> Any:
    return typer.Option(parser=lambda text: _count(str(text)), metavar="N", help=description)


Config = Annotated[str, typer.Option(help="A preset's name, or a TOML file of overrides.")]
Out = Annotated[
    str | None, typer.Option(help="A folder or storage URI. Rerun to resume. [default: in runs/]")
]
Predators = Annotated[
    str,
    typer.Option(
        help="A policy per seat, as in chaser,interceptor,model_1:predator_0; or a model."
    ),
]
Prey = Annotated[str, typer.Option(help="A policy per prey, or a model.")]
Episodes = Annotated[int, _whole("How many episodes.")]
Steps = Annotated[int, _whole("Steps in each episode.")]
Seed = Annotated[int, _whole("The same seed gives the same episodes.")]
Size = Annotated[int | None, _whole("The picture's side in pixels.")]
Speed = Annotated[float, typer.Option(help="Times real time.")]
Deterministic = Annotated[
    bool | None,
    typer.Option("--deterministic/--sampled", help="How trained actors act. [default: as saved]"),
]
TaskOptions = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="Change the task. May be repeated."),
]
Scenario = Annotated[
    str | None, typer.Option(metavar="FILE.py:NAME", help="Your subclass of Scenario.")
]
Topics = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE.py:NAME", help="A topic of your own. May be repeated."),
]


def _value(text: str) -> Any:
    """What was typed after OPTION=. The task refuses text that is no value of that option."""
    text = text.strip()
    if "," in text or text.startswith(("[", "(")):
        return [_value(part) for part in text.strip("[](),").split(",")]
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _task_options(settings: list[str] | None, scenario: str | None) -> dict[str, Any]:
    from predprey_env.env.task import Task

    options = _given(scenario=scenario)
    for setting in settings or []:
        name, _, text = (part.strip() for part in setting.partition("="))
        name = name.lower().replace("-", "_")
        if not text:
            raise InputError(f"--set takes OPTION=VALUE, got {setting!r}")
        if name not in Task.model_fields:
            raise InputError(f"unknown option {name!r}; {suggest(name, Task.model_fields)}")
        value = text if name == "scenario" and ":" in text else _value(text)
        if options.get(name, value) is not value and options[name] != value:
            raise InputError(f"{name} is set twice, to {options[name]} and to {value}")
        options[name] = value
    return options


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _trial(**settings: Any) -> "Trial":
    from predprey_env.evaluation.episodes import Trial

    return Trial.parse(settings)


def _beside(out: str | None) -> Any:
    """A context in which printed lines stay out of a file that is written to a stream."""
    from predprey_env.base.files import is_stream, typed_path

    return redirect_stdout(sys.stderr) if out and is_stream(typed_path(out)) else nullcontext()


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _summarise(columns: Mapping[str, Any], lineup: "Lineup | None" = None) -> None:
    hits, steps = columns["hits"], columns["steps"]
    if not len(hits):
        return
    error = ""
    if len(hits) > 1:
        error = f" ± {hits.std(ddof=1) / len(hits) ** 0.5:.3g} (standard error)"
    is_even = steps.min() == steps.max()
    length = _counted(steps.max(), "step") if is_even else f"{steps.mean():.4g} steps on average"
    episodes = _counted(len(hits), "episode")
    print(f"{hits.mean():.4g}{error} hits per episode, over {episodes} of {length}")
    if "contacts" in columns:
        print(f"{columns['contacts'].mean():.4g} separate contacts per episode")
    sampling = lineup.sampling() if lineup else {}
    for samples, manner in (True, "sampled their actions"), (False, "acted deterministically"):
        if seats := [agent for agent in sampling if sampling[agent] == samples]:
            which = "" if len(seats) == len(sampling) else f" on {', '.join(seats)}"
            print(f"Trained actors{which} {manner}")


@app.command()
def reproduce(
    models: Annotated[int, _whole("How many models to train.")] = defaults.MODELS,
    config: Config = defaults.PRESET,
    out: Out = None,
    seed: Annotated[int, _whole("The first model's seed.")] = 0,
) -> None:
    """Train models, evaluate the paper's eight teams, and print its results beside ours."""
    require_extra("train", "predprey reproduce")
    from predprey_env.experiments.reproduce import reproduce

    out = out or f"runs/reproduce-{Path(config).stem}-{models}-from-seed-{seed}"
    print(f"Results are in {reproduce(out, config, models, seed)}")


@app.command()
def train(config: Config = defaults.PRESET, seed: Seed = 0, out: Out = None) -> None:
    """Train one model through RLlib."""
    require_extra("train", "predprey train")
    from predprey_env.experiments.train import train

    out = out or f"runs/train-{Path(config).stem}-seed-{seed}"
    print(f"The model is in {train(out, config, seed)}")


@app.command()
def compare(
    config: Annotated[str, typer.Option(help="A preset's name, or a TOML file of conditions.")],
    out: Out = None,
) -> None:
    """Train conditions and seeds, score them against unmet opponents, and say which do better."""
    require_extra("train", "predprey compare")
    from predprey_env.experiments.compare import compare

    compare(out or f"runs/compare-{Path(config).stem}", config)


@app.command()
def exploit(
    model: Annotated[str, typer.Argument(help="A model's name, file or run folder.")],
    out: Out = None,
    config: Config = defaults.RESPONSE_PRESET,
    seed: Annotated[int, _whole("The responses' seed.")] = 0,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Train a best response to each of a model's sides, and say how far its score moves."""
    require_extra("train", "predprey exploit")
    from predprey_env.experiments.exploit import exploit

    out = out or f"runs/exploit-{Path(model).stem}-seed-{seed}"
    folder = exploit(model, out, config, seed, **_task_options(options, scenario))
    print(f"The responses are in {folder}")


@app.command()
def evaluate(
    predators: Predators,
    prey: Prey,
    episodes: Episodes = defaults.EPISODES,
    steps: Steps = defaults.STEPS,
    seed: Seed = 0,
    out: Annotated[str | None, typer.Option(help="A CSV file, with a row per episode.")] = None,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Play a team against a prey and count the hits."""
    from predprey_env.base.files import replacing
    from predprey_env.evaluation.table import count_hits, episode_columns, episode_table
    from predprey_env.evaluation.warmup import warm_up

    trial = _trial(episodes=episodes, steps=steps, seed=seed, deterministic=deterministic)
    lineup = trial.line_up(predators, prey, _task_options(options, scenario))
    # Opened first, so that an unwritable file is refused before the work.
    with nullcontext() if out is None else replacing(out, lineup.files()) as file:
        warm_up(lineup)
        blocks = trial.play(lineup, count_hits)
        if file:
            episode_table(lineup.task, blocks, range(episodes)).to_csv(file, index=False)
    with _beside(out):
        _summarise(episode_columns(lineup.task, blocks), lineup)


@app.command()
def record(
    predators: Predators,
    prey: Prey,
    out: Annotated[
        str, typer.Option(help="An .npz file of arrays, or a table in a .csv or .parquet file.")
    ],
    episodes: Episodes = defaults.RECORD_EPISODES,
    steps: Steps = defaults.STEPS,
    seed: Seed = 0,
    observations: Annotated[
        bool, typer.Option("--observations", help="Put them in a table too; arrays have them.")
    ] = False,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Play as evaluate does, and save every step."""
    from predprey_env.base.files import replacing
    from predprey_env.evaluation.recording import file_format, record_lineup
    from predprey_env.evaluation.warmup import warm_up

    trial = _trial(episodes=episodes, steps=steps, seed=seed, deterministic=deterministic)
    lineup = trial.line_up(predators, prey, _task_options(options, scenario))
    with replacing(out, lineup.files()) as file:
        suffix = file_format(out)
        warm_up(lineup)
        recording = record_lineup(trial, lineup)
        recording.write(file, suffix, observations)
    hits = recording.hits[..., : lineup.task.num_predators].sum(axis=(1, 2))
    with _beside(out):
        _summarise({"hits": hits, "steps": recording.played.sum(axis=1) - 1}, lineup)
        print(f"Saved in {out}")


@app.command()
def study(
    models: Annotated[
        list[str] | None,
        typer.Argument(help="Model names, files or run folders. [default: the shipped ten]"),
    ] = None,
    out: Out = None,
    episodes: Annotated[int | None, _whole("Episodes for each of the paper's teams.")] = None,
    survey_episodes: Annotated[int | None, _whole("Episodes for each other team.")] = None,
    steps: Annotated[int | None, _whole("Steps in each episode.")] = None,
    seed: Seed = 0,
    switcher: Annotated[str | None, typer.Option(help="[default: the shipped one]")] = None,
    topic: Topics = None,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Answer the paper's open questions for a set of models, in an HTML report."""
    from predprey_env.experiments.study import study

    sizes = _given(episodes=episodes, survey_episodes=survey_episodes, steps=steps)
    study(
        out or "runs/study", models, seed=seed, switcher=switcher, topics=topic or (), **sizes,
        **_task_options(options, scenario),
    )  # fmt: skip


@app.command()
def report(
    folder: Annotated[str, typer.Argument(help="Of reproduce, study, compare or exploit.")],
    topic: Topics = None,
) -> None:
    """Rebuild a run's tables, figures and report.html from its stored episodes."""
    from predprey_env.experiments.report import rebuild_report

    rebuild_report(folder, topic or ())


@app.command()
def watch(
    predators: Predators = defaults.SHOWN_MODEL,
    prey: Prey = defaults.SHOWN_MODEL,
    episodes: Episodes = defaults.WATCH_EPISODES,
    steps: Steps = defaults.WATCH_STEPS,
    seed: Seed = 0,
    gif: Annotated[str | None, typer.Option(help="Save a GIF; needs no display.")] = None,
    size: Size = None,
    speed: Speed = 1.0,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Watch a team in a window, or save a GIF."""
    from predprey_env.viewer.watch import watch

    table = watch(
        predators, prey, episodes=episodes, steps=steps, seed=seed, gif=gif, size=size,
        speed=speed, deterministic=deterministic, **_task_options(options, scenario),
    )  # fmt: skip
    with _beside(gif):
        _summarise(table)


@app.command()
def play(
    seat: Annotated[str, typer.Option(help="The agent that you steer.")] = "predator_0",
    predators: Predators = defaults.SHOWN_MODEL,
    prey: Prey = defaults.SHOWN_MODEL,
    episodes: Episodes = defaults.PLAY_EPISODES,
    steps: Steps = defaults.PLAY_STEPS,
    seed: Seed = 0,
    out: Annotated[str | None, typer.Option(help="A CSV file. [default: a new one]")] = None,
    size: Size = None,
    speed: Speed = 1.0,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
    scenario: Scenario = None,
) -> None:
    """Take a seat yourself, by keyboard or mouse."""
    from predprey_env.viewer.play import play

    table = play(
        seat, predators, prey, episodes=episodes, steps=steps, seed=seed, out=out, size=size,
        speed=speed, deterministic=deterministic, **_task_options(options, scenario),
    )  # fmt: skip
    with _beside(out):
        _summarise(table)
        if table.attrs["path"]:
            print(f"Saved in {table.attrs['path']}")


@app.command()
def job_file() -> None:
    """Print where the job file for `ray job submit --runtime-env` is."""
    from predprey_env.base.files import shipped_folder

    print(shipped_folder("rllib_configs") / "job.yaml")


def main() -> None:
    # Imports make many lasting objects, which Python would search for garbage again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # As for Ctrl-C: locks are released and Ray is shut down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # It may not be able to hold a name.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            app()
    except (PredPreyError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # Or Python would search them once more on its way out.


if __name__ == "__main__":
    main()
