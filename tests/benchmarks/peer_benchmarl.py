"""BenchMARL's MADDPG on VMAS's simple_tag, at the paper's ratio of updates to steps."""

import tempfile
import time

import torch
from benchmarl.algorithms import MaddpgConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from tests.benchmarks.timing import serve

# Its fastest setting: so many envs at once that updates come in bursts of a hundred.
ENVS, ROUNDS = 400, 4


class Stopwatch(Callback):
    def __init__(self):
        super().__init__()
        self.laps = []

    def on_batch_collected(self, batch):
        self.laps.append(time.perf_counter())


def train():
    """Seconds for 2.5 million steps, extrapolated from a few rounds, without its start-up."""
    torch.set_num_threads(1)  # A second thread does not help it.
    config, steps = ExperimentConfig.get_from_yaml(), 25 * ENVS
    settings = {
        "loggers": [], "create_json": False, "evaluation": False, "render": False,
        "share_policy_params": False, "gamma": 0.95, "lr": 0.01, "polyak_tau": 0.01,
        "clip_grad_val": 0.5, "max_n_frames": ROUNDS * steps, "off_policy_train_batch_size": 1024,
        "off_policy_n_envs_per_worker": ENVS, "off_policy_collected_frames_per_batch": steps,
        "off_policy_n_optimizer_steps": steps // 100,
    }  # fmt: skip
    vars(config).update(settings)
    algorithm, task = MaddpgConfig.get_from_yaml(), VmasTask.SIMPLE_TAG.get_from_yaml()
    algorithm.share_param_critic = False
    task.config.update(max_steps=25, num_landmarks=0)
    actor, critic = (
        MlpConfig(num_cells=[64, 64], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
        for _ in range(2)
    )
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as config.save_folder:
        Experiment(
            task=task, algorithm_config=algorithm, model_config=actor, critic_model_config=critic,
            seed=0, config=config, callbacks=[watch],
        ).run()  # fmt: skip
    return (watch.laps[-1] - watch.laps[1]) / (ROUNDS - 2) / steps * 2_500_000


serve(train)
