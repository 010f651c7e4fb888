"""The task's options, and the agents, bodies and spaces that follow from them."""

import warnings
from collections.abc import Mapping
from itertools import accumulate
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    WrapValidator,
    field_serializer,
    field_validator,
    model_serializer,
)

from predprey_env.base.code import import_code
from predprey_env.base.errors import InputError, suggest
from predprey_env.base.settings import Amount, Count, Flag, Fraction, Positive, Settings, Whole
from predprey_env.env.scenario import Scenario, declared, made_for, refuse_misspellings

Role = Literal["predator", "prey"]
ROLES: tuple[Role, Role] = ("predator", "prey")

# The options that shape observations and actions, so that an env cannot change them.
SHAPING_OPTIONS = (
    "num_predators", "num_prey", "num_obstacles", "continuous_actions", "nearest", "scenario",
)  # fmt: skip
# The options that the paper's rules do not have. Release 0.1.0's files and pickles lack them.
ADDED_OPTIONS = (
    "team_reward", "distance_reward", "predators_to_hit", "support_range", "observation_noise",
    "nearest", "scenario",
)  # fmt: skip
_BODY_OPTIONS = ("radius", "acceleration", "max_speed", "mass")

# The physics counts steps in 32 bits.
MOST_STEPS = 10**9

# The push of each discrete action, in MPE's order: none, left, right, down, up.
DISCRETE_PUSHES = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]], np.float32)


def role_of(agent: str) -> Role:
    return "predator" if agent.startswith("predator") else "prey"


class Body(NamedTuple):
    radius: float
    acceleration: float
    max_speed: float
    mass: float
    # The speed that a full push settles at: `max_speed`, or less where damping holds it back.
    reachable_speed: float


