"""The class that a user extends to change the rules."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from predprey_env.base.errors import InputError

METHODS = ("start", "act", "hit", "reward", "end", "observe", "draw")
_DECLARATIONS = ("predator_sees", "prey_sees", "predator_does", "prey_does")
# What other libraries call these methods.
_FOREIGN = {
    "reset": "start", "reset_world": "start", "step": "act", "action": "act", "done": "end",
    "terminated": "end", "observation": "observe", "render": "draw",
}  # fmt: skip


class Scenario:
    """Override only what changes. docs/scenarios.md is the guide.

    Each method finds the task's own result in `world`, a batch of worlds, and changes it in place.
    """

    # The width of each named part that is added to a role's observation, or to its action.
    predator_sees: Mapping[str, int] = {}
    prey_sees: Mapping[str, int] = {}
    predator_does: Mapping[str, int] = {}
    prey_does: Mapping[str, int] = {}

    def __init__(self, task: Any) -> None:
        self.task = task

    def start(self, world: Any) -> None:
        """Place bodies, and give `world` the scenario's own state."""

    def act(self, world: Any) -> None:
        """Before the bodies move: change their `push`."""

    def hit(self, world: Any) -> None:
        """After they have moved: change `world.touching`, from which hits and rewards follow."""

    def reward(self, world: Any) -> None:
        """Change each role's `reward`."""

    def end(self, world: Any) -> None:
        """Change `world.terminated`."""

    def observe(self, world: Any) -> None:
        """Fill in each role's `observation`, at the start and after every step."""

    def draw(self, world: Any) -> None:
        """Call `world.draw_disc` for whatever pictures should show."""

    def __setattr__(self, name: str, value: Any) -> None:
        # State kept here would be shared by worlds, and would outlive their episodes.
        if "_is_made" in vars(self):
            raise InputError(f"keep state in world.{name}; self.{name} is for constants")
        super().__setattr__(name, value)


def made_for(kind: type[Scenario], task: Any) -> Scenario:
    try:
        scenario = kind(task)
    except TypeError as error:
        raise InputError(f"{kind.__name__}.__init__ must take just the task: {error}") from error
    vars(scenario).update(task=task, _is_made=True)
    return scenario


def declared(scenario: Scenario, declaration: str) -> dict[str, int]:
    """The widths in one of a scenario's four declarations."""
    widths = getattr(scenario, declaration)
    if not isinstance(widths, Mapping) or not all(
        isinstance(name, str) and hasattr(width, "__index__") and 0 <= width <= 10**6
        for name, width in widths.items()
    ):
        raise InputError(
            f"{type(scenario).__name__}.{declaration} must be a dict of names and widths, "
            f"such as {{'message': 1}}, got {widths!r:.80}"
        )
    return {name: int(width) for name, width in widths.items()}


def refuse_misspellings(kind: type[Scenario]) -> None:
    """A method or declaration under a nearby name would silently never be used."""
    for name in sorted(set(dir(kind)) - set(dir(Scenario))):
        is_method = callable(getattr(kind, name))
        near = get_close_matches(name, METHODS if is_method else _DECLARATIONS, 1, cutoff=0.85)
        meant = near[0] if near else _FOREIGN.get(name) if is_method else None
        could_be_used = is_method or isinstance(getattr(kind, name), Mapping | property)
        if meant and could_be_used and getattr(kind, meant) is getattr(Scenario, meant):
            raise InputError(f"nothing would use {kind.__name__}.{name}; did you mean {meant!r}?")
