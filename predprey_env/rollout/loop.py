"""The rollout loop. Training, evaluation, analysis and the viewer all run this one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count, pairwise, takewhile
from typing import Protocol, TypeVar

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


def in_blocks(
    play: Callable[[slice], T],
    count: int,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> list[T]:
    """Share `count` episodes out in blocks, and return what `play` makes of each.

    After Ctrl-C or an error, `stop` tells the other blocks that nobody waits for them.
    """
    threads = max(1, min(threads or usable_cores(), count // _SMALLEST_THREADED_BLOCK))
    parts = threads * -(-count // (threads * _LARGEST_BLOCK))
    edges = [part * (count // parts) + min(part, count % parts) for part in range(parts + 1)]
    blocks = [slice(*ends) for ends in pairwise(edges)]
    if threads == 1:
        return [play(block) for block in blocks]
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(play, block) for block in blocks]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            if stop:
                stop.set()
            pool.shutdown(cancel_futures=True)


def play_in_blocks(
    make_worlds: Callable[[int], W],
    policies: Sequence[Policy],
    keys: Keys,
    summarise: Callable[[W, Iterator[int]], T],
    threads: int | None = None,
) -> list[T]:
    """Play the episodes of `keys`, and return what `summarise` makes of each block's rollout."""
    stop = threading.Event()

    def play(block: slice) -> T:
        worlds = make_worlds(block.stop - block.start)
        steps = takewhile(lambda _: not stop.is_set(), rollout(worlds, policies, keys[block]))
        return summarise(worlds, steps)

    return in_blocks(play, len(keys), threads if all(p.thread_safe for p in policies) else 1, stop)
