"""JaxMARL's simple_tag, and MADDPG jitted by hand on it. Results are seconds, compiling aside."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import jaxmarl
import optax

from tests.benchmarks.timing import seconds_per_call, serve

KEY = jax.random.PRNGKey(0)


def make(predators=3, prey=1, obstacles=0, steps=25):
    return jaxmarl.make(
        "MPE_simple_tag_v3", num_adversaries=predators, num_good_agents=prey, num_obs=obstacles,
        action_type="Continuous", max_steps=steps,
    )  # fmt: skip


def timed(function, *arguments, **options):
    return seconds_per_call(lambda: jax.block_until_ready(function(*arguments)), **options)


def batch_step(envs, scan=False, **sizes):
    """Per env step: `step` under jit and vmap, called from Python or 25 times inside one scan."""
    env, keys = make(**sizes), jax.random.split(KEY, envs)
    _, start = jax.vmap(env.reset)(keys)
    script = {a: jax.random.uniform(KEY, (25, envs, 5)) for a in env.agents}

    @jax.jit
    def step(state, actions):
        seen, state, rewards, _, _ = jax.vmap(env.step)(keys, state, actions)
        return state, (seen, rewards)

    if scan:
        return timed(jax.jit(lambda *given: jax.lax.scan(step, *given)), start, script) / 25 / envs
    moves = [{agent: actions[t] for agent, actions in script.items()} for t in range(25)]

    def episode(state):
        for actions in moves:
            state, results = step(state, actions)
        return state, results

    return timed(episode, start) / 25 / envs


def network(widths, *stack):
    return [
        (
            jax.random.normal(jax.random.fold_in(KEY, i), (*stack, i, o)) / i**0.5,
            jnp.zeros((*stack, o)),
        )
        for i, o in pairwise(widths)
    ]


def apply(layers, x):
    for index, (weights, bias) in enumerate(layers):
        x = (jax.nn.relu(x) if index else x) @ weights + bias
    return x


def as_mpe_action(push):
    x, y = push[..., 0], push[..., 1]
    return jax.nn.relu(jnp.stack([jnp.zeros_like(x), -x, x, -y, y], axis=-1))


def evaluate(episodes=1000, width=64, repeats=3):
    env, keys = make(steps=1000), jax.random.split(KEY, episodes)
    # Its observation spaces assume two obstacles, so the sizes come from real observations.
    seen = jax.eval_shape(env.reset, KEY)[0]
    actors = {a: network([*seen[a].shape, width, width, 2]) for a in env.agents}

    @jax.jit
    def returns(actors, keys):
        def step(carry, _):
            seen, state, total = carry
            actions = {a: as_mpe_action(jnp.tanh(apply(actors[a], seen[a]))) for a in actors}
            seen, state, rewards, _, _ = jax.vmap(env.step_env)(keys, state, actions)
            return (seen, state, total + rewards[env.agents[0]]), None

        start = (*jax.vmap(env.reset)(keys), jnp.zeros(episodes))
        return jax.lax.scan(step, start, length=1000)[0][2]

    if not repeats:  # A script that evaluates once, for timing as a whole process.
        return float(returns(actors, keys).mean())
    return timed(returns, actors, keys, repeats=repeats)


# A row of the buffer: observations, actions, next observations, rewards.
SEEN, ACTED, ROW, CAPACITY = 46, 54, 104, 1_000_000
ADAM = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(0.01))


def by_agent(joint):
    """(sample, 46) to (agent, sample, 12), with the prey's observation padded."""
    return jnp.stack(jnp.split(jnp.pad(joint, [(0, 0), (0, 2)]), 4, axis=1))


def descend(loss, parameters, moments):
    change, moments = ADAM.update(jax.grad(loss)(parameters), moments)
    return optax.apply_updates(parameters, change), moments


def update(learner, buffer, rows, vectorised):
    """As in the original MADDPG, each agent has a minibatch of its own."""
    online, moments, (slow_actors, slow_critics) = learner

    def one_agent(agent, rows, online, moments, slow_critic):
        (actor, critic), batch = online, buffer[rows]
        now, later = batch[:, :ACTED], batch[:, ACTED : ACTED + SEEN]
        next_actions = [
            jnp.tanh(apply(jax.tree.map(lambda x, j=j: x[j], slow_actors), seen))
            for j, seen in enumerate(by_agent(later))
        ]
        future = apply(slow_critic, jnp.concatenate([later, *next_actions], axis=1))
        target = jax.lax.dynamic_slice_in_dim(batch, ACTED + SEEN + agent, 1, 1) + 0.95 * future
        critic, critic_moments = descend(
            lambda c: jnp.square(apply(c, now) - target).mean(), critic, moments[1]
        )
        seen = by_agent(now[:, :SEEN])[agent]

        def actor_loss(actor):
            logits = apply(actor, seen)
            joint = jax.lax.dynamic_update_slice_in_dim(now, jnp.tanh(logits), SEEN + 2 * agent, 1)
            return 1e-3 * jnp.square(logits).mean() - apply(critic, joint).mean()

        actor, actor_moments = descend(actor_loss, actor, moments[0])
        return (actor, critic), (actor_moments, critic_moments)

    given = (jnp.arange(4), rows, online, moments, slow_critics)
    if vectorised:
        online, moments = jax.vmap(one_agent)(*given)
    else:
        online, moments = jax.lax.map(lambda each: one_agent(*each), given)
    return online, moments, optax.incremental_update(online, (slow_actors, slow_critics), 0.01)


def train(vectorised, play=True, width=64, batch=1024):
    """Per update. With `play`, each also has its 100 env steps, all inside one scan."""
    env, rounds = make(), max(4, 40 * 1024 * 64**2 // (batch * width**2))
    online = (network([12, width, width, 2], 4), network([ACTED, width, width, 1], 4))
    learner = (online, tuple(jax.vmap(ADAM.init)(each) for each in online), online)

    def joined(values):
        return jnp.concatenate([values[a].reshape(4, -1) for a in env.agents], axis=1)

    def four_episodes(actors, key):
        keys = jax.random.split(key, 4)

        def step(carry, noise):
            seen, state = carry
            pushes = jnp.clip(jnp.tanh(jax.vmap(apply)(actors, by_agent(seen))) + noise, -1, 1)
            actions = dict(zip(env.agents, as_mpe_action(pushes), strict=True))
            later, state, rewards, _, _ = jax.vmap(env.step_env)(keys, state, actions)
            row = jnp.concatenate([seen, *pushes, joined(later), joined(rewards)], axis=1)
            return (joined(later), state), row

        seen, state = jax.vmap(env.reset)(keys)
        noise = 0.1 * jax.random.normal(key, (25, 4, 4, 2))
        return jax.lax.scan(step, (joined(seen), state), noise)[1].reshape(100, ROW)

    def one_round(carry, number):
        (learner, buffer), key = carry, jax.random.fold_in(KEY, number)
        if play:
            rows = four_episodes(learner[0][0], key)
            buffer = jax.lax.dynamic_update_slice_in_dim(buffer, rows, 100 * number, 0)
        rows = jax.random.randint(key, (4, batch), 0, CAPACITY)
        return (update(learner, buffer, rows, vectorised), buffer), None

    run = jax.jit(lambda c: jax.lax.scan(one_round, c, jnp.arange(rounds))[0], donate_argnums=0)
    carry = [jax.tree.map(jnp.copy, (learner, jax.random.uniform(KEY, (CAPACITY, ROW)) - 0.5))]
    return seconds_per_call(lambda: carry.append(jax.block_until_ready(run(carry.pop())))) / rounds


serve(batch_step, evaluate, train)
