"""`predprey study`: the paper's open questions, answered for a set of trained models."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

from predprey_env.base.errors import InputError, require_extra
from predprey_env.base.machine import on_cluster
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report import write_report
from predprey_env.experiments.study_models import (
    describe,
    describe_guest,
    load_subjects,
    load_switcher,
    shipped_guest,
)
from predprey_env.experiments.study_parts import REPLAYED_MODEL, Part, model_folder, plan, run_part
from predprey_env.store.run_folder import open_run

_PAPER = Trial()
SURVEY_EPISODES = 256


def _run(parts: Sequence[Part]) -> Iterator[dict[str, bytes]]:
    if not (parts and on_cluster()):
        return map(run_part, parts)
    require_extra("train", "A study on a Ray cluster")
    from predprey_env.cluster.tasks import spread

    return (files for _, files in spread(run_part, [(part,) for part in parts]))


def study(
    out: str | Path,
    models: Sequence[str | Path] | None = None,
    *,
    episodes: int = _PAPER.episodes,
    steps: int = _PAPER.steps,
    seed: int = _PAPER.seed,
    survey_episodes: int = SURVEY_EPISODES,
    switcher: str | Path | None = None,
) -> None:
    """Play and measure every team, then write the report. A rerun skips the finished parts.

    The paper's teams play `episodes` episodes, and the many others the first `survey_episodes`
    of those. `models` defaults to the shipped ten, and `switcher` to the shipped Switcher.
    """
    trial = Trial.parse({"episodes": episodes, "steps": steps, "seed": seed})
    try:
        survey = trial.replace(episodes=survey_episodes)
    except InputError as error:
        raise InputError(f"survey_{error}") from None
    survey = survey if survey.episodes < trial.episodes else trial
    subjects = load_subjects(models)
    candidates = {
        "switcher": load_switcher(switcher, subjects)
        if switcher
        else shipped_guest("switcher", subjects),
        "strong": shipped_guest("strong", subjects),
    }
    guests = {role: guest for role, guest in candidates.items() if guest}
    settings = {
        "models": {model_folder(index): describe(m) for index, m in enumerate(subjects)},
        "guests": {role: describe_guest(guest, subjects) for role, guest in guests.items()},
        "task": subjects[0].task.model_dump(),
        "evaluation": trial.model_dump(),
        "survey_episodes": survey.episodes,
    }
    with open_run(out, "study", settings) as folder:
        folder.write(REPLAYED_MODEL, subjects[0].to_bytes())
        parts = plan(subjects, guests, trial, survey)
        unfinished = [part for part in parts if not all(map(folder.exists, part.files))]
        progress = track(
            _run(unfinished), "Playing", total=len(parts), completed=len(parts) - len(unfinished),
            console=Console(stderr=True),
        )  # fmt: skip
        for files in progress:
            for name, data in files.items():
                folder.write(name, data)
        write_report(folder)
