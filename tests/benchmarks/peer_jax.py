"""JaxMARL's simple_tag, with MADDPG and IPPO jitted by hand. Results are warm seconds."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import jaxmarl
import optax

from tests.benchmarks.timing import seconds_per_call, serve

KEY = jax.random.PRNGKey(0)


def make(num_predators=3, num_prey=1, num_obstacles=0, steps=25, actions="Continuous"):
    return jaxmarl.make(
        "MPE_simple_tag_v3", num_adversaries=num_predators, num_good_agents=num_prey,
        num_obs=num_obstacles, action_type=actions, max_steps=steps,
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


def descend(loss, parameters, moments, optimizer=ADAM):
    change, moments = optimizer.update(jax.grad(loss)(parameters), moments)
    return optax.apply_updates(parameters, change), moments


def update(learner, batch, vectorised):
    """Our update's products: one minibatch for all agents, and one pass of each target actor.

    Its actors end in a tanh, which is less work than our five logits with their Gumbel noise.
    """
    online, moments, (slow_actors, slow_critics) = learner
    now, later, rewards = jnp.split(batch, [ACTED, ACTED + SEEN], axis=1)
    next_actions = jnp.tanh(jax.vmap(apply)(slow_actors, by_agent(later)))
    later = jnp.concatenate([later, *next_actions], axis=1)

    def one_agent(agent, seen, reward, online, moments, slow_critic):
        actor, critic = online
        target = reward[:, None] + 0.95 * apply(slow_critic, later)
        critic, critic_moments = descend(
            lambda c: jnp.square(apply(c, now) - target).mean(), critic, moments[1]
        )
        # Only the agent's own action needs a gradient, so the first layer is applied in two parts.
        (weights, bias), *rest = critic
        own = jax.lax.dynamic_slice_in_dim(weights, SEEN + 2 * agent, 2, 0)
        acted = jax.lax.dynamic_slice_in_dim(now, SEEN + 2 * agent, 2, 1)

        def actor_loss(actor):
            logits = apply(actor, seen)
            hidden = jax.nn.relu(now @ weights + bias + (jnp.tanh(logits) - acted) @ own)
            return 1e-3 * jnp.square(logits).mean() - apply(rest, hidden).mean()

        actor, actor_moments = descend(actor_loss, actor, moments[0])
        return (actor, critic), (actor_moments, critic_moments)

    given = (jnp.arange(4), by_agent(now[:, :SEEN]), rewards.T, online, moments, slow_critics)
    if vectorised:
        online, moments = jax.vmap(one_agent)(*given)
    else:
        online, moments = jax.lax.map(lambda each: one_agent(*each), given)
    return online, moments, optax.incremental_update(online, (slow_actors, slow_critics), 0.01)


def maddpg(vectorised, play=True, width=64, batch=1024):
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
        rows = jax.random.randint(key, (batch,), 0, CAPACITY)
        return (update(learner, buffer[rows], vectorised), buffer), None

    run = jax.jit(lambda c: jax.lax.scan(one_round, c, jnp.arange(rounds))[0], donate_argnums=0)
    carry = [jax.tree.map(jnp.copy, (learner, jax.random.uniform(KEY, (CAPACITY, ROW)) - 0.5))]
    return seconds_per_call(lambda: carry.append(jax.block_until_ready(run(carry.pop())))) / rounds


def ippo(epochs, envs=256, steps=100, minibatches=8):
    """Per env step, in the shape of JaxMARL's baseline: all agents share an actor and a critic."""
    env = make(actions="Discrete")
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(2.5e-4))

    def stacked(values):
        return jnp.concatenate([values[agent] for agent in env.agents])

    def padded(seen):
        return stacked({a: jnp.pad(x, [(0, 0), (0, 12 - x.shape[1])]) for a, x in seen.items()})

    def judge(networks, seen):
        return jax.nn.log_softmax(apply(networks[0], seen)), apply(networks[1], seen)[:, 0]

    def picked(log_chances, actions):
        return log_chances[jnp.arange(len(actions)), actions]

    def play(networks, key):
        def step(carry, key):
            seen, state = carry
            log_chances, values = judge(networks, seen)
            actions = jax.random.categorical(key, log_chances)
            moves = dict(zip(env.agents, jnp.split(actions, 4), strict=True))
            keys = jax.random.split(key, envs)
            later, state, rewards, ends, _ = jax.vmap(env.step)(keys, state, moves)
            kept = seen, actions, picked(log_chances, actions), values
            return (padded(later), state), (kept, stacked(rewards), 0.99 * ~stacked(ends))

        seen, state = jax.vmap(env.reset)(jax.random.split(key, envs))
        (seen, _), (kept, rewards, discounts) = jax.lax.scan(
            step, (padded(seen), state), jax.random.split(jax.random.fold_in(key, 0), steps)
        )
        values = jnp.concatenate([kept[3], judge(networks, seen)[1][None]])
        errors = rewards + discounts * values[1:] - values[:-1]
        _, advantages = jax.lax.scan(
            lambda later, now: (now[0] + 0.95 * now[1] * later,) * 2,
            jnp.zeros(4 * envs), (errors, discounts), reverse=True,
        )  # fmt: skip
        return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), (*kept, advantages))

    def loss(networks, seen, actions, log_chances_then, values_then, advantages):
        log_chances, values = judge(networks, seen)
        ratios = jnp.exp(picked(log_chances, actions) - log_chances_then)
        scaled = jax.nn.standardize(advantages)
        surrogate = jnp.minimum(ratios * scaled, jnp.clip(ratios, 0.8, 1.2) * scaled)
        entropy = -(jnp.exp(log_chances) * log_chances).sum(axis=1)
        misses = jnp.square(values - values_then - advantages)
        return (0.25 * misses - surrogate - 0.01 * entropy).mean()

    @jax.jit
    def one_round(learner, key):
        keys = jax.random.split(key, 1 + epochs)
        samples = play(learner[0], keys[0])

        def learn(learner, rows):
            batch = [each[rows] for each in samples]
            return descend(lambda n: loss(n, *batch), *learner, optimizer), None

        orders = [jax.random.permutation(each, 4 * envs * steps) for each in keys[1:]]
        return jax.lax.scan(learn, learner, jnp.stack(orders).reshape(epochs * minibatches, -1))[0]

    networks = network([12, 64, 64, 5]), network([12, 64, 64, 1])
    return timed(one_round, (networks, optimizer.init(networks)), KEY) / (envs * steps)


serve(batch_step, evaluate, maddpg, ippo)
