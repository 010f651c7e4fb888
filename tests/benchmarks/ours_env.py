"""Our envs and evaluation, through the interfaces that users call. Results are seconds."""

import numpy as np

import predprey_env
from tests.benchmarks.timing import seconds_per_call, serve


def with_scenario(options):
    """The options, with one of the docs' scenarios in place of its name."""
    if "scenario" not in options:
        return options
    from tests.env import scenarios

    return options | {"scenario": getattr(scenarios, options["scenario"])}


def script_for(env, *batch):
    generator = np.random.default_rng(0)
    return [
        {a: generator.uniform(-1, 1, (*batch, 2)).astype(np.float32) for a in env.possible_agents}
        for _ in range(25)
    ]


def seconds_per_step(env, *batch, resets_itself=False):
    script = script_for(env, *batch)
    env.reset()

    def episode():
        if not resets_itself:
            env.reset()
        for actions in script:
            env.step(actions)

    return seconds_per_call(episode) / 25


def parallel_step(**options):
    return seconds_per_step(predprey_env.parallel_env(**with_scenario(options)))


def batch_step(envs, **options):
    env = predprey_env.BatchEnv(envs, **with_scenario(options))
    return seconds_per_step(env, envs, resets_itself="autoreset" in options) / envs


def policy_loop():
    """The README's loop, per step."""
    env = predprey_env.parallel_env(max_cycles=1000)
    names = ["model_1:predator_0", "model_1:predator_1", "interceptor", "model_1:prey_0"]
    policies = dict(zip(env.possible_agents, map(predprey_env.load_policy, names), strict=True))

    def episode():
        seen, _ = env.reset()
        while env.agents:
            seen = env.step({agent: policies[agent](seen[agent]) for agent in env.agents})[0]

    return seconds_per_call(episode) / 1000


def after_steps(count, **options):
    env = predprey_env.parallel_env(**options)
    env.reset(seed=0)
    for actions in script_for(env)[:count]:
        env.step(actions)
    return env


def first_step():
    after_steps(1)


def frame():
    return seconds_per_call(after_steps(20, render_mode="rgb_array").render)


def untrained(width):
    from predprey_env.env.task import role_of
    from predprey_env.learning.initial import glorot
    from predprey_env.policies.actor import Actor, ActorSpec
    from predprey_env.policies.model import Model

    paper, generator, actors = predprey_env.Task(), np.random.default_rng(0), {}
    for agent in paper.agents:
        widths = (paper.observation_size(role_of(agent)), width, width, 5)
        actors[agent] = Actor(ActorSpec(widths=widths, head="gumbel"), glorot(widths, generator))
    return Model("untrained", paper, actors)


def evaluate(episodes, width=64, team=None):
    """In a `team`, None stands for a user's callable."""
    model = "model_1" if width == 64 else untrained(width)
    team = [name or (lambda seen: seen[:, 8:10]) for name in team or ()]
    return seconds_per_call(
        lambda: predprey_env.evaluate(team or model, model, episodes), repeats=3
    )


def record(episodes, as_frame=False):
    def once():
        recording = predprey_env.record("model_1", "model_1", episodes=episodes, steps=1000)
        return recording.to_frame() if as_frame else recording

    return seconds_per_call(once, repeats=3)


if __name__ == "__main__":
    serve(parallel_step, batch_step, policy_loop, first_step, frame, evaluate, record)
