"""The GPU against the CPU. With TEST_GPUS=1, tests/rllib also puts its learners on it."""

import numpy as np
import pytest
import torch

from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.mappo import MAPPOCore
from predprey_env.learning.recipe import MAPPORecipe
from predprey_env.learning.replay import Replay
from predprey_env.learning.samples import Noise
from tests.learning.parts import CPU, PLACES, SEATS, learning_actors
from tests.learning.test_maddpg import flat, make_core, random_rows, update
from tests.learning.test_mappo import played

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")
forms = pytest.mark.parametrize("is_mlp", [True, False])


def moved(actors, device):
    for actor in actors.values():
        actor.network.to(device)
    return actors


@forms
@pytest.mark.parametrize("options", [{}, {"twin_q": True, "policy_delay": 2}])
def test_maddpg_without_noise_learns_as_on_the_cpu(is_mlp, options):
    results = []
    for device in CPU, GPU:
        core, actors = make_core(noise=0.0, device=device, is_mlp=is_mlp, **options)
        before = flat(actors)
        moved(actors, device)
        update(core, random_rows(4))
        results.append(flat(actors).cpu())
    assert (results[1] - before).abs().max() > 0.01
    torch.testing.assert_close(*results, atol=2e-4, rtol=0)


@forms
@pytest.mark.parametrize("centralized", [True, False])
def test_mappo_learns_as_on_the_cpu(is_mlp, centralized):
    results, recipe = [], MAPPORecipe(num_epochs=3, centralized_critic=centralized)
    for device in CPU, GPU:
        actors = learning_actors("linear", 0.5, is_mlp, True)
        before, (trajectory, _) = flat(actors), played(actors)
        held = dict.fromkeys(PLACES, np.ones(4, bool))
        MAPPOCore(SEATS, recipe, 0, 1, device).learn(trajectory, held, moved(actors, device))
        results.append(flat(actors).cpu())
    assert (results[1] - before).abs().max() > 0.01
    torch.testing.assert_close(*results, atol=3e-4, rtol=0)


def test_a_buffer_that_wraps_round_gives_the_cpus_minibatches():
    rows, keys, batches = random_rows(23), episode_keys(0, 0, 100), []
    for device in CPU, GPU:
        replay = Replay(10, rows.shape[1], device)
        for part in np.array_split(rows, 3):
            replay.add(part)
        batches.append(replay.sample(keys))
    assert batches[1].is_cuda
    assert torch.equal(batches[0], batches[1].cpu())


@pytest.mark.parametrize(
    ("kind", "moments"), [("gumbel_like", [0.5772, 1.2825]), ("normal_like", [0, 1])]
)
def test_noise_has_its_distribution_and_follows_from_the_seed_update_and_draw(kind, moments):
    def noise(seed=0, update=0, draw=0):
        like = torch.empty(4, 5, 10_000, device=GPU)
        return getattr(Noise(seed, update, 10_000), kind)(like, draw).ravel()

    assert [noise().mean().item(), noise().std().item()] == pytest.approx(moments, abs=0.01)
    assert torch.equal(noise(), noise())
    others = torch.stack([noise(), noise(seed=1), noise(update=1), noise(draw=1)])
    assert others.corrcoef().triu(1).abs().max() < 0.01


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_an_update_never_waits_for_the_gpu():
    core, _ = make_core(device=GPU, target_noise=0.1, target_smoothing=0.1, twin_q=True)
    core.replay.add(random_rows(5))
    core.update_once()
    torch.cuda.set_sync_debug_mode("error")
    try:
        core.update_once()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert core.updates == 2
