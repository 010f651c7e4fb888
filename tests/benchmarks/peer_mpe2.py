"""mpe2's simple_tag. Results are seconds per step or per frame."""

import numpy as np
from mpe2 import simple_tag_v4

from tests.benchmarks.timing import seconds_per_call, serve


def make(num_predators=3, num_prey=1, num_obstacles=0, **options):
    env = simple_tag_v4.parallel_env(
        num_adversaries=num_predators, num_good=num_prey, num_obstacles=num_obstacles,
        max_cycles=25, continuous_actions=True, **options,
    )  # fmt: skip
    env.reset(seed=0)
    generator = np.random.default_rng(0)
    return env, [{a: generator.random(5, np.float32) for a in env.agents} for _ in range(25)]


def parallel_step(**sizes):
    env, script = make(**sizes)

    def episode():
        env.reset()
        for actions in script:
            env.step(actions)

    return seconds_per_call(episode) / 25


def first_step():
    env, script = make()
    env.step(script[0])


def frame():
    env, script = make(render_mode="rgb_array")
    for actions in script[:20]:
        env.step(actions)
    return seconds_per_call(env.render)


serve(parallel_step, first_step, frame)
