"""Users' own rules: the three of the docs, each method, and each mistake."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from predprey_env import BatchEnv, Scenario, Task, evaluate, parallel_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.noise import episode_keys
from tests.env.scenarios import BLOCKS, SafeZone, Tiring, Whispers
from tests.env.test_rules import APART, GHOSTS, HUDDLE, placed, step


class Restless(Scenario):
    """Uses every method and every kind of array, and ends each world at its own time."""

    predator_sees = {"position": 0, "luck": 2}  # noqa: RUF012
    prey_does = {"shout": 2}  # noqa: RUF012

    def start(self, world):
        world.prey.position = world.normal("prey", 0, 0.1, (self.task.num_prey, 2))
        world.life = 2 + world.uniform("life", 0, 6).astype(int)
        world.looks = 0

    def act(self, world):
        world.predators.velocity += world.normal("wind", 0, 0.1, (1, 2))
        world.obstacles.position += 0.01

    def hit(self, world):
        world.touching |= world.distances < 0.5

    def reward(self, world):
        world.prey.reward += 1 + world.prey.action["shout"][..., 1]

    def end(self, world):
        world.life -= 1
        world.terminated |= world.life == 0

    def observe(self, world):
        world.looks += 1
        luck = world.uniform("luck", shape=(1, 2)) + world.looks[:, None, None]
        world.predators.observation["luck"] = luck


def with_methods(**members):
    return type("Mine", (Scenario,), members)


def steady(env):
    batch = env.state().shape[:-1]
    return {a: np.full((*batch, *env.action_space(a).shape), 0.5) for a in env.possible_agents}


def test_each_scenario_of_the_docs_is_short():
    assert [len(block.splitlines()) < 40 for block in BLOCKS] == [True] * 3


def test_a_tiring_prey_slows_down_however_long_its_action_is():
    env = placed(APART, scenario=Tiring, wall_stiffness=0, max_cycles=300)
    seen = [step(env, prey_0=[9, 0])[0]["prey_0"] for _ in range(300)]
    assert_allclose([seen[0][[0, 10]], seen[1][[0, 10]]], [[0.4, 0.97], [0.688, 0.9415]], 1e-6)
    assert_allclose(seen[-1][[0, 10]], [0.64, 0.4], 1e-5)


def test_a_prey_in_the_safe_zone_is_not_hit_and_everyone_sees_the_zone():
    env = parallel_env(scenario=SafeZone, terminate_on_capture=True, **GHOSTS)
    seen = env.reset(seed=0)[0]
    zone = seen["prey_0"][2:4] + seen["prey_0"][10:]
    assert_allclose(seen["predator_1"][2:4] + seen["predator_1"][12:], zone, atol=1e-6)
    for offset, hits in (0.2, 0), (0.3, 1):
        env.reset(
            seed=0,
            options={
                "positions": np.add(HUDDLE, zone + np.array([0, offset])),
                "wall_stiffness": 0,
            },
        )
        _, rewards, terminations, _, infos = step(env)
        assert (infos["prey_0"]["hits"], rewards["predator_2"]) == (hits, 10 * hits)
        assert terminations["prey_0"] == hits


def test_the_safe_zone_is_drawn_and_moves_every_50_steps():
    worlds = Worlds(Task(scenario=SafeZone, max_cycles=60), 3)
    worlds.start(episode_keys(0, 0, 3))
    discs = [worlds.discs() for _ in iter(worlds.advance, 0)]
    assert_equal(discs[-1], [[*worlds.memory["zone"].T, [0.25] * 3]])
    assert (np.diff(discs, axis=0).any(axis=(1, 2, 3)).nonzero()[0] + 2).tolist() == [51]
    assert Worlds(Task(), 3).discs().shape == (0, 3, 3)


def test_predators_hear_each_other_and_see_only_a_near_prey():
    env = placed([[0.3, 0], [0.7, 0.7], [-0.7, 0.7], [0, 0]], scenario=Whispers)
    seen = step(env, predator_0=[0, 0, 0.5], predator_1=[0, 0, -7], predator_2=[0, 0, 0.25])[0]
    assert_allclose(seen["predator_0"][8:], [-0.3, 0, 0, 0, -1, 0.25])
    assert_allclose(seen["predator_1"][8:], [0, 0, 0, 0, 0.5, 0.25])
    assert env.reset()[0]["predator_0"][12:].tolist() == [0, 0]
    with pytest.raises(InputError, match="the action of predator_1 is not finite"):
        env.step(steady(env) | {"predator_1": np.array([0, 0, np.nan])})


def test_a_scenario_acts_on_the_push_of_a_discrete_action():
    env = placed(APART, scenario=Tiring, continuous_actions=False)
    assert [step(env, prey_0=1)[0]["prey_0"][0] for _ in "12"] == pytest.approx([-0.4, -0.688])


def test_parts_can_be_dropped_and_placements_outrank_start():
    env = parallel_env(scenario=Restless)
    seen = env.reset(options={"positions": APART})[0]["predator_0"]
    assert [*env.observation_slices("predator_0")][:2] == ["velocity", "obstacle_offsets"]
    assert_allclose(seen[:10], [0, 0, 0.7, 0.7, -0.7, 0.7, 0.7, -0.7, 0, 0])
    assert np.floor(seen[10:]).tolist() == [1, 1]


@pytest.mark.parametrize("scenario", [Tiring, SafeZone, Whispers, Restless])
def test_an_episode_is_the_same_in_any_batch_and_in_a_copy(scenario):
    options = {"scenario": scenario, "max_cycles": 6, "num_obstacles": 1, "observation_noise": 0.1}
    batch, single = BatchEnv(7, num_prey=2, **options), parallel_env(num_prey=2, **options)
    batch.reset(seed=3)
    history = [(batch.step(steady(batch))[:4], batch.state()) for _ in range(6)]
    for world in range(7):
        single.reset(seed=None if world else 3)
        for results, state in history:
            single = copy.deepcopy(single)
            got = [{agent: values[world] for agent, values in each.items()} for each in results]
            if single.agents:
                expected = list(single.step(steady(single))[:4])
                assert_equal(got, expected)
            else:
                assert_equal(got[1:], [dict.fromkeys(got[1], 0), *expected[2:]])
            assert_equal(state[world], single.state())


def test_a_scenarios_end_and_hits_reach_the_episode_table_on_any_threads():
    tables = [
        evaluate(["still"] * 3, "random", 600, 6, scenario=Restless, threads=n) for n in (1, 2)
    ]
    assert tables[0].equals(tables[1])
    assert sorted(set(tables[0].steps)) == [2, 3, 4, 5, 6]
    assert tables[0].hits.mean() > 1


def test_draws_go_by_name_and_are_independent():
    def start(self, world):
        if world.size > 1:
            world.uniform("only in a large batch")
        pairs = [world.uniform("a", -(3**0.5), 3**0.5, 2) for _ in "12"]
        world.draws = np.hstack([*pairs, world.normal("b", shape=2)])

    many, one = (Worlds(Task(scenario=with_methods(start=start)), n) for n in (4000, 1))
    for worlds in many, one:
        worlds.start(episode_keys(0, 0, worlds.size))
    assert_equal(many.memory["draws"][:1], one.memory["draws"])
    draws = np.vstack([many.memory["draws"].T, many.state[0, :2] * 3**0.5])
    assert_allclose(draws @ draws.T / 4000, np.eye(8), atol=0.07)


def test_a_changed_constant_reaches_the_scenario():
    env = BatchEnv(200, scenario=SafeZone)
    seen = env.reset(seed=0, options={"arena_size": 3})[0]["prey_0"]
    assert 2.5 < np.abs(seen[:, 2:4] + seen[:, 10:]).max() < 2.75
    with pytest.raises(InputError, match="scenario shapes the spaces"):
        env.reset(options={"scenario": Tiring})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("method", "line", "message"),
    [
        ("start", "world.zone = np.zeros(2)", r"world.zone must have shape \(5,\), got \(2,\)"),
        ("start", "world.zone = np.nan", "world.zone is not finite"),
        ("start", "world.zone = 'a'", "world.zone must be numbers"),
        ("start", "world.prey = 1", "world.prey is read-only"),
        ("start", "world.prey.position[0] = np.inf", "world.prey.position is not finite"),
        ("start", "world.prey.max_speed = 2", "no attribute 'max_speed'"),
        ("start", "self.zone = 1", "keep state in world.zone"),
        ("start", "world.uniform(-1, 1)", "a draw begins with its name"),
        ("act", "world.prey.push /= 0", "world.prey.push is not finite"),
        ("act", "world.prey.push = np.ones((5, 1, 3))", r"must have shape \(5, 1, 2\)"),
        ("act", "world.prey.reward = 1", "read-only here; change it in reward"),
        ("act", "world.prey.reward += 1", "read-only"),
        ("act", "world.prey.observation", "exists only in observe"),
        ("hit", "world.touching = world.distances", "holds bool, got float64"),
        ("reward", "world.predators.reward = np.ones(5)", r"must have shape \(5, 3\), got \(5,\)"),
        ("reward", "world.predators.reward += np.ones(5)", "could not be broadcast"),
        ("reward", "world.prey.reward -= np.inf", "world.prey.reward is not finite"),
        ("reward", "return world.prey.reward", "in place, and return nothing"),
        ("end", "world.done = True", "world.done is unknown"),
        ("end", "world.predator", "did you mean 'predators'"),
        ("observe", "world.prey.observation['speed'] = 1", "has no part 'speed'"),
        ("observe", "world.prey.observation['position'] /= 0", r"\['position'\] was not set, or"),
        ("observe", "world.draw_disc((0, 0), 1)", "works only in draw"),
    ],
)
def test_a_mistake_gets_an_error_that_names_the_method(method, line, message):
    names = {"np": np}
    exec(f"def {method}(self, world):\n    {line}", names)
    env = BatchEnv(5, scenario=with_methods(**{method: names[method]}))
    with pytest.raises(InputError, match=rf"^Mine\.{method}\b.*{message}"):
        env.reset()
        env.step(steady(env))


def test_a_part_that_is_never_set_is_an_error_and_no_episode_begins():
    env = parallel_env(scenario=with_methods(prey_sees={"fear": 1}))
    with pytest.raises(InputError, match=r"Mine.observe: world.prey.observation\['fear'\] was not"):
        env.reset()
    with pytest.raises(RunError, match="no episode is running"):
        env.step(steady(env))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"rewards": lambda self, world: None}, "nothing would use Mine.rewards; .* 'reward'"),
        ({"reset": lambda self, world: None}, "did you mean 'start'"),
        ({"predators_see": {"a": 1}}, "did you mean 'predator_sees'"),
        ({"prey_sees": ["a"]}, "Mine.prey_sees must be a dict of names and widths"),
        ({"prey_sees": {"a": 1.5}}, "must be a dict of names and widths"),
        ({"prey_sees": {"position": 3}}, "but not resize it"),
        ({"prey_does": {"push": 3}}, "cannot change the part 'push'"),
        ({"__init__": lambda self: None}, "Mine.__init__ must take just the task"),
    ],
)
def test_a_mistaken_class_is_refused_at_once(members, message):
    with pytest.raises(InputError, match=message):
        Task.parse({"scenario": with_methods(**members)})
