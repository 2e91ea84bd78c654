"""A live engine's results, for a library caller's loop, plain or asynchronous."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Self

from rtdoa.engine.live import LiveEngine
from rtdoa.health.findings import Finding
from rtdoa.threads import OneBlasThread

type Run[Item] = Callable[[LiveEngine], Generator[list[Item]]]


class Stream[Item]:
    """The device opens when the first item is asked for. It closes with `close`, or when the stream is let go."""

    def __init__(self, build: Callable[[], LiveEngine], run: Run[Item], *, newest: bool = False) -> None:
        self._engines: list[LiveEngine] = []
        self._batches = _batches(build, run, self._engines)  # it must not refer to self, or letting go would not close
        self._waiting: deque[Item] = deque()
        self._newest, self._lock = newest, threading.Lock()

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the checks find wrong now."""
        return self._engines[0].findings if self._engines else ()

    @property
    def problem(self) -> str | None:
        """The same as a sentence, or that the device is gone."""
        return self._engines[0].problem if self._engines else None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        while not self._waiting:
            if not self._fetch():
                raise StopIteration
        return self._waiting.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        from asyncio import to_thread  # already loaded by whoever calls this

        if self._newest:
            self._waiting.clear()  # what a cancelled wait left
        while not self._waiting:
            if not await to_thread(self._fetch):
                raise StopAsyncIteration
        return self._waiting.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._batches.close()

    def _fetch(self) -> bool:
        """Whether more may come. Each wait is short, so that a cancelled one leaves no thread behind."""
        with self._lock:
            if not self._waiting:
                if (batch := next(self._batches, None)) is None:
                    return False
                self._waiting.extend(batch)
        return True


def _batches[Item](build: Callable[[], LiveEngine], run: Run[Item], engines: list[LiveEngine]) -> Generator[list[Item]]:
    with (one_thread := OneBlasThread()):
        engines.append(engine := build())
    engine.working, told = one_thread, None
    with closing(run(engine)) as batches:
        for batch in batches:
            if (problem := engine.problem) and problem != told and not engine.failure:  # a failure is raised
                logging.getLogger("rtdoa").warning(problem)
            told = problem
            yield batch
