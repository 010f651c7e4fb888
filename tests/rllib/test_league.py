"""Changing who plays and who learns in mid-run."""

import numpy as np
import pytest
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune.schedulers import PopulationBasedTraining

from predprey_env.base.errors import InputError
from predprey_env.rllib import MADDPG, actor_module
from tests.rllib.configs import AGENTS, both, same, small, trained, weights


def moved(algorithm):
    """The policies whose weights an iteration changes."""
    before = weights(algorithm)
    algorithm.train()
    return {
        name for name, now in weights(algorithm).items() if not np.array_equal(now, before[name])
    }


class Snapshots(RLlibCallback):
    def on_train_result(self, *, algorithm, **kwargs):
        if algorithm.iteration > 2:
            return
        pool = ["prey_0", *(f"prey_v{n + 1}" for n in range(algorithm.iteration))]

        def mapping(agent, episode, **kwargs):
            return pool[int(episode.id_) % len(pool)] if agent == "prey_0" else agent

        prey = algorithm.get_module("prey_0")
        algorithm.add_module(
            module_id=pool[-1],
            module_spec=RLModuleSpec.from_module(prey),
            new_agent_to_module_mapping_fn=mapping,
        )
        algorithm.set_state(
            {"learner_group": {"learner": {"rl_module": {pool[-1]: prey.get_state()}}}}
        )


def league(small):
    return small().multi_agent(policies=AGENTS, policies_to_train=AGENTS).callbacks(Snapshots)


@both
def test_a_league_grows_by_frozen_snapshots_and_survives_a_restore(build, small, tmp_path):
    algorithm = trained(build(league(small)))
    first = weights(algorithm)["prey_0"]
    path = trained(algorithm).save_to_path(tmp_path)
    sampled = algorithm.train()["env_runners"]
    assert sampled["num_module_steps_sampled"].items() >= {"prey_0": 50, "prey_v2": 75}.items()
    assert sampled["module_hits_mean"].keys() >= {"prey_0", "prey_v1", "prey_v2"}
    assert np.array_equal(weights(algorithm)["prey_v1"], first)
    assert not np.array_equal(weights(algorithm)["prey_0"], weights(algorithm)["prey_v2"])

    as_tune_does = build(league(small))
    as_tune_does.restore_from_path(path)
    for restored in as_tune_does, Algorithm.from_checkpoint(path):
        assert same(weights(trained(restored)), weights(algorithm))

    algorithm.remove_module("prey_v1")
    with pytest.raises(InputError, match="the policy 'prey_v1', which is not in"):
        algorithm.train()


def test_a_league_reaches_a_remote_runner(build):
    local, remote = build(league(small)), build(league(small).env_runners(num_env_runners=1))
    assert same(weights(trained(local, 3)), weights(trained(remote, 3)))


@both
def test_modules_start_and_stop_learning(build, small):
    def rivals(agent, episode, **_):
        return "rival" if agent == "prey_0" and episode.index % 2 else agent

    algorithm = trained(build(small(arena_size=0.3)))
    algorithm.add_module("rival", RLModuleSpec(), new_agent_to_module_mapping_fn=rivals)
    assert moved(algorithm) == {*AGENTS, "rival"}
    with pytest.raises(InputError, match="all learn on prey_0"):
        algorithm.export_model()
    rival = algorithm.export_model(policies={"prey_0": "rival"}).actors["prey_0"]
    assert np.array_equal(rival.parameters, weights(algorithm)["rival"])

    algorithm.learner_group.foreach_learner(
        lambda learner: learner.config.multi_agent(policies_to_train=["rival", "predator_1"])
    )
    assert moved(algorithm) == {"rival", "predator_1"}
    algorithm.env_runner_group.foreach_env_runner(
        lambda runner: runner.config.multi_agent(policies_to_train=["prey_0"])
    )
    assert moved(algorithm) == {"prey_0"}
    assert algorithm.config.policies_to_train == ["prey_0"]

    algorithm.remove_module("rival")
    algorithm.add_module(
        "rival",
        RLModuleSpec(model_config={"fcnet_hiddens": [4]}),
        new_should_module_be_updated=["rival"],
    )
    assert moved(algorithm) == {"rival"}


def test_a_learner_may_first_sit_down_at_any_episode(build):
    def mapping(agent, episode, **_):
        return "late" if agent == "prey_0" and episode.index >= 12_000 else agent

    algorithm = build(small().multi_agent(policies={*AGENTS, "late"}, policy_mapping_fn=mapping))
    assert moved(algorithm) == set(AGENTS)
    algorithm.set_state({"progress": {"episodes": 12_000}})
    assert "late" in moved(algorithm)


@both
def test_weights_can_be_set(build, small):
    donor, algorithm = trained(build(small(seed=1))), trained(build(small().training(lr=1e-6)))
    algorithm.set_weights(donor.get_weights())
    assert same(weights(algorithm), weights(donor))
    change = weights(trained(algorithm))["prey_0"] - weights(donor)["prey_0"]
    assert 0 < np.abs(change).max() < 1e-5
    with pytest.raises(InputError, match="no module 'prey'; did you mean 'prey_0'"):
        algorithm.set_weights({"prey": donor.get_weights()["prey_0"]})


def test_a_saved_actor_can_be_added(build):
    algorithm = build(small().multi_agent(policies=AGENTS, policies_to_train=AGENTS))
    algorithm.add_module(
        "strong",
        actor_module("strong:prey_0"),
        new_agent_to_module_mapping_fn=lambda agent, _: "strong" if agent == "prey_0" else agent,
    )
    assert algorithm.train()["env_runners"]["num_module_steps_sampled"]["strong"] == 200


@pytest.mark.slow
@pytest.mark.usefixtures("private_ray")
def test_population_based_training(tmp_path):
    def report(*, algorithm, result, **_):
        result["score"] = algorithm.config.lr
        result["steps_per_update"] = algorithm.config.steps_per_update

    config = small().training(lr=tune.grid_search([0.001, 0.01]), max_episodes=48)
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration", metric="score", mode="max", perturbation_interval=2,
        hyperparam_mutations={"lr": lambda: 0.02, "steps_per_update": lambda: 50},
        resample_probability=1, quantile_fraction=0.5, synch=True,
    )  # fmt: skip
    results = tune.Tuner(
        MADDPG,
        param_space=config.callbacks(on_train_result=report),
        tune_config=tune.TuneConfig(scheduler=scheduler),
        run_config=tune.RunConfig(storage_path=tmp_path, verbose=0),
    ).fit()
    assert results.num_errors == 0
    for result in results:
        assert (result.metrics["score"], result.metrics["steps_per_update"]) == (0.02, 50)
        assert result.metrics["learners"]["__all_modules__"]["num_updates"] == 4
        assert result.metrics["num_env_steps_sampled_lifetime"] == 1200
