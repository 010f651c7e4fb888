"""The rollout loop. Training, evaluation, analysis and the viewer all run this one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count, pairwise, takewhile
from typing import Protocol, TypeVar

from predprey_env.base.machine import usable_cores
from predprey_env.policies.policy import Floats, Keys, Policy
from predprey_env.rollout.gathering import play_gathered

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
    seats = [policy.bound(seen, keys, chosen) for policy, seen, chosen in arrays]

    def decide(step: int) -> None:
        for turn, act in enumerate(seats, step * len(seats)):
            act(turn)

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


def _threads_for(count: int, threads: int | None) -> int:
    return max(1, min(threads or usable_cores(), count // _SMALLEST_THREADED_BLOCK))


def _split(count: int, parts: int) -> list[slice]:
    edges = [part * (count // parts) + min(part, count % parts) for part in range(parts + 1)]
    return [slice(*ends) for ends in pairwise(edges)]


def in_blocks(
    play: Callable[[slice], T],
    count: int,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> list[T]:
    """Share `count` episodes out in blocks, and return what `play` makes of each.

    After Ctrl-C or an error, `stop` tells the other blocks that nobody waits for them.
    """
    threads = _threads_for(count, threads)
    blocks = _split(count, threads * -(-count // (threads * _LARGEST_BLOCK)))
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

    def play(worlds: W, stepped: Steppable, seated: Sequence[Policy], own: Keys) -> T:
        steps = takewhile(lambda _: not stop.is_set(), rollout(stepped, seated, own))
        return summarise(worlds, steps)

    def play_alone(block: slice) -> T:
        worlds = make_worlds(len(keys[block]))
        return play(worlds, worlds, policies, keys[block])

    def play_together(batch: slice) -> list[T]:
        own = keys[batch]
        # Only networks are worth the threads' meeting at every step.
        has_network = any(policy.thread_safe and policy.trained_task for policy in policies)
        blocks = _split(len(own), _threads_for(len(own), threads) if has_network else 1)
        if len(blocks) == 1:
            return [play_alone(batch)]
        return play_gathered(play, make_worlds, policies, own, blocks, stop)

    if all(policy.thread_safe for policy in policies):
        return in_blocks(play_alone, len(keys), threads, stop)
    return [block for batch in in_blocks(play_together, len(keys), 1) for block in batch]
