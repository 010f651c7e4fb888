"""A setting is obeyed, or refused by name."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.rllib import MADDPGConfig, MAPPOConfig
from tests.rllib.configs import both, buffer, same, small, small_mappo, trained, weights


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (small().training(num_epochs=3), "num_epochs=3; set steps_per_update"),
        (small().training(minibatch_size=8), "minibatch_size=8; set train_batch_size"),
        (small().training(grad_clip_by="value"), "grad_clip_by: should be 'norm' or"),
        (small().training(optimizer={"eps": 1}), "optimizer=.*always Adam"),
        (small().training(model={"fcnet_hiddens": [8]}), "model=.*hidden_widths"),
        (small().env_runners(batch_mode="truncate_episodes"), "batch_mode=.*whole episodes"),
        (small().env_runners(observation_filter="MeanStdFilter"), "observation_filter=.*Scenario"),
        (small().env_runners(env_to_module_connector=print), "env_to_module_connector="),
        (small().environment(normalize_actions=True), "normalize_actions=True"),
        (small().evaluation(evaluation_duration_unit="timesteps"), "in episodes"),
        (small().update_from_dict({"a_later_option": 1}), "a_later_option=1"),
        (small().api_stack(False, False), "enable_"),
        (small_mappo().training(train_batch_size=99), "train_batch_size=99; a round is"),
        (small_mappo().env_runners(explore=False), "MAPPO learns from its noise"),
    ],
)
def test_what_would_be_ignored_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        config.validate()


def test_an_option_of_the_other_algorithm_is_refused():
    with pytest.raises(InputError, match="MAPPO has no option 'tau'"):
        MAPPOConfig().training(tau=0.1)
    with pytest.raises(InputError, match="MADDPG has no option 'clip_param'"):
        MADDPGConfig().training(clip_param=0.1)


CHANGES = {
    "hidden_widths": [8], "centralized_critic": False, "action_head": "tanh", "action_noise": 0.3,
    "gamma": 0.5, "lr": 0.002, "actor_lr": 0.002, "grad_clip": 1e-3,
}  # fmt: skip
OWN_CHANGES = {
    small: {
        "grad_clip_by": "global_norm", "n_step": 2, "target_noise": 0.1, "tau": 0.5,
        "logit_penalty": 1.0, "twin_q": True, "policy_delay": 2, "target_smoothing": 0.2,
        "train_batch_size_per_learner": 32, "replay_capacity": 50, "steps_per_update": 50,
    },
    small_mappo: {
        "grad_clip_by": "norm", "lambda_": 0.1, "clip_param": 1e-3, "entropy_coeff": 0.5,
        "anneal_lr": False, "num_epochs": 2, "minibatch_size": 50,
    },
}  # fmt: skip


@both
def test_every_option_of_a_recipe_changes_the_weights(build, small):
    def run(**options):
        config = small(max_cycles=100, arena_size=0.3).training(max_episodes=100, grad_clip=0.05)
        config.env_runners(num_envs_per_env_runner=2)
        return weights(trained(build(config.training(**options)), 2))

    usual = run()
    changes = CHANGES | OWN_CHANGES[small]
    assert [key for key, value in changes.items() if same(usual, run(**{key: value}))] == []


def test_a_modules_own_config_shapes_its_layers(build):
    spec = RLModuleSpec(model_config={"fcnet_hiddens": [8], "fcnet_activation": "tanh"})
    algorithm = build(small().rl_module(rl_module_spec=spec))
    before, module = weights(algorithm), algorithm.get_module("prey_0")
    assert [tuple(p.shape) for p in module.parameters()] == [(8, 10), (8,), (5, 8), (5,)]
    assert not same(before, weights(trained(algorithm)))
    assert algorithm.export_model().actors["prey_0"].spec.activation == "tanh"
    with pytest.raises(InputError, match="do not support 'use_lstm'"):
        build(small().rl_module(model_config={"use_lstm": True}))


@pytest.mark.parametrize(("small", "explore"), [(small, False), (small_mappo, True)])
def test_an_evaluation_config_is_obeyed_without_an_interval(build, small, explore):
    changes = {"explore": explore, "env_config": {"max_cycles": 200}}
    algorithm = build(small().evaluation(evaluation_config=changes, evaluation_duration=20))
    assert "evaluation" not in algorithm.train()
    algorithm.evaluate()
    model = algorithm.export_model()
    direct = predprey_env.evaluate(model, model, 20, 200, deterministic=not explore)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)
    assert not direct.equals(predprey_env.evaluate(model, model, 20, 200))


def test_without_exploring_the_buffer_holds_the_plain_actions(build):
    algorithm = trained(build(small().env_runners(explore=False).training(steps_per_update=999)))
    rows, prey = buffer(algorithm), algorithm.export_model().policy("prey_0", deterministic=True)
    assert np.array_equal(rows[:, 52:54], prey(rows[:, 36:46]))


@both
def test_a_seed_may_have_64_bits(build, small):
    runs = [trained(build(small(seed=seed))) for seed in (2**32, 2**32, 0)]
    assert same(weights(runs[0]), weights(runs[1]))
    assert not same(weights(runs[0]), weights(runs[2]))
    assert runs[0].export_model().provenance["seed"] == 2**32


@pytest.mark.parametrize(("steps_per_update", "updates"), [(200, 1), (50, 4)])
def test_after_a_restore_only_new_steps_earn_updates(build, steps_per_update, updates):
    state = trained(build(small()), 3).get_state()
    changed = build(small().training(steps_per_update=steps_per_update, replay_capacity=700))
    changed.set_state(state)
    old_rows = state["learner_group"]["learner"]["replay"]["rows"]
    assert np.array_equal(buffer(changed), np.roll(old_rows, -100, axis=0))
    assert changed.train()["learners"]["__all_modules__"]["num_updates"] == updates


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (small().training(deterministic_inference=True), {}),
        (small(continuous_actions=False).training(deterministic_inference=True), {}),
        (small_mappo(prey_max_speed=0.8), {"prey_max_speed": 0.8}),
    ],
)
def test_an_actor_is_a_torch_module(build, tmp_path, config, options):
    algorithm = trained(build(config))
    module, policy = algorithm.get_module("prey_0"), algorithm.export_model().policy("prey_0")
    example, seen = torch.randn(2, 50, 10, generator=torch.Generator().manual_seed(0))
    traced = torch.jit.trace(module, example)
    np.testing.assert_allclose(traced(seen).detach(), policy(seen.numpy()), atol=1e-5)
    quiet, noisy = (
        forward({"obs": seen})["actions"]
        for forward in (module.forward_inference, module.forward_exploration)
    )
    assert torch.equal(quiet, traced(seen))
    assert not torch.equal(quiet, noisy)

    twin = copy.deepcopy(module)
    twin.layers[-1].bias.data = torch.full_like(twin.layers[-1].bias, 7)
    assert twin.get_state()["weights"][-1] == 7 != module.get_state()["weights"][-1]

    checkpoint = algorithm.save_to_path(tmp_path)
    expected = predprey_env.evaluate("chaser,chaser,chaser", algorithm.export_model(), 5, 100)
    for prey in module, f"rllib:{checkpoint}:prey_0":
        assert predprey_env.evaluate(["chaser"] * 3, [prey], 5, 100).equals(expected)
        assert (
            dict(predprey_env.record(["chaser"] * 3, [prey], 1, 1).task).items() >= options.items()
        )


@pytest.mark.slow
@both
def test_an_actor_exports_to_onnx(build, small, tmp_path):
    from onnx.reference import ReferenceEvaluator

    algorithm = trained(build(small().training(deterministic_inference=True)))
    example, seen = torch.randn(2, 50, 10, generator=torch.Generator().manual_seed(0))
    path = str(tmp_path / "prey.onnx")
    torch.onnx.export(algorithm.get_module("prey_0").eval(), (example,), path, input_names=["obs"])
    (actions,) = ReferenceEvaluator(path).run(None, {"obs": seen.numpy()})
    expected = algorithm.export_model().policy("prey_0")(seen.numpy())
    np.testing.assert_allclose(actions, expected, atol=1e-5)
