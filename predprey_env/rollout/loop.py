"""The rollout loop. Training, evaluation, analysis and the viewer all run this one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count, takewhile
from typing import Protocol, TypeVar

import numpy as np

from predprey_env.base.machine import usable_cores
from predprey_env.policies.policy import Floats, Keys, Policy

# A block this large hides Python's share of a step, and its arrays still fit the cache.
_LARGEST_BLOCK = 1024
# Below this, threads would mostly wait for each other to run Python.
_SMALLEST_THREADED_BLOCK = 128


class Steppable(Protocol):
    """What a rollout needs of a batch of worlds. `Worlds` documents the arrays."""

    def seat_observations(self) -> list[Floats]: ...
    def seat_actions(self) -> list[Floats]: ...
    def start(self, keys: Keys) -> None: ...
    def advance(self) -> int: ...


W = TypeVar("W", bound=Steppable)
T = TypeVar("T")


def decider(worlds: Steppable, policies: Sequence[Policy], keys: Keys) -> Callable[[int], None]:
    """A function that has every seat write its action for a given step."""
    arrays = zip(policies, worlds.seat_observations(), worlds.seat_actions(), strict=True)
    seats = [(seat, policy.act, seen, chosen) for seat, (policy, seen, chosen) in enumerate(arrays)]

    def decide(step: int) -> None:
        for seat, act, seen, chosen in seats:
            act(seen, keys, step * len(seats) + seat, chosen)

    return decide


def rollout(worlds: Steppable, policies: Sequence[Policy], keys: Keys) -> Iterator[int]:
    """Play one episode in each world, yielding the steps taken: 0 at the start, then 1, 2, ...

    At each yield, the worlds hold the new state, and the actions and rewards that led to it.
    """
    worlds.start(keys)
    for policy in policies:
        policy.reset()
    decide = decider(worlds, policies, keys)
    yield 0
    for step in count():
        decide(step)
        running = worlds.advance()
        yield step + 1
        if not running:
            return


def play_in_blocks(
    make_worlds: Callable[[int], W],
    policies: Sequence[Policy],
    keys: Keys,
    summarise: Callable[[W, Iterator[int]], T],
    threads: int | None = None,
) -> list[T]:
    """Play the episodes of `keys`, and return what `summarise` makes of each block's rollout."""
    threads = (threads or usable_cores()) if all(p.thread_safe for p in policies) else 1
    threads = max(1, min(threads, len(keys) // _SMALLEST_THREADED_BLOCK))
    blocks = np.array_split(keys, threads * -(-len(keys) // (threads * _LARGEST_BLOCK)))
    stop = threading.Event()

    def play(block: Keys) -> T:
        worlds = make_worlds(len(block))
        steps = takewhile(lambda _: not stop.is_set(), rollout(worlds, policies, block))
        return summarise(worlds, steps)

    if threads == 1:
        return [play(block) for block in blocks]
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(play, block) for block in blocks]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()  # After Ctrl-C or an error, do not wait for the other blocks.
