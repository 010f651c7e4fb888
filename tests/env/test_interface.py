"""Seeding, reset options, copies and bad input, for the ParallelEnv and BatchEnv alike."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import predprey_env
from predprey_env import BatchEnv, Task, parallel_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.env.worlds import Worlds
from tests.env.scenarios import Tiring

MAKERS = [parallel_env, partial(BatchEnv, 3)]
either_env = pytest.mark.parametrize("make", MAKERS, ids=["parallel", "batch"])
any_array = arrays.arrays(
    st.sampled_from(["f2", "f4", ">f4", "f8", "i4", "i8", "u1", "?", "c8", "U1"]),
    st.lists(st.integers(0, 4), max_size=3).map(tuple)
    | st.sampled_from([(2,), (3, 2), (4, 2), (3, 4, 2)]),
)


def pushing(env):
    batch = env.state().shape[:-1]
    push = np.full((*batch, 2), 0.5) if env.task.continuous_actions else np.full(batch, 2)
    return dict.fromkeys(env.possible_agents, push)


def start_of(env, **arguments):
    env.reset(**arguments)
    return env.state().tobytes()


def test_another_process_gets_the_same_bytes_and_loads_no_heavy_library():
    program = """
import sys, numpy, predprey_env
env = predprey_env.parallel_env()
for seed in 111, None:
    env.reset(seed=seed)
    print(env.state().tobytes().hex())
env.step(dict.fromkeys(env.agents, (1, 0)))
print(*{"pygame", "torch", "ray", "pandas", "matplotlib"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    env = parallel_env()
    assert printed == [start_of(env, seed=111).hex(), start_of(env).hex()]
    assert printed[0] != printed[1]


def test_dir_lists_every_public_name():
    assert {"evaluate", "BatchEnv", "load_policy", "Task", "Scenario"} <= set(predprey_env.__all__)
    assert set(predprey_env.__all__) <= set(dir(predprey_env))


def test_it_imports_beside_a_pettingzoo_that_has_no_registry():
    program = "import pettingzoo; vars(pettingzoo).pop('register', None); import predprey_env"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_seed_gives_the_same_start_in_every_release():
    env = parallel_env()
    env.reset(seed=0)
    assert env.state()[[0, 1, 12, 13]].tolist() == pytest.approx(
        [-0.323895, -0.461739, -0.814767, -0.585914], abs=1e-6
    )


def test_numpys_global_state_is_untouched():
    before = pickle.dumps(np.random.get_state())
    env = parallel_env()
    env.reset()
    env.reset(seed=1)
    env.step(pushing(env))
    assert pickle.dumps(np.random.get_state()) == before


def test_a_batch_takes_the_seeds_next_episodes():
    single, batch = parallel_env(), BatchEnv(3)
    episodes = start_of(single, seed=5) + b"".join(start_of(single) for _ in range(5))
    assert start_of(batch, seed=5) + start_of(batch) == episodes


@either_env
def test_copies_of_a_new_env_start_differently(make):
    # Vector wrappers pickle one env many times.
    env = make()
    assert len({start_of(copy.deepcopy(env)) for _ in range(4)}) == 4


def as_ray_passes(env):
    """Ray sends arrays beside the pickle, and rebuilds them on memory that is read-only."""
    buffers = []
    data = cloudpickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])


@either_env
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"continuous_actions": False},
        {"scenario": Tiring},
        {"fixed": {"prey_0": "model_1", "predator_0": "random"}},
    ],
)
@pytest.mark.parametrize("clone", [copy.deepcopy, as_ray_passes])
def test_a_copy_continues_identically_through_the_next_reset(make, options, clone):
    def future(env):
        states = []
        for _ in range(30):
            env.step(pushing(env)) if env.agents else env.reset()
            states.append(env.state())
        return states

    env = make(**options)
    env.reset()
    for _ in range(7):
        env.step({agent: 0 * action for agent, action in pushing(env).items()})
    twin = clone(env)
    assert np.array_equal(future(twin), future(env))


