"""An algorithm's actors as a model."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import ray

from predprey_env.base.errors import InputError
from predprey_env.policies.actor import Actor
from predprey_env.policies.conversion import convert
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, without_quirks
from predprey_env.rllib.envs import Envs
from predprey_env.rllib.mapping import Roster
from predprey_env.rllib.modules import ActorModule, FixedModule

# How many episodes' seats a model's provenance looks at.
SHOWN_EPISODES = 128
_MANNER = {
    "action_head": "head",
    "action_noise": "noise",
    "deterministic_inference": "deterministic",
}


def export(
    name: str, envs: Envs, modules: Any, policies: Mapping[str, str], provenance: Mapping[str, Any]
) -> Model:
    """`policies` has the id of the module to take for each agent."""
    task = envs.plain_task
    if task is None:
        raise InputError(
            "a model plays the bare pursuit env, but these actors were trained "
            + (
                "under a wrapper that changes what they see or do; write the change as a Scenario"
                if envs.task
                else "on another; keep them with save_to_path"
            )
        )
    actors: dict[str, Actor] = {}
    for agent, policy in policies.items():
        module = modules[policy]
        if isinstance(module, ActorModule):
            actor = module.actor(agent)
            actors[agent] = replace(actor, spec=actor.spec.replace(chooses_between=envs.choices))
        else:
            actors[agent] = convert(module, task, agent)
    recipe = dict(provenance["recipe"])
    for option, field in _MANNER.items():  # An actor that started from another keeps its manner.
        found = {getattr(actor.spec, field) for actor in actors.values()} - {"choice"}
        recipe[option] = found.pop() if len(found) == 1 else sorted(found) or recipe[option]
    parents = {
        agent: parent
        for agent, policy in policies.items()
        if isinstance(modules[policy], ActorModule)
        and (parent := modules[policy].model_config.get("parent"))
    }
    fixed = (module.as_source() for module in modules.values() if isinstance(module, FixedModule))
    trained = (each for each in map(without_quirks, fixed) if isinstance(each, ModelAgent))
    met = {id(each.model): each.model for each in trained}.values()
    hashes = {*map(fingerprint, met), *(f for p in parents.values() for f in p["fingerprints"])}
    return Model(name, task, actors, {
        **provenance,
        "recipe": recipe,
        "opponents": sorted({model.name for model in met}),
        "met": sorted(hashes),
        **({"parents": parents} if parents else {}),
        "versions": {"predprey-env": version("predprey-env"), "ray": ray.__version__},
    })  # fmt: skip


def distinct_matches(roster: Roster, agents: list[str]) -> list[dict[str, str]]:
    columns = dict.fromkeys(map(tuple, roster.places.T.tolist()))
    return [{a: roster.policies[p] for a, p in zip(agents, each, strict=True)} for each in columns]
