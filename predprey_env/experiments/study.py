"""`predprey study`: the paper's open questions, answered for a set of trained models."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from predprey_env.analysis.subject import Subject, ring
from predprey_env.base.code import code_hash
from predprey_env.base.errors import InputError, require_extra
from predprey_env.base.machine import on_cluster, require_memory
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.progress import Bars
from predprey_env.experiments.report import write_report
from predprey_env.experiments.study_models import (
    describe,
    load_guests,
    load_subjects,
    study_task,
    weights_hash,
)
from predprey_env.experiments.study_origins import content_hashes, evident_traits
from predprey_env.experiments.study_parts import (
    REPLAYED_MODEL,
    Part,
    model_folder,
    plan,
    register,
    run_part,
)
from predprey_env.experiments.study_upgrade import upgrade
from predprey_env.policies.identity import fingerprint
from predprey_env.report.topic import read_topics
from predprey_env.report.topics import TOPICS
from predprey_env.store.run_folder import RunFolder, open_run

_PAPER = Trial()
SURVEY_EPISODES = 256
# About what the report holds in memory for a row of a stored table.
_ROW_BYTES = 300


def _require_room(subject: Subject, trial: Trial) -> None:
    whole = trial.episodes + trial.steps
    rows = sum(
        len(t.matches(subject)) * (whole if t.whole else subject.survey.episodes) for t in TOPICS
    )
    sizes = f"{trial.episodes:,} episodes of {trial.steps:,} steps"
    require_memory(_ROW_BYTES * rows * len(subject.models), f"a study with {sizes}")


def _run(parts: Sequence[Part]) -> Iterator[dict[str, tuple[bytes, int]]]:
    if not (parts and on_cluster()):
        return map(run_part, parts)
    require_extra("train", "A study on a Ray cluster")
    from predprey_env.cluster.tasks import spread

    return (files for _, files in spread(run_part, [(part,) for part in parts]))


def _play_missing(folder: RunFolder, parts: Sequence[Part]) -> None:
    missing = [part for part in parts if not all(map(folder.exists, part.files))]
    with Bars() as bars:
        bars.show("playing", len(parts) - len(missing), len(parts))
        for done, files in enumerate(_run(missing), len(parts) - len(missing) + 1):
            folder.record.setdefault("rows", {}).update({k: n for k, (_, n) in files.items()})
            folder.save_record()
            # Missing files go last, so that a part which is cut short is still missing one.
            for name in sorted(files, key=folder.exists, reverse=True):
                folder.write(name, files[name][0])
            bars.show("playing", done, len(parts))


def study(
    out: str | Path,
    models: Sequence[str | Path] | None = None,
    *,
    episodes: int = _PAPER.episodes,
    steps: int = _PAPER.steps,
    seed: int = _PAPER.seed,
    survey_episodes: int = SURVEY_EPISODES,
    switcher: str | Path | None = None,
    topics: Sequence[Any] = (),
    **options: Any,
) -> None:
    """Play and measure every team, then write the report. A rerun skips the finished parts.

    The paper's teams play `episodes` episodes, and the many others the first `survey_episodes`
    of those. `models` defaults to the shipped ten, and `switcher` to the shipped Switcher.
    `topics` are added to the usual ones, and `options` change the task, as for `evaluate`.
    """
    trial = Trial.parse({"episodes": episodes, "steps": steps, "seed": seed})
    try:
        survey = trial.replace(episodes=survey_episodes)
    except InputError as error:
        raise InputError(f"survey_{error}") from None
    survey = survey if survey.episodes < trial.episodes else trial
    studied, topics = load_subjects(models, options), read_topics(topics)
    task = study_task(studied, trial, options)
    guests = load_guests(switcher, studied, task)
    order = ring(list(map(weights_hash, studied))).tolist()
    subjects = [Subject(studied, row, guests, task, survey) for row in order]
    _require_room(subjects[0], trial)
    entries = register(topics, subjects)
    by_part = {model_folder(index): model for index, model in enumerate(studied)}
    settings = {
        "models": {part: describe(model) for part, model in by_part.items()},
        "guests": {role: describe(guest) for role, guest in guests.items()},
        "task": task.model_dump(mode="json"),
        "evaluation": trial.model_dump(),
        "survey_episodes": survey.episodes,
    }
    inputs = {model.name: fingerprint(model) for model in [*studied, *guests.values()]}
    if task.scenario:
        inputs["the scenario"] = code_hash(task.scenario)
    with open_run(out, "study", settings, None, inputs, partial(upgrade, subjects)) as folder:
        folder.record["topics"] = entries
        folder.record["traits"] = list(map(evident_traits, studied))
        folder.record["hashes"] = list(map(content_hashes, studied))
        own = {
            entry["folder"]: topic for entry, topic in zip(entries.values(), topics, strict=True)
        }
        _play_missing(folder, list(plan(subjects, trial, own)))
        folder.write(REPLAYED_MODEL, studied[0].to_bytes())
        folder.seal(REPLAYED_MODEL)
        write_report(folder, task, topics)
