"""An experiment's config: a preset, or a TOML file that lists only overrides."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from predprey_env.base.errors import InputError, suggest
from predprey_env.base.files import shipped_folder
from predprey_env.base.settings import Amount, Count, Flag, Folded, Settings, Whole
from predprey_env.env.task import Task, role_of
from predprey_env.evaluation.episodes import Trial
from predprey_env.learning.memory import memory_need
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.transitions import Layout, Seat
from predprey_env.policies.scripted import SCRIPTED

# What a match writes for a seat that learns alone, and for seats that learn one policy together.
LEARNER, SHARED = "learner", "shared"


class Training(Recipe):
    episodes: Count = 100_000
    parallel_episodes: Count = 40
    # If given, the learning predators only choose which of these scripted policies to follow.
    switch_between: tuple[Annotated[str, Folded], ...] = ()


class Match(Settings):
    """Who plays in a round of training. Each team is written as for `evaluate`."""

    predators: str | tuple[str, ...] = LEARNER
    prey: str | tuple[str, ...] = LEARNER


class Resources(Settings):
    """How a run is carried out. None of these changes what it computes."""

    threads: Count | None = None
    env_runners: Whole = 0
    gpus: Amount = 0.0
    checkpoint_seconds: Amount | None = None
    keep_replay: Flag = False

    def seconds_until_checkpoint(self, last_took: float) -> float:
        """Unless the user set it, slow storage is written to less often."""
        if self.checkpoint_seconds is not None:
            return self.checkpoint_seconds
        return max(15.0, 40 * last_took)


class Experiment(Settings):
    task: Task = Task()
    training: Training = Training()
    matches: tuple[Match, ...] = (Match(),)
    evaluation: Trial = Trial()
    resources: Resources = Resources()

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        if self.training.parallel_episodes % max(1, self.resources.env_runners):
            raise ValueError("training.parallel_episodes must be a multiple of env_runners")
        if not self.matches:
            raise ValueError("matches must not be empty")
        predators = [name for name, (role, _) in SCRIPTED.items() if role != "prey"]
        for name in self.training.switch_between:
            if name not in predators:
                raise ValueError(f"cannot switch to {name!r}; {suggest(name, predators)}")
        return self

    def identity(self) -> dict[str, Any]:
        """Everything that decides a run's results."""
        return self.model_dump(mode="json", exclude={"resources"})

    def memory_need(self) -> tuple[int, str]:
        """The bytes of one training's arrays, and what they are for."""
        task = self.task
        seats = [
            Seat(a, task.observation_size(role_of(a)), task.action_space()) for a in task.agents
        ]
        round_steps = self.training.parallel_episodes * task.max_cycles
        return memory_need(Layout(seats), self.training, round_steps)

    @property
    def is_paper_task(self) -> bool:
        """The length of training episodes counts as part of the recipe."""
        return self.task.differences(Task()).keys() <= {"max_cycles"}

    @property
    def is_paper_recipe(self) -> bool:
        paper = Experiment()
        mine = (self.training, self.matches, self.task.max_cycles)
        return mine == (paper.training, paper.matches, paper.task.max_cycles)


_SECTIONS: dict[str, type[Settings]] = {
    "task": Task,
    "training": Training,
    "evaluation": Trial,
    "resources": Resources,
}


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("rllib_configs").glob("*.toml"))}


def load_experiment(config: str | Path) -> Experiment:
    """Read a preset by name, or a TOML file."""
    path = presets().get(str(config).strip().lower(), Path(config).expanduser())
    if not path.is_file():
        raise InputError(f"no preset or file {str(config)!r}; {suggest(config, presets())}")
    try:
        return Experiment.parse(_read_tables(path))
    except (InputError, tomllib.TOMLDecodeError, OSError) as error:
        raise InputError(f"{config}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{config} is not UTF-8 text; save it as UTF-8") from None


def _read_tables(path: Path) -> dict[str, Any]:
    tables = _with_plain_keys(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    for section, values in [("", tables), *((name, tables.get(name)) for name in _SECTIONS)]:
        for key in values if isinstance(values, dict) else ():
            homes = [name for name, kind in _SECTIONS.items() if key in kind.model_fields]
            if homes and section not in homes:
                raise InputError(f"{key!r} belongs under [{'] or ['.join(homes)}]")
    if "extends" not in tables:
        return tables
    base = str(tables.pop("extends")).strip().lower()
    if base not in presets():
        raise InputError(f"extends the unknown preset {base!r}; {suggest(base, presets())}")
    merged = _read_tables(presets()[base])
    for key, value in tables.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if is_table else value
    return merged


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_plain_keys(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    plain = {}
    for written, item in value.items():
        key = written.strip().lower().replace("-", "_")
        if key in plain:
            raise InputError(f"{key!r} is set twice")
        plain[key] = _with_plain_keys(item)
    return plain
