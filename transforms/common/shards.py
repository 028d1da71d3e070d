"""How heavy work is cut up and run.

A shard is a picklable call that is pure and safe to repeat. Anything large that it needs or makes
goes through a `FrameStore`, and only small handles and sums travel with the call. So the same
shards run on threads in memory, with the store on disk, or on a cluster with a shared folder.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol, TypeVar

import polars as pl

Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]


class Handle(Protocol):
    """A handle to a frame in a store."""

    def load(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class InMemory:
    frame: pl.DataFrame

    def load(self) -> pl.DataFrame:
        return self.frame


class FrameStore:
    """Holds frames between shards. This one holds them in memory; flows bring one that spills."""

    def put(self, frame: pl.DataFrame) -> Handle:
        return self.put_all([frame])[0]

    def put_all(self, frames: Sequence[pl.DataFrame]) -> list[Handle]:
        """Keep frames that are made together and loaded apart."""
        return [InMemory(frame) for frame in frames]

    def share(self, frame: pl.DataFrame) -> Handle:
        """Keep a frame that every shard loads: each process holds it once."""
        return InMemory(frame)

    def release(self, kept: Iterable[Handle]) -> None:
        """Give back the room of frames that no shard will load again."""


def _no_progress(title: str, done: int, total: int) -> None:
    """Report to nobody."""


@dataclass(frozen=True)
class Shards:
    """Runs shards on this machine's threads."""

    memory: int = 8 << 30
    """Bytes that running shards and shared frames may take together."""
    workers: int = field(default_factory=pl.thread_pool_size)
    store: FrameStore = field(default_factory=FrameStore)
    progress: Progress = _no_progress

    @property
    def local(self) -> "Shards":
        """This machine's threads, for work on arrays that cannot be sent anywhere."""
        return Shards(self.memory, self.workers)

    def map(
        self, work: Callable[[Shard], Outcome], shards: Sequence[Shard], title: str
    ) -> Iterator[Outcome]:
        """Yield each shard's outcome in order, running only a few ahead of the reader."""
        for done, outcome in enumerate(self._outcomes(work, shards), start=1):
            self.progress(title, done, len(shards))
            yield outcome

    def map_here(
        self, work: Callable[[Shard], Outcome], shards: Iterable[Shard]
    ) -> Iterator[Outcome]:
        """As `map`, but always on this machine's threads, so any call will do. Nothing is shown."""
        if isinstance(shards, Sequence) and len(shards) == 1:
            yield work(shards[0])
            return
        pool = ThreadPoolExecutor(self.workers)
        try:
            submitted = (pool.submit(work, shard) for shard in shards)
            running: deque[Future[Outcome]] = deque(islice(submitted, 2 * self.workers))
            while running:
                yield running.popleft().result()
                running.extend(islice(submitted, 1))
        finally:
            pool.shutdown(cancel_futures=True)

    def _outcomes(
        self, work: Callable[[Shard], Outcome], shards: Sequence[Shard]
    ) -> Iterator[Outcome]:
        return self.map_here(work, shards)
