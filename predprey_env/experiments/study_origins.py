"""What a study's record says of how its models were trained: alike or not, and against whom."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from predprey_env.analysis.paper import TRAINING_EPISODES
from predprey_env.experiments.study_models import load_shipped, weights_hash
from predprey_env.learning.recipe import RECIPES
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import Model, shipped_models
from predprey_env.policies.names import ModelAgent

SHARING = "sharing of policies"


def evident_traits(model: Model) -> dict[str, Any]:
    """What the actors themselves show of their training, whatever the provenance says."""
    weights = [model.actors[agent].parameters.tobytes() for agent in model.task.agents]
    return {
        SHARING: len(weights) - len(set(weights)),
        "actors": [model.actors[agent].spec.model_dump_json() for agent in model.task.agents],
        "max_cycles": model.task.max_cycles,
    }


def _listed(provenance: Mapping[str, Any], key: str) -> list[str]:
    return list(map(str, np.ravel(provenance.get(key, []))))


def stated_traits(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """An option that the recipe lacks was added later, and had its default."""
    algorithm, recipe = str(provenance.get("algorithm", "maddpg")), provenance.get("recipe")
    traits = {key: provenance[key] for key in ("episodes", "matches", "met") if key in provenance}
    # Where their content is known, it does not matter by which path opponents were named.
    names = [
        n for n in _listed(provenance, "opponents") if "met" not in traits or n in shipped_models()
    ]
    traits |= {"algorithm": algorithm, "opponents": names}
    if not isinstance(recipe, dict):
        return traits | {"recipe": recipe}
    defaults = RECIPES[algorithm]().model_dump(mode="json") if algorithm in RECIPES else {}
    return traits | {"recipe": {}} | defaults | recipe


def differences(traits: Sequence[Mapping[str, Any]]) -> list[str]:
    """The traits on which those models disagree of which they are known."""
    keys = dict.fromkeys(key for each in traits for key in each)
    return [k for k in keys if len({json.dumps(each[k]) for each in traits if k in each}) > 1]


def is_paper_recipe(traits: Mapping[str, Any]) -> bool:
    paper = stated_traits({"recipe": {}, "episodes": TRAINING_EPISODES}) | {SHARING: 0}
    return "episodes" in traits and not differences([traits, paper])


def content_hashes(model: Model) -> list[str]:
    """Each way in which another model's provenance may refer to this one."""
    actors = (fingerprint(ModelAgent(model, agent)) for agent in model.actors)
    return [weights_hash(model), fingerprint(model), *actors]


def trained_against(provenance: Mapping[str, Any]) -> set[str] | None:
    """Some of the `content_hashes` of each model that one has met. None if that is not known.

    Release 0.1.0 noted only names, and of those only a shipped one says what it stood for.
    """
    names = _listed(provenance, "opponents")
    models = {re.sub(r":(predator|prey)_\d+$", "", name) for name in names}
    shipped = models & shipped_models().keys()
    if "met" not in provenance and models - shipped:
        return None
    return {*_listed(provenance, "met"), *(weights_hash(load_shipped(name)) for name in shipped)}