@either_env
def test_results_are_the_callers_to_keep(make):
    env = make(predator_radius=0.5, max_cycles=3)
    kept = [env.reset(seed=0)]
    copies = copy.deepcopy(kept)
    while env.agents:
        kept.append(env.step(pushing(env)))
        copies.append(copy.deepcopy(kept[-1]))
    env.reset()
    np.testing.assert_equal(kept, copies)


def test_the_shapes_and_types_of_a_batch():
    env = BatchEnv(5)
    assert env.reset()[1]["prey_0"]["hits"].tolist() == [0] * 5
    *results, infos = env.step(pushing(env))
    values = [*(result["prey_0"] for result in results), infos["prey_0"]["hits"], env.state()]
    assert [(value.shape, value.dtype.name) for value in values] == [
        ((5, 10), "float32"),
        ((5,), "float32"),
        ((5,), "bool"),
        ((5,), "bool"),
        ((5,), "int32"),
        ((5, 16), "float32"),
    ]
    assert values[0].flags.f_contiguous


def test_a_constant_given_to_reset_holds_from_then_on():
    env = parallel_env()
    start = {"positions": [[0.7, 0.7], [0, 0.7], [-0.7, 0.7], [-0.9, 0]]}
    speeds = []
    for change in {"prey_max_speed": 0.5}, {}, {"prey_max_speed": 1.3}:
        env.reset(options=start | change)
        for _ in range(8):
            observations = env.step(dict.fromkeys(env.agents, (0, 0)) | {"prey_0": (1, 0)})[0]
        speeds.append(observations["prey_0"][0])
    assert speeds == pytest.approx([0.5, 0.5, 1.3])


def test_foreign_reset_options_are_ignored():
    env = parallel_env()
    assert start_of(env, seed=0, options={"options": 1, 3: None}) == start_of(env, seed=0)


@either_env
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"seed": 2**64}, "seed must be"),
        ({"options": ["positions"]}, "must be a dict"),
        ({"options": {"position": [0, 0]}}, "did you mean 'positions'"),
        ({"options": {"prey_speed": 2}}, "did you mean 'prey_max_speed'"),
        ({"options": {"predator_size": 2}}, "unknown reset option 'predator_size'"),
        ({"options": {"DT ": 2}}, "did you mean 'dt'"),
        ({"options": {"prey_max_speed": -1}}, "prey_max_speed"),
        ({"options": {"num_prey": 2}}, "num_prey shapes the spaces"),
        ({"seed": 3, "options": {"dt": 1, "velocities": [[0, 0]]}}, "velocities must have shape"),
    ],
)
def test_a_refused_reset_changes_nothing(make, arguments, message):
    env = make()
    before = start_of(env, seed=0)
    twin = copy.deepcopy(env)
    with pytest.raises(InputError, match=message):
        env.reset(**arguments)
    assert (env.state().tobytes(), env.task) == (before, Task())
    assert start_of(env) == start_of(twin)


@either_env
@pytest.mark.parametrize(
    ("continuous", "spoil", "message"),
    [
        (True, lambda a: a | {"prey_0": a["prey_0"] * np.nan}, "prey_0 is not finite"),
        (True, lambda a: a | {"prey_0": (a["prey_0"] * np.inf).tolist()}, "prey_0 is not finite"),
        (True, lambda a: a | {"predator_1": np.zeros(3)}, "predator_1 must have shape"),
        (True, lambda a: a | {"predator_1": None}, "predator_1 must be numbers"),
        (True, lambda a: a | {"predator_1": [0, [0]]}, "predator_1 must be an array"),
        (True, lambda a: dict(list(a.items())[1:]), "no action for predator_0"),
        (True, lambda a: a | {"wolf": a["prey_0"]}, "unknown agent 'wolf'"),
        (True, lambda a: list(a.values()), "must be a dict"),
        (True, lambda a: None, "must be a dict"),
        (False, lambda a: a | {"prey_0": np.array(a["prey_0"] + 3)}, "prey_0 must be a whole"),
        (False, lambda a: a | {"prey_0": a["prey_0"] - 3}, "prey_0 must be a whole"),
        (False, lambda a: a | {"prey_0": a["prey_0"] + 0.5}, "prey_0 must be a whole"),
    ],
)
def test_a_refused_step_names_the_agent_and_changes_nothing(make, continuous, spoil, message):
    env = make(continuous_actions=continuous, max_cycles=1)
    before = start_of(env, seed=0)
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError, match=message):
        env.step(spoil(pushing(env)))
    assert env.state().tobytes() == before
    np.testing.assert_equal(env.step(pushing(env)), twin.step(pushing(twin)))


