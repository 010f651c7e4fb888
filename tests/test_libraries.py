"""Real third-party wrappers on the env. docs/libraries.md has the recipes."""

import numpy as np
import pytest
import supersuit
from numpy.testing import assert_allclose, assert_array_equal

from predprey_env import evaluate, parallel_env
from tests.environments import Environment, output_of
from tests.test_docs import ROOT, run_script, script_of

START = {"positions": [[0, 0], [0.5, 0], [0, 0.5], [-0.5, 0]]}


def vector_of(copies, **options):
    env = supersuit.pad_observations_v0(parallel_env(**options))
    return supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), copies)


def test_padding_and_frame_stacking():
    env = supersuit.pad_action_space_v0(supersuit.pad_observations_v0(parallel_env()))
    env = supersuit.frame_stack_v2(env, 2)
    env.reset(options=START)
    observations, *_ = env.step(dict.fromkeys(env.agents, np.float32([0, 1])))
    assert_allclose(
        observations["prey_0"].reshape(2, 12),
        [
            [0, 0, -0.5, 0, 0.5, 0, 1, 0, 0.5, 0.5, 0, 0],
            [0, 0.4, -0.5, 0.04, 0.5, -0.01, 1, -0.01, 0.5, 0.49, 0, 0],
        ],
        atol=1e-6,
    )


@pytest.mark.parametrize(("continuous", "action"), [(True, [1.0, 0.0]), (False, 2)])
def test_a_vector_env_plays_the_plain_envs_episodes_and_resets_itself(continuous, action):
    options = {"max_cycles": 3, "continuous_actions": continuous}
    vector, plain = vector_of(2, **options), parallel_env(**options)
    vector.reset(seed=10)
    plain.reset(seed=11)
    for step in range(1, 8):
        observations, _, _, truncations, _ = vector.step(np.array([action] * 8))
        expected = plain.step(dict.fromkeys(plain.agents, action))[0]
        expected = expected if plain.agents else plain.reset()[0]
        assert_array_equal(observations[4], expected["predator_0"])
        assert truncations.tolist() == [step % 3 == 0] * 8


def test_the_copies_in_an_unseeded_vector_env_start_differently():
    observations, _ = vector_of(4).reset()
    assert len(np.unique(observations[::4], axis=0)) == 4


def recipe(heading):
    """A section's code. Blocks marked `py` need an environment that the docs' own test lacks."""
    page = (ROOT / "docs/libraries.md").read_text(encoding="utf-8")
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return script_of(section.replace("```py\n", "```python\n"), with_slow=True)


def scores_of(heading, folder):
    return map(float, run_script(recipe(heading), folder).split())


@pytest.mark.slow
def test_the_torch_loop_learns(tmp_path):
    shipped, learned = scores_of("Your own torch loop", tmp_path)
    assert learned > shipped / 2


@pytest.mark.slow
def test_the_gymnasium_recipe_learns(tmp_path):
    random, learned = scores_of("Gymnasium", tmp_path)
    assert learned < random / 2


@pytest.mark.slow
def test_the_stable_baselines3_recipe_learns(tmp_path):
    random, learned = scores_of("Stable-Baselines3", tmp_path)
    assert learned > 3 * random


def score_beside(heading, packages, folder):
    environment = Environment(folder)
    environment.install(".", *packages, "torch==2.13.0")
    (folder / "recipe.py").write_text(recipe(heading))
    return float(output_of(environment.python, "recipe.py", cwd=folder).split()[-1])


@pytest.mark.slow
def test_the_benchmarl_recipe_learns(tmp_path):
    random = evaluate(["random"] * 3, "random", steps=25).hits.mean()
    assert score_beside("BenchMARL", ["benchmarl==1.5.2"], tmp_path) > 3 * random


@pytest.mark.slow
def test_agilerl_installs_beside_the_package_and_sees_its_rewards(tmp_path):
    assert score_beside("AgileRL", ["agilerl==2.58.0", "peft"], tmp_path) > 0


@pytest.mark.slow
@pytest.mark.parametrize("continuous", [True, False])
def test_torchrl_plays_the_plain_envs_episode(continuous):
    from torchrl.envs import PettingZooWrapper

    plain, inner = (parallel_env(continuous_actions=continuous, predator_radius=0.4) for _ in "ab")
    wrapped = PettingZooWrapper(inner, return_state=True)
    episode = wrapped.rollout(100, tensordict=wrapped.reset(seed=3), auto_reset=False)
    plain.reset(seed=3)
    for step in episode:
        actions = [*step["predator", "action"].numpy(), *step["prey", "action"].numpy()]
        _, rewards, *_ = plain.step(dict(zip(plain.agents, actions, strict=True)))
        assert_array_equal(step["next", "state"], plain.state())
        assert step["next", "prey", "reward"].item() == rewards["prey_0"]
    assert not plain.agents
    assert episode["next", "truncated"].flatten().tolist() == [False] * 24 + [True]
