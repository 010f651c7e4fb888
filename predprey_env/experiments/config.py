"""An experiment's config: a preset, or a TOML file that lists only overrides."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_serializer, model_validator

from predprey_env.base.errors import InputError, blaming, suggest
from predprey_env.base.files import exists, shipped_folder, typed_path
from predprey_env.base.settings import Amount, Count, Flag, Folded, Settings, Whole
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.opponents import FixedOpponents
from predprey_env.learning.recipe import RECIPES, Recipe
from predprey_env.policies.scripted import SCRIPTED
from predprey_env.rollout.trajectory import seats_of

# What a match writes for a seat that learns alone, and for seats that learn one policy together.
LEARNER, SHARED = "learner", "shared"


class Training(Settings):
    """A config lists the options of the algorithm's recipe beside these."""

    algorithm: str
    episodes: Count = 100_000
    parallel_episodes: Count
    # If given, the learning predators only choose which of these scripted policies to follow.
    switch_between: tuple[Annotated[str, Folded], ...] = ()
    # The model, or MODEL:AGENT, whose actors the learning seats begin with.
    start_from: str | None = None
    recipe: Recipe

    @model_validator(mode="before")
    @classmethod
    def _gather_recipe(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        name = str(values.get("algorithm", "maddpg")).strip().lower()
        if name not in RECIPES:
            raise ValueError(f"unknown algorithm {name!r}; {suggest(name, RECIPES)}")
        kind, own = RECIPES[name], _SECTIONS["training"] - _RECIPE_OPTIONS
        for key in values.keys() - own - kind.model_fields.keys():
            homes = [other for other, each in RECIPES.items() if key in each.model_fields]
            if homes:
                raise ValueError(f"{key!r} is an option of {homes[0]}, but algorithm is {name!r}")
            known = suggest(key, sorted(own | kind.model_fields.keys()))
            raise ValueError(f"unknown option {key!r}; {known}")
        recipe = kind.model_validate({k: v for k, v in values.items() if k not in own})
        chosen = {key: value for key, value in values.items() if key in own}
        return {
            "parallel_episodes": kind.round_episodes,
            **chosen,
            "algorithm": name,
            "recipe": recipe,
        }

    @model_serializer(mode="wrap")
    def _spread_recipe(self, dump: Any, info: Any) -> dict[str, Any]:
        own = {key: value for key, value in dump(self).items() if key != "recipe"}
        return own | self.recipe.model_dump(mode=info.mode)


class Teams(Settings):
    """Who plays in a match of training. Each team is written as for `evaluate`."""

    predators: str | tuple[str, ...] = LEARNER
    prey: str | tuple[str, ...] = LEARNER


class Curves(FixedOpponents):
    """How often, and against whom, a training's progress is measured."""

    prey: tuple[str | tuple[str, ...], ...] = ()
    predators: tuple[str | tuple[str, ...], ...] = ()
    points: Annotated[Count, Field(le=10_000)] = 20
    save_models: Flag = False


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


_RECIPE_OPTIONS = {key for kind in RECIPES.values() for key in kind.model_fields}
_SECTIONS = {
    "task": set(Task.model_fields),
    "training": Training.model_fields.keys() - {"recipe"} | _RECIPE_OPTIONS,
    "evaluation": set(Trial.model_fields),
    "curves": set(Curves.model_fields),
    "resources": set(Resources.model_fields),
}


class Experiment(Settings):
    task: Task = Task()
    training: Training = Training.parse({})
    matches: tuple[Teams, ...] = (Teams(),)
    evaluation: Trial = Trial()
    curves: Curves = Curves()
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
        training = self.training
        rounds = training.episodes / training.parallel_episodes
        self.require_updates(training.recipe.updates_in(rounds, self._round_steps))
        return self

    def require_updates(self, updates: int) -> None:
        """Refuse a training whose actors would end as they began."""
        training, recipe = self.training, self.training.recipe
        if updates <= (recipe.critic_warmup if training.start_from else 0):
            limit = "critic_warmup" if updates else "num_steps_sampled_before_learning_starts"
            raise InputError(
                f"episodes = {training.episodes:,} end before the actors learn anything; raise it, "
                f"or lower {limit} from {getattr(recipe, limit):,}"
            )

    @property
    def _round_steps(self) -> int:
        return self.training.parallel_episodes * self.task.max_cycles

    def identity(self) -> dict[str, Any]:
        """Everything that decides a run's results."""
        return self.model_dump(mode="json", exclude={"resources"})

    def memory_need(self) -> tuple[int, str]:
        """The bytes of one training's arrays, and what they are for."""
        return self.training.recipe.memory_need(seats_of(self.task), self._round_steps)

    @property
    def is_paper_task(self) -> bool:
        """The length of training episodes counts as part of the recipe."""
        return self.task.differences(Task()).keys() <= {"max_cycles"}

    @property
    def is_paper_recipe(self) -> bool:
        paper = Experiment()
        mine = (self.training, self.matches, self.task.max_cycles)
        return mine == (paper.training, paper.matches, paper.task.max_cycles)


def presets(folder: str = "") -> dict[str, Path]:
    paths = (shipped_folder("rllib_configs") / folder).glob("*.toml")
    return {path.stem: path for path in sorted(paths)}


def load_experiment(config: str | Path) -> Experiment:
    """Read a preset by name, or a TOML file."""
    tables = read_tables(config)
    with blaming(config):
        return parse_experiment(tables)


def read_tables(config: str | Path, known: Mapping[str, Path] | None = None) -> dict[str, Any]:
    """A TOML file, or one of the `known` presets, as it is written."""
    known = known or presets()
    path = known.get(str(config).strip().lower(), typed_path(config))
    if not (exists(path) and path.is_file()):
        raise InputError(f"no preset or file {str(config)!r}; {suggest(config, known)}")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise InputError(f"{config}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{config} is not UTF-8 text; save it as UTF-8") from None


def parse_experiment(*layers: Mapping[str, Any]) -> Experiment:
    """Each layer of tables overrides those before it, and all of them the last `extends`."""
    return Experiment.parse(_merged(layers))


def _merged(layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    layers = [plain_keys(layer) for layer in layers]
    merged: dict[str, Any] = {}
    if bases := [str(layer["extends"]).strip().lower() for layer in layers if "extends" in layer]:
        if (base := bases[-1]) not in presets():
            raise InputError(f"extends the unknown preset {base!r}; {suggest(base, presets())}")
        merged = _merged([read_tables(base)])
    for tables in layers:
        for section, values in [("", tables), *((name, tables.get(name)) for name in _SECTIONS)]:
            for key in values if isinstance(values, dict) else ():
                homes = [name for name, keys in _SECTIONS.items() if key in keys]
                if homes and section not in homes:
                    raise InputError(f"{key!r} belongs under [{'] or ['.join(homes)}]")
        for key, value in tables.items():
            is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if is_table else value
    merged.pop("extends", None)
    return merged


def plain_keys(value: Any, deep: bool = True) -> Any:
    """Tables with keys in which letter case, dashes and stray spaces no longer matter."""
    if isinstance(value, list):
        return [plain_keys(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    plain = {}
    for written, item in value.items():
        key = written.strip().lower().replace("-", "_")
        if key in plain:
            raise InputError(f"{key!r} is set twice")
        plain[key] = plain_keys(item) if deep else item
    return plain
