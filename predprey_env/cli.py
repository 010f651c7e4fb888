"""The `predprey` command: arguments and dispatch. Each command imports only what it needs."""

import signal
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, PredPreyError, require_extra

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Three predators chase a faster prey: train, evaluate, study, watch and play.",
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


def _task_options(settings: list[str] | None) -> dict[str, Any]:
    from predprey_env.env.task import Task

    options = {}
    for setting in settings or []:
        name, _, value = setting.lower().partition("=")
        try:
            parsed = None if value.strip() == "none" else tomllib.loads(f"v = {value}")["v"]
        except tomllib.TOMLDecodeError:
            raise InputError(
                f"--set takes OPTION=VALUE with a number, true, false or none, got {setting!r}"
            ) from None
        options[name.strip().replace("-", "_")] = parsed
    Task.parse(options)
    return options


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _summarise(table: "pd.DataFrame") -> None:
    hits = table["hits"]
    error = f" ± {hits.sem():.3g} (standard error)" if len(hits) > 1 else ""
    if len(hits):
        print(f"{hits.mean():.4g}{error} hits per episode, over {len(hits):,}")
        print(f"{table['contacts'].mean():.4g} separate contacts per episode")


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
def evaluate(
    predators: Predators,
    prey: Prey,
    episodes: Episodes = defaults.EPISODES,
    steps: Steps = defaults.STEPS,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A CSV file, with a row per episode.")] = None,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
) -> None:
    """Play a team against a prey and count the hits."""
    from contextlib import nullcontext

    from predprey_env.base.files import replacing
    from predprey_env.evaluation.episodes import evaluate

    # Opened first, so that an unwritable file is refused before the work.
    with replacing(out) if out else nullcontext() as file:
        table = evaluate(
            predators, prey, episodes, steps, seed, deterministic=deterministic,
            **_task_options(options),
        )  # fmt: skip
        if file:
            table.to_csv(file, index=False)
    _summarise(table)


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
) -> None:
    """Answer the paper's open questions for a set of models, in an HTML report."""
    from predprey_env.experiments.study import study

    sizes = _given(episodes=episodes, survey_episodes=survey_episodes, steps=steps)
    study(out or "runs/study", models, seed=seed, switcher=switcher, **sizes)


@app.command()
def report(folder: Annotated[str, typer.Argument(help="Of reproduce or study.")]) -> None:
    """Rebuild a run's tables, figures and report.html from its stored episodes."""
    from predprey_env.experiments.report import rebuild_report

    rebuild_report(folder)


@app.command()
def watch(
    predators: Predators = defaults.SHOWN_MODEL,
    prey: Prey = defaults.SHOWN_MODEL,
    episodes: Episodes = defaults.WATCH_EPISODES,
    steps: Steps = defaults.WATCH_STEPS,
    seed: Seed = 0,
    gif: Annotated[Path | None, typer.Option(help="Save a GIF; needs no display.")] = None,
    size: Size = None,
    speed: Speed = 1.0,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
) -> None:
    """Watch a team in a window, or save a GIF."""
    from predprey_env.viewer.watch import watch

    table = watch(
        predators, prey, episodes=episodes, steps=steps, seed=seed, gif=gif, size=size,
        speed=speed, deterministic=deterministic, **_task_options(options),
    )  # fmt: skip
    _summarise(table)


@app.command()
def play(
    seat: Annotated[str, typer.Option(help="The agent that you steer.")] = "predator_0",
    predators: Predators = defaults.SHOWN_MODEL,
    prey: Prey = defaults.SHOWN_MODEL,
    episodes: Episodes = defaults.PLAY_EPISODES,
    steps: Steps = defaults.PLAY_STEPS,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A CSV file. [default: a new one]")] = None,
    size: Size = None,
    speed: Speed = 1.0,
    deterministic: Deterministic = None,
    options: TaskOptions = None,
) -> None:
    """Take a seat yourself, by keyboard or mouse."""
    from predprey_env.viewer.play import play

    table = play(
        seat, predators, prey, episodes=episodes, steps=steps, seed=seed, out=out, size=size,
        speed=speed, deterministic=deterministic, **_task_options(options),
    )  # fmt: skip
    _summarise(table)
    if table.attrs["path"]:
        print(f"Saved in {table.attrs['path']}")


@app.command()
def job_file() -> None:
    """Print where the job file for `ray job submit --runtime-env` is."""
    from predprey_env.base.files import shipped_folder

    print(shipped_folder("rllib_configs") / "job.yaml")


def main() -> None:
    # As for Ctrl-C: locks are released and Ray is shut down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (PredPreyError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
