"""One batch on several threads, though some of its policies must see it whole and on one thread.

A user's policy may keep state for each row, or rely on its thread's settings. So each part of the
batch offers its observations, runs its other seats meanwhile, and only then waits for the answer.
The calling thread plays the first part, and asks those policies once a step for all parts.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

import numpy as np

from predprey_env.policies.policy import Decide, Floats, Keys, Policy

T = TypeVar("T")
# For each gathered seat, the observations and the actions of the whole batch.
_Gathered = dict[int, tuple[Floats, Floats]]


class _AskedElsewhere(Policy):
    def _bound(self, observations: Floats, keys: Keys, actions: Floats) -> Decide:
        return lambda turn: None


class _Part:
    """Steps as its worlds do, and exchanges the gathered seats' arrays on the way."""

    def __init__(self, worlds: Any, block: slice, gathered: _Gathered) -> None:
        self.worlds, self.block = worlds, block
        self.seat_observations, self.seat_actions = worlds.seat_observations, worlds.seat_actions
        seen, chosen = self.seat_observations(), self.seat_actions()
        self._sent = [(seen[seat], both[0][:, block]) for seat, both in gathered.items()]
        self._taken = [(both[1][:, block], chosen[seat]) for seat, both in gathered.items()]
        # An offer is True, or False once the part has finished.
        self.offers: SimpleQueue[bool] = SimpleQueue()
        self.answers: SimpleQueue[None] = SimpleQueue()

    def start(self, keys: Keys) -> None:
        self.worlds.start(keys)
        self._offer(True)

    def wait(self) -> None:
        self.answers.get()

    def advance(self) -> int:
        self.wait()
        for source, target in self._taken:
            target[...] = source
        running: int = self.worlds.advance()
        self._offer(running > 0)
        return running

    def _offer(self, goes_on: bool) -> None:
        for source, target in self._sent:
            target[...] = source
        self.offers.put(goes_on)


def play_gathered(
    play: Callable[[Any, Any, Sequence[Policy], Keys], T],
    make_worlds: Callable[[int], Any],
    policies: Sequence[Policy],
    keys: Keys,
    blocks: Sequence[slice],
    stop: Event,
) -> list[T]:
    """Return `play(worlds, what steps them, policies, keys)` of each block. It must heed `stop`."""
    worlds = [make_worlds(len(keys[block])) for block in blocks]
    arrays = zip(policies, worlds[0].seat_observations(), worlds[0].seat_actions(), strict=True)
    gathered: _Gathered = {
        seat: (
            np.zeros((len(seen), len(keys)), np.float32),
            np.zeros((len(chosen), len(keys)), np.float32),
        )
        for seat, (policy, seen, chosen) in enumerate(arrays)
        if not policy.thread_safe
    }
    seats = {s: policies[s].bound(seen, keys, chosen) for s, (seen, chosen) in gathered.items()}
    others = [
        p if p.thread_safe else _AskedElsewhere(p.name, None, p.action_space) for p in policies
    ]
    parts = [_Part(*each, gathered) for each in zip(worlds, blocks, strict=True)]
    running, step = parts, 0

    def answer() -> None:
        nonlocal running, step
        running = [part for part in running if part.offers.get()]
        for seat, decide in seats.items() if running else ():
            decide(step * len(policies) + seat)
        step += 1
        for part in running:
            if part is not parts[0]:
                part.answers.put(None)

    def run(part: _Part) -> T:
        try:
            return play(part.worlds, part, others, keys[part.block])
        except BaseException:
            stop.set()
            raise
        finally:
            part.offers.put(False)

    parts[0].wait = answer  # type: ignore[method-assign]
    for seat in gathered:
        policies[seat].reset()
    with ThreadPoolExecutor(len(parts) - 1) as pool:
        try:
            futures = [pool.submit(run, part) for part in parts[1:]]
            first = run(parts[0])
            while running:
                answer()
        except BaseException:
            stop.set()
            for part in parts:
                part.answers.put(None)
            raise
        return [first, *(future.result() for future in futures)]
