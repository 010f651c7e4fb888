from dataclasses import replace
from functools import partial

import numpy as np
import torch

from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import load_model
from predprey_env.policies.names import ModelAgent
from tests.policies.models import random_actor, random_model


def test_a_model_counts_by_content_and_not_by_name(tmp_path):
    model = load_model("model_1")
    replace(model, name="mine", provenance={"note": "a copy"}).save(tmp_path / "copy")
    assert fingerprint(tmp_path / "copy") == fingerprint(" Model_1") == fingerprint(model)
    assert fingerprint(f"{tmp_path}/copy:prey_0") == fingerprint(ModelAgent(model, "prey_0"))


def test_weights_specs_and_task_each_change_a_fingerprint():
    def with_prey(**changes):
        model = random_model()
        prey = random_actor((10, 8, 5), "gumbel", **{"seed": 3} | changes)
        return replace(model, actors=model.actors | {"prey_0": prey})

    models = [with_prey(), with_prey(seed=9), with_prey(noise=0.5), random_model(dt=0.2)]
    assert fingerprint(models[0]) == fingerprint(random_model())
    assert len({fingerprint(model) for model in models}) == 4
    assert len({fingerprint(ModelAgent(model, "prey_0")) for model in models}) == 4
    assert len({fingerprint(ModelAgent(model, "predator_0")) for model in models}) == 2


def test_code_also_counts_by_what_it_holds():
    def scaled(gain):
        return lambda seen: gain * seen[:, :2]

    def network(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Linear(12, 2))

    def all_kinds():
        kinds = scaled, network, lambda gain: partial(np.multiply, np.full(2, gain))
        return [
            fingerprint(s) for s in ("chaser", "evader", *(k(n) for k in kinds for n in (1, 2)))
        ]

    assert all_kinds() == all_kinds()
    assert len(set(all_kinds())) == 8
