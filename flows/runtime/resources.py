"""How much memory a run has, how it is divided, and where its shards run."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import polars as pl
import psutil

from liftmark.config.job import JobSettings
from liftmark.config.resources import ResourceSettings, size_in_bytes
from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.flows.io.spill.local import SpillingStore
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.shards import Progress, Shards

PROBE_SECONDS = 5
DEFAULT_SHARE = 0.8
LIBRARIES = 550 * 10**6
"""What the interpreter, the libraries and their compiled kernels take."""

# Shares of what the libraries leave. DuckDB has a quarter of the limit, and the rest is for
# parquet writers and for freed memory that the allocators have not given back yet.
WORKING_SHARE = 0.35
STORE_SHARE = 0.2


def refuse_forked_child() -> None:
    """A fork copies polars' thread pool without its threads, and work then waits for ever."""
    if _first_process() != os.getpid() or (multiprocessing.parent_process() and _polars_hangs()):
        raise InputError(
            "This process was forked from one that had used Liftmark or polars, which cannot work "
            'after a fork. Start it with multiprocessing.get_context("spawn").'
        )


def _polars_hangs() -> bool:
    probe = threading.Thread(target=pl.LazyFrame({"n": [2, 1]}).sort("n").collect, daemon=True)
    probe.start()
    probe.join(PROBE_SECONDS)
    return probe.is_alive()


@cache
def _first_process() -> int:
    return os.getpid()


def memory_limit(settings: ResourceSettings) -> int:
    """The bytes that the whole process may take."""
    if settings.memory:
        return size_in_bytes(settings.memory)
    # The total, not what is free just now: how a job runs must not depend on the moment.
    return int(DEFAULT_SHARE * min([psutil.virtual_memory().total, *container_limits()]))


def container_limits(
    membership: Path = Path("/proc/self/cgroup"), groups: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """The limits of this process's control groups, of version 1 or 2, and of those above them."""
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # Not mounted here, or "max".
                yield int((groups / controllers / folder / file).read_text())


@contextmanager
def open_shards(settings: JobSettings, scratch: Path, progress: Progress) -> Iterator[Shards]:
    """Shards on this machine's threads, or on the cluster that `settings.dask` names."""
    note = OutputPaths(settings.out_folder).shared_folder_note
    if note.exists():
        from liftmark.flows.io.spill.shared import remove_noted_folder

        remove_noted_folder(note)
    limit = memory_limit(settings)
    store = SpillingStore(scratch, _share(STORE_SHARE, limit))
    local = Shards(memory=_share(WORKING_SHARE, limit), store=store, progress=progress)
    if not settings.dask:
        yield local
        return
    with _on_cluster(local, settings.dask, settings.shared_folder or str(scratch), note) as shards:
        yield shards


@contextmanager
def _on_cluster(local: Shards, address: str, folder: str, note: Path) -> Iterator[Shards]:
    from liftmark.flows.io.spill.shared import open_shared_store
    from liftmark.flows.runtime import cluster

    with cluster.connect(address) as client, ExitStack() as stack:
        workers = cluster.workers_of(client)
        stack.callback(cluster.free_workers, client)
        store, probe = stack.enter_context(open_shared_store(folder, note))
        cluster.check_workers(client, probe)
        threads = sum(worker["nthreads"] for worker in workers)
        # The same memory and workers cut the same shards, so the tables are those of a local run.
        yield cluster.ClusterShards(
            local.memory,
            local.workers,
            progress=local.progress,
            store=store,
            client=client,
            cluster_threads=threads,
        )


def _share(share: float, limit: int) -> int:
    return int(share * max(limit - LIBRARIES, limit // 4))
