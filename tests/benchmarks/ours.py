"""Our side of each comparison, through the interfaces that users call. Results are seconds."""

import statistics
import time

import numpy as np

import predprey_env
from tests.benchmarks.timing import seconds_per_call, serve


def task(predators=3, prey=1, obstacles=0):
    return {"num_predators": predators, "num_prey": prey, "num_obstacles": obstacles}


def script_for(env, *batch):
    generator = np.random.default_rng(0)
    return [
        {a: generator.uniform(-1, 1, (*batch, 2)).astype(np.float32) for a in env.possible_agents}
        for _ in range(25)
    ]


def seconds_per_step(env, *batch):
    script = script_for(env, *batch)

    def episode():
        env.reset()
        for actions in script:
            env.step(actions)

    return seconds_per_call(episode) / 25


def parallel_step(**sizes):
    return seconds_per_step(predprey_env.parallel_env(**task(**sizes)))


def batch_step(envs, **sizes):
    return seconds_per_step(predprey_env.BatchEnv(envs, **task(**sizes)), envs) / envs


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
    from predprey_env.learning.stack import glorot
    from predprey_env.policies.actor import Actor, ActorSpec
    from predprey_env.policies.model import Model

    paper, generator, actors = predprey_env.Task(), np.random.default_rng(0), {}
    for agent in paper.agents:
        widths = (paper.observation_size(role_of(agent)), width, width, 5)
        actors[agent] = Actor(ActorSpec(widths=widths, head="gumbel"), glorot(widths, generator))
    return Model("untrained", paper, actors)


def evaluate(episodes=1000, width=64, team=None):
    model = "model_1" if width == 64 else untrained(width)
    team = [(lambda seen: seen[:, 8:10]) if name == "callable" else name for name in team or ()]
    return seconds_per_call(
        lambda: predprey_env.evaluate(team or model, model, episodes), repeats=3
    )


def train(part, width=64, batch=1024, runners=0, **sizes):
    """A real training, timed after 1000 updates or ten seconds.

    The parts: "update" and "whole" are per update, which comes with 100 env steps. "overhead" is
    what `train()` adds to the rollouts and the updates, as a share of those.
    """
    from predprey_env.rllib import ENV_ID, MADDPGConfig

    algorithm = (
        MADDPGConfig()
        .environment(ENV_ID, env_config=task(**sizes))
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=40 // max(1, runners))
        .training(hidden_widths=(width, width), train_batch_size=batch)
        .debugging(seed=0)
        .build_algo()
    )
    spent = {}

    def clock(owner, name):
        method = getattr(owner, name)

        def timed(*arguments):
            start = time.perf_counter()
            result = method(*arguments)
            spent[name] = spent.get(name, 0) + time.perf_counter() - start
            return result

        setattr(owner, name, timed)

    updater = algorithm.learner_group._learner._updater
    for owner, name in (
        (updater, "catch_up"),
        (updater.replay, "add"),
        (algorithm.env_runner, "play"),
        (algorithm, "train"),
    ):
        clock(owner, name)
    while updater.updates < 1000 and (not updater.updates or spent["train"] < 10):
        algorithm.train()
    samples = []
    while len(samples) < 7 and sum(sample["train"] for sample in samples) < 10:
        spent.clear()
        algorithm.train()
        samples.append(dict(spent))
    if part == "overhead":
        return statistics.median(s["train"] / (sum(s.values()) - s["train"]) - 1 for s in samples)
    return statistics.median(s["catch_up" if part == "update" else "train"] for s in samples) / 100


serve(parallel_step, batch_step, first_step, frame, evaluate, train)
