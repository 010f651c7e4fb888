from functools import partial

import numpy as np
import pytest

from predprey_env import Task, load_policy
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.noise import episode_keys
from predprey_env.rollout.loop import play_in_blocks, rollout

RANDOM = [load_policy("random")] * 4


def test_every_seat_and_step_draws_afresh():
    worlds = Worlds(Task(max_cycles=3), 2)
    actions = {
        step: worlds.actions.copy() for step in rollout(worlds, RANDOM, episode_keys(0, 0, 2))
    }
    assert list(actions) == [0, 1, 2, 3]
    assert len(np.unique([actions[step] for step in (1, 2, 3)])) == 3 * 4 * 2 * 2


def test_an_error_in_one_block_stops_the_others():
    def fail_or_run_on(worlds, steps):
        if worlds.size == 128:
            raise ZeroDivisionError
        for step in steps:
            assert step < 20_000
            taken.append(step)

    # The block that fails is the second, so nothing may wait for the first to end.
    taken, endless = [], partial(Worlds, Task(max_cycles=10**9))
    with pytest.raises(ZeroDivisionError):
        play_in_blocks(endless, RANDOM, episode_keys(0, 0, 257), fail_or_run_on, threads=2)
    assert len(taken) < 20_000
