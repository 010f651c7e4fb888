import pytest
from numpy.testing import assert_array_equal, assert_equal

from predprey_env import evaluate, parallel_env, record
from predprey_env.base.errors import InputError

TEAMS = ["interceptor", "chaser", "random"], "random"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"terminate_on_capture": True, "edge_penalty": True},
        {"continuous_actions": False, "num_obstacles": 2},
    ],
    ids=str,
)
def test_the_recorded_actions_replay_to_all_else_that_was_recorded(options):
    recording = record(*TEAMS, episodes=8, steps=25, seed=4, **options)
    arrays, frame = recording.to_arrays(), recording.to_frame(observations=True)
    env, rows = parallel_env(max_cycles=25, **options), frame.itertuples()
    agents = env.possible_agents
    assert arrays["agents"].tolist() == agents
    for episode in range(8):
        seen, step = env.reset(seed=None if episode else 4)[0], 0
        while env.agents:
            before, state = seen, env.state()
            actions = {agent: arrays[f"actions_{agent}"][episode, step] for agent in agents}
            seen, rewards, terminated, truncated, infos = env.step(actions)
            assert_array_equal(arrays["states"][episode, step : step + 2], [state, env.state()])
            for seat, agent in enumerate(agents):
                row, size = next(rows), len(seen[agent])
                stored = arrays[f"observations_{agent}"][episode, step : step + 2]
                assert_array_equal(stored, [before[agent], seen[agent]])
                outcome = rewards[agent], infos[agent]["hits"], terminated[agent], truncated[agent]
                assert outcome == (row.reward, row.hits, row.terminated, row.truncated)
                assert outcome == (
                    *(arrays[name][episode, step, seat] for name in ("rewards", "hits")),
                    *(arrays[name][episode, step] for name in ("terminated", "truncated")),
                )
                assert (row.episode, row.step, row.agent) == (episode, step, agent)
                assert [row.x, row.y, row.vx, row.vy] == state[4 * seat : 4 * seat + 4].tolist()
                assert row.action_0 == actions[agent].flat[0]
                assert getattr(row, f"observation_{size - 1}") == before[agent][-1]
            step += 1
        assert arrays["played"][episode].tolist() == [True] * step + [False] * (25 - step)
        assert not arrays["states"][episode, step + 1 :].any()
        assert not arrays["actions_prey_0"][episode, step:].any()
    assert next(rows, None) is None
    assert arrays["hits"].any()
    assert arrays["terminated"].any() == ("terminate_on_capture" in options)
    assert frame[frame.agent == "prey_0"].iloc[:, -5].isna().all()


def test_a_recording_holds_the_episodes_that_evaluate_plays_on_any_threads():
    options = {"episodes": 300, "steps": 200, "seed": 1, "terminate_on_capture": True}
    alone, shared = (record(*TEAMS, threads=threads, **options) for threads in (1, 2))
    assert_equal(alone.to_arrays(), shared.to_arrays())
    table = evaluate(*TEAMS, **options)
    assert alone.hits[..., 3].sum(axis=1).tolist() == table.hits.tolist()
    assert alone.to_frame().groupby("episode").size().tolist() == (4 * table.steps).tolist()


def test_more_than_fits_in_memory_is_refused_before_any_step():
    def prey(observations):
        pytest.fail("a step was played")

    with pytest.raises(InputError, match="this recording would need about"):
        record("model_1", prey, episodes=10**6, steps=10**6)
