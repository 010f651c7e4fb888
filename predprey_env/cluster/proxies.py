"""Letting tasks call objects in the command's process, which alone has its disk and credentials."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class _Mailbox:
    """Ray cannot call a driver, so the driver fetches its calls from this actor."""

    def __init__(self) -> None:
        self._requests: asyncio.Queue[tuple[Any, asyncio.Future[Any]]] = asyncio.Queue()
        self._answer: asyncio.Future[Any] | None = None

    async def ask(self, request: Any) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._requests.put_nowait((request, answer))
        return await answer

    async def answer_and_fetch(self, answer: Any) -> Any:
        if self._answer and not self._answer.cancelled():
            self._answer.set_result(answer)
        request, self._answer = await self._requests.get()
        return request


class _Proxy:
    def __init__(self, mailbox: Any, index: int) -> None:
        self._mailbox, self._index = mailbox, index

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        # By reference, so that arrays are not copied again on their way through the mailbox.
        asked = self._mailbox.ask.remote((self._index, method, ray.put(arguments)))
        # A task that waits in ray.get gives up its CPU, and Ray would start another task on it.
        value, error = asked.future().result()
        if error:
            raise error
        return value


def _serve(mailbox: Any, objects: Sequence[Any]) -> None:
    answer: tuple[Any, Exception | None] = None, None
    with suppress(RayError):  # The mailbox was killed.
        while True:
            index, method, arguments = ray.get(mailbox.answer_and_fetch.remote(answer))
            try:
                answer = getattr(objects[index], method)(*ray.get(arguments)), None
            except Exception as error:
                answer = None, error


@contextmanager
def served(*objects: Any) -> Iterator[list[Any]]:
    """Stand-ins to hand to tasks. Their methods run on the objects themselves, one at a time."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    # Every running task may be waiting in it.
    options = {"num_cpus": 0, "scheduling_strategy": here, "max_concurrency": 10**6}
    mailbox = ray.remote(_Mailbox).options(**options).remote()
    server = threading.Thread(target=_serve, args=(mailbox, objects), daemon=True)
    server.start()
    try:
        yield [_Proxy(mailbox, index) for index in range(len(objects))]
    finally:
        ray.kill(mailbox)
        server.join()