def _one_or_each(value: Any, validate: Any) -> Any:
    """Report only the error of the form that was meant: a number, or a list."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(value, list | tuple)
    try:
        return validate(value if is_list or np.isscalar(value) else repr(value))
    except ValidationError as error:
        problem = error.errors()[-1 if is_list else 0]["msg"].removeprefix("Input ")
        raise ValueError(f"{problem}, got {value!r:.80}") from None


_Number = TypeVar("_Number")
_Each = Annotated[_Number | tuple[_Number, ...], WrapValidator(_one_or_each)]
_Mass = Annotated[Positive, Field(ge=1e-6)]


class Task(Settings):
    """Every option of the env. The defaults are the paper's task; docs/env.md explains each."""

    num_predators: Annotated[Count, Field(le=1000)] = 3
    num_prey: Annotated[Count, Field(le=1000)] = 1
    num_obstacles: Annotated[Whole, Field(le=1000)] = 0
    max_cycles: Annotated[Count, Field(le=MOST_STEPS)] = 25
    continuous_actions: Flag = True
    terminate_on_capture: Flag = False
    sensor_range: Positive | None = None
    edge_penalty: Flag = False

    predator_radius: _Each[Positive] = 0.075
    predator_acceleration: _Each[Amount] = 3.0
    predator_max_speed: _Each[Positive] = 1.0
    predator_mass: _Each[_Mass] = 1.0
    prey_radius: _Each[Positive] = 0.05
    prey_acceleration: _Each[Amount] = 4.0
    prey_max_speed: _Each[Amount] = 1.3
    prey_mass: _Each[_Mass] = 1.0
    obstacle_radius: Positive = 0.2

    dt: Positive = 0.1
    damping: Fraction = 0.25
    contact_force: Amount = 100.0
    contact_margin: Annotated[Positive, Field(ge=1e-9)] = 0.001
    wall_stiffness: Amount = 300.0
    arena_size: Positive = 1.0
    hit_reward: Amount = 10.0

    team_reward: Amount = 1.0
    distance_reward: Amount = 0.0
    predators_to_hit: Count = 1
    support_range: Positive = 0.25
    observation_noise: Amount = 0.0
    nearest: Annotated[Count, Field(le=1000)] | None = None
    # A subclass of Scenario, or only its name if the task was read from a file.
    scenario: Any = None

    @field_validator("scenario")
    @classmethod
    def _load_scenario(cls, scenario: Any) -> Any:
        if isinstance(scenario, str) and ":" in scenario:
            scenario = import_code(scenario, "scenario")
        elif scenario is None or (isinstance(scenario, str) and scenario.isidentifier()):
            return scenario
        if not (isinstance(scenario, type) and issubclass(scenario, Scenario)):
            raise ValueError(
                "should be a subclass of predprey_env.Scenario, or 'file.py:Name', "
                f"got {scenario!r:.80}"
            )
        refuse_misspellings(scenario)
        return scenario

    def model_post_init(self, context: Any) -> None:
        if self.predators_to_hit > self.num_predators:
            raise ValueError(
                f"predators_to_hit={self.predators_to_hit} needs that many predators, "
                f"but num_predators={self.num_predators}"
            )
        for role in ROLES:
            self._check_bodies(role)
            if isinstance(self.scenario, type):
                self.observation_slices(role)
                self.action_slices(role)

    def _check_bodies(self, role: Role) -> None:
        team = self.team(role)
        for option in _BODY_OPTIONS:
            values = getattr(self, f"{role}_{option}")
            if isinstance(values, tuple) and len(values) != len(team):
                raise ValueError(
                    f"{role}_{option} must be one number or a list of {len(team)}, one for each "
                    f"{role}, got a list of {len(values)}"
                )
        usual = Task.model_fields[f"{role}_max_speed"].default
        for agent in team if getattr(self, f"{role}_max_speed") != usual else ():
            body = self.body(agent)
            if body.max_speed != usual and body.max_speed > body.reachable_speed * (1 + 1e-9):
                needed = body.max_speed * self.damping * body.mass / self.dt
                warnings.warn(
                    f"{role}_max_speed={body.max_speed:g} is out of reach: damping holds {agent} "
                    f"to {body.reachable_speed:g}; {role}_acceleration={needed:g} would reach it",
                    stacklevel=1,
                )
                return

    @field_serializer("scenario", when_used="json")
    def _name_scenario(self, scenario: Any) -> str | None:
        return self.scenario_name

    # With when_used="json", pydantic 2.12 and older would ignore `model_dump(exclude=...)`.
    @model_serializer(mode="wrap")
    def _leave_out_unused(self, dump: Any, info: Any) -> Any:
        """A task that 0.1.0 could state is stored as it stored it, so that records match."""
        if not info.mode_is_json():
            return dump(self)
        unused = [k for k in ADDED_OPTIONS if getattr(self, k) == Task.model_fields[k].default]
        return {key: value for key, value in dump(self).items() if key not in unused}

    @classmethod
    def stored(cls, values: Any) -> Self:
        """The task that a file states. Whatever it says of a scenario, nothing is imported."""
        if isinstance(values, cls):
            return values
        if not isinstance(values, Mapping):
            raise InputError(f"a task must be a table of options, got {values!r:.80}")
        name = values.get("scenario")
        return cls.parse({**values, "scenario": name and str(name).rpartition(":")[2]})

    def differences(self, other: Self) -> dict[str, tuple[Any, Any]]:
        """Scenarios are compared by name, which is all that a file keeps of one."""
        found, names = super().differences(other), (self.scenario_name, other.scenario_name)
        found.pop("scenario", None)
        return found if names[0] == names[1] else found | {"scenario": names}

    @property
    def scenario_name(self) -> str | None:
        return getattr(self.scenario, "__name__", self.scenario)

    @property
    def lacks_scenario(self) -> bool:
        return isinstance(self.scenario, str)

    def new_scenario(self) -> Scenario:
        if self.lacks_scenario:
            raise InputError(f"the task has {_how_to_pass(self.scenario)}")
        return made_for(self.scenario or Scenario, self)

    def team(self, role: Role) -> list[str]:
        size = self.num_predators if role == "predator" else self.num_prey
        return [f"{role}_{index}" for index in range(size)]

    @property
    def predators(self) -> list[str]:
        return self.team("predator")

    @property
    def prey(self) -> list[str]:
        return self.team("prey")

    @property
    def agents(self) -> list[str]:
        return self.predators + self.prey

    def body(self, agent: str) -> Body:
        role, (_, _, number) = role_of(agent), agent.partition("_")
        size = self.num_predators if role == "predator" else self.num_prey
        if not (agent == f"{role}_{number}" and number.isdecimal() and int(number) < size):
            raise InputError(f"unknown agent {agent!r}; {suggest(agent, self.agents)}")
        values = (getattr(self, f"{role}_{option}") for option in _BODY_OPTIONS)
        radius, push, limit, mass = (v[int(number)] if isinstance(v, tuple) else v for v in values)
        impulse = self.dt * push / mass
        reach = limit if impulse > limit * self.damping else impulse and impulse / self.damping
        return Body(radius, push, limit, mass, reach)

    @property
    def bodies(self) -> list[Body]:
        """Those of the predators, the prey, then the obstacles."""
        obstacle = Body(self.obstacle_radius, 0.0, 0.0, np.inf, 0.0)
        return [*map(self.body, self.agents), *[obstacle] * self.num_obstacles]

    def standard_slices(self, role: Role) -> dict[str, slice]:
        """The observation's parts before any scenario adds or drops one."""
        other_prey = self.nearest or self.num_prey - (role == "prey")
        pairs = {
            "velocity": 1,
            "position": 1,
            "obstacle_offsets": self.nearest or self.num_obstacles,
            "predator_offsets": self.nearest or self.num_predators - (role == "predator"),
            "prey_offsets": other_prey,
            "prey_velocities": other_prey,
        }
        return _laid_out({name: 2 * count for name, count in pairs.items()})

    def observation_slices(self, role: Role) -> dict[str, slice]:
        """Where each named part lies in the observation of an agent of this role."""
        standard = self.standard_slices(role)
        if self.scenario is None:
            return standard
        widths = {name: part.stop - part.start for name, part in standard.items()}
        for name, width in declared(self.new_scenario(), f"{role}_sees").items():
            if name not in standard:
                widths[name] = width
            elif width:
                raise InputError(
                    f"{self.scenario_name}.{role}_sees may drop the standard part {name!r}, with "
                    "a width of 0, but not resize it; give a new part a new name"
                )
            else:
                del widths[name]
        if not sum(widths.values()):
            raise InputError(f"{self.scenario_name}.{role}_sees leaves a {role} nothing to see")
        return _laid_out(widths)

    def observation_size(self, role: Role) -> int:
        return max(part.stop for part in self.observation_slices(role).values())

    def observation_space(self, role: Role) -> Box:
        return Box(-np.inf, np.inf, (self.observation_size(role),), np.float32)

    def action_slices(self, role: Role) -> dict[str, slice]:
        """Where each named part lies in an action. A discrete action is one number."""
        added = declared(self.new_scenario(), f"{role}_does") if self.scenario else {}
        if "push" in added:
            raise InputError(f"{self.scenario_name}.{role}_does cannot change the part 'push'")
        if added and not self.continuous_actions:
            raise InputError(f"{self.scenario_name}.{role}_does needs continuous_actions=True")
        return _laid_out({"push": 2 if self.continuous_actions else 1} | added)

    def action_size(self, role: Role) -> int:
        return max(part.stop for part in self.action_slices(role).values())

    def action_space(self, role: Role) -> Box | Discrete:
        if self.continuous_actions:
            return Box(-1.0, 1.0, (self.action_size(role),), np.float32)
        return Discrete(DISCRETE_PUSHES.shape[1])

    def misfit(self, trained: "Task", role: Role) -> str | None:
        """Why a role's observation or action does not mean here what it did in `trained`.

        The answer completes "it was trained with". Where `trained` has only its scenario's name,
        the caller must still compare the actor's widths with this task's.
        """
        name, changed = trained.scenario_name, trained.differences(self)
        lineage = [kind.__name__ for kind in getattr(self.scenario, "__mro__", ())]
        if name and name not in lineage:
            return _how_to_pass(name)
        shaping = [key for key in SHAPING_OPTIONS if key in changed and key != "scenario"]
        if shaping and (
            trained.standard_slices(role) != self.standard_slices(role)
            or {"continuous_actions", "nearest"} & changed.keys()
        ):
            said = (f"{key}={changed[key][0]} (this task has {changed[key][1]})" for key in shaping)
            return " and ".join(said)
        if trained.lacks_scenario:
            return None
        for what, parts in ("observation", Task.observation_slices), ("action", Task.action_slices):
            then, now = parts(trained, role), parts(self, role)
            if then != now:
                names = ", ".join(k for k in then | now if then.get(k) != now.get(k))
                return f"another {what}: {self.scenario_name} changes a {role}'s {names}"
        return None


# The type of a field that is read from a file.
StoredTask = Annotated[Task, BeforeValidator(Task.stored)]


def _laid_out(widths: Mapping[str, int]) -> dict[str, slice]:
    ends = zip(widths.items(), accumulate(widths.values()), strict=True)
    return {name: slice(end - width, end) for (name, width), end in ends}


def _how_to_pass(name: str) -> str:
    return f"the scenario {name}; pass scenario= that class, or 'file.py:{name}'"