@either_env
def test_step_needs_a_reset(make):
    with pytest.raises(RunError, match=r"call reset\(\)"):
        make().step({})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_predator": 2}, "did you mean 'num_predators'"),
        ({"num_predators": 0}, "num_predators: should be greater than or equal to 1"),
        ({"num_prey": 1001}, "num_prey: should be less than or equal to 1000"),
        ({"dt": float("nan")}, "dt: "),
        ({"edge_penalty": "no"}, "edge_penalty: should be a valid boolean"),
        ({"num_envs": 0}, "num_envs: "),
        ({"num_envs": 1e308}, "num_envs: "),
        ({"num_envs": 10**12}, r"worlds would need about [\d,.]+ GB"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        BatchEnv(**{"num_envs": 1} | options)


def test_an_unknown_render_mode_is_refused():
    with pytest.raises(InputError, match="choose from human, rgb_array"):
        parallel_env(render_mode="rgb")


@pytest.mark.parametrize("shape", [(2,), (4,), (3, 1)])
def test_worlds_need_one_key_each(shape):
    with pytest.raises(InputError, match="3 worlds need as many keys"):
        Worlds(Task(), 3).start(np.zeros(shape, np.uint64))


@pytest.mark.parametrize("change", [{"num_predators": 9}, {"num_obstacles": 1}])
def test_worlds_refuse_a_task_of_another_shape(change):
    with pytest.raises(InputError, match="shapes the spaces"):
        Worlds(Task(), 3).set_task(Task(**change))


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@either_env
@given(action=any_array, continuous=st.booleans())
def test_an_action_of_any_shape_is_refused_or_gives_a_finite_step(make, action, continuous):
    env = make(continuous_actions=continuous)
    before, actions = start_of(env, seed=0), pushing(env)
    try:
        env.step(actions | {"prey_0": action})
    except InputError:
        assert env.state().tobytes() == before
    else:
        assert action.shape == actions["prey_0"].shape
        assert np.isfinite(env.state()).all()


@either_env
@given(name=st.sampled_from(["positions", "velocities", "obstacles"]), values=any_array)
def test_a_placement_of_any_shape_is_refused_or_gives_a_finite_step(make, name, values):
    env = make(num_obstacles=3)
    before = start_of(env, seed=0)
    try:
        env.reset(options={name: values})
    except InputError:
        assert env.state().tobytes() == before
    else:
        assert values.shape == (*env.state().shape[:-1], 3 if name == "obstacles" else 4, 2)
        assert np.isfinite(env.step(pushing(env))[0]["prey_0"]).all()


@pytest.mark.filterwarnings("ignore:.*out of reach")
@given(
    size=st.sampled_from([1, 2, 255, 256, 257]),
    counts=st.fixed_dictionaries({n: st.integers(1, 4) for n in ("num_predators", "num_prey")}),
    constants=st.dictionaries(
        st.sampled_from([k for k, v in Task() if type(v) is float and k != "damping"]),
        st.sampled_from([1e-6, 1e6]),
    ),
)
def test_extreme_constants_keep_everything_finite(size, counts, constants):
    env = BatchEnv(size, max_cycles=3, num_obstacles=1, edge_penalty=True, **counts, **constants)
    env.reset(seed=0)
    while env.agents:
        observations, rewards, *_ = env.step(pushing(env))
        assert all(np.isfinite(x).all() for x in [*observations.values(), *rewards.values()])
