"""Running shards on a Dask cluster. Only handles and small sums pass through its scheduler."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from itertools import islice
from typing import Any, Self

import cloudpickle  # type: ignore[import-untyped]

from liftmark.flows.io.read.locations import driver
from liftmark.flows.io.spill import shared
from liftmark.flows.io.spill.shared import SharedStore
from liftmark.transforms.common.errors import InputError, UnavailableError
from liftmark.transforms.common.shards import Outcome, Shard, Shards

MOST_BYTES_THROUGH_SCHEDULER = 1 << 16
CONNECT_SECONDS = 10
SECONDS_WITHOUT_WORKERS = 60


@dataclass(frozen=True)
class Parcel:
    """A value on its way to or from a worker. A large one goes through the store."""

    content: bytes
    """The pickled value, or its hash when that is in `file`."""
    file: str | None = None

    @classmethod
    def of(cls, value: object, store: SharedStore) -> Self:
        content = cloudpickle.dumps(value)
        if len(content) <= MOST_BYTES_THROUGH_SCHEDULER:
            return cls(content)
        with store.new_file() as (address, file):
            file.write(content)
        return cls(sha256(content).digest(), address)

    def open(self) -> Any:
        if self.file is None:
            return pickle.loads(self.content)
        content = shared.read(self.file)
        # More people may write to a shared folder than may run code on these machines.
        if sha256(content).digest() != self.content:
            raise InputError(f"{self.file} was changed while the job ran.")
        return pickle.loads(content)

    def discard(self) -> None:
        shared.remove([self.file] if self.file else [])


def run_shard(work: Parcel, shard: Parcel, store: SharedStore) -> Parcel:
    return Parcel.of(work.open()(shard.open()), store)


@dataclass(frozen=True, kw_only=True)
class ClusterShards(Shards):
    """Shards are plain Dask tasks, which the scheduler repeats elsewhere when a worker dies.

    As Prefect tasks each would cost 80 ms, and every worker would need the Prefect API's login.
    """

    store: SharedStore
    client: Any = field(repr=False)
    cluster_threads: int

    def _outcomes(
        self, work: Callable[[Shard], Outcome], shards: Sequence[Shard]
    ) -> Iterator[Outcome]:
        packed_work = Parcel.of(work, self.store)

        def submit(shard: Shard) -> tuple[Parcel, Any]:
            packed = Parcel.of(shard, self.store)
            call = partial(run_shard, packed_work, packed, self.store)
            return packed, self.client.submit(call, pure=False)

        submitted = map(submit, shards)
        running = deque(islice(submitted, 4 * self.cluster_threads))
        try:
            while running:
                packed_outcome = self._result(running[0][1])
                running.popleft()[0].discard()
                running.extend(islice(submitted, 1))
                outcome = packed_outcome.open()
                packed_outcome.discard()
                yield outcome
            packed_work.discard()
        finally:
            for _, future in running:
                future.release()

    def _result(self, future: Any) -> Parcel:
        from distributed import KilledWorker

        while True:
            try:
                parcel: Parcel = future.result(timeout=5)
            except KilledWorker:
                raise InputError(
                    "Every Dask worker that took one shard died, most likely short of memory. "
                    "Give the workers more, or make shards smaller with a lower --memory."
                ) from None
            except TimeoutError:
                if future.status == "error":
                    raise
                workers_of(self.client)
            else:
                return parcel


@contextmanager
def connect(address: str) -> Iterator[Any]:
    new_client = driver("distributed", "dask").Client
    from distributed.comm.core import CommClosedError

    try:
        client = new_client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise UnavailableError(f"No Dask scheduler answers at {address}.") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"--dask takes an address like tcp://host:8786: {error}") from None
    with client:
        try:
            yield client
        except Exception as error:
            if client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise UnavailableError(f"The Dask scheduler at {address} is gone.") from None


def workers_of(client: Any) -> list[dict[str, Any]]:
    """What the scheduler knows of each worker, once there is one."""
    deadline = time.monotonic() + SECONDS_WITHOUT_WORKERS
    while time.monotonic() < deadline:
        if workers := client.sync(client.scheduler.identity, n_workers=-1)["workers"]:
            return list(workers.values())
        time.sleep(0.2)
    raise UnavailableError(f"The Dask cluster has had no worker for {SECONDS_WITHOUT_WORKERS} s.")


def check_workers(client: Any, probe: str) -> None:
    """Each worker must have this version of Liftmark, and see the driver's file `probe`."""

    def look() -> tuple[str, bool]:  # Nested, so that it reaches a worker without Liftmark too.
        from liftmark.flows.io.spill.shared import exists

        return version("liftmark"), exists(probe)

    ours, folder = version("liftmark"), probe.rsplit("/", 2)[0]
    for worker, answer in client.run(look, on_error="return").items():
        if isinstance(answer, ConnectionError):
            continue  # It has just left.
        if isinstance(answer, ImportError) or (isinstance(answer, tuple) and answer[0] != ours):
            raise InputError(
                f"The Dask worker {worker} needs Liftmark {ours}, with the extras that it has here."
            )
        if answer != (ours, True):
            reason = f" ({answer})" if isinstance(answer, Exception) else ""
            raise InputError(
                f"The Dask worker {worker} cannot see {folder}{reason}. Give --shared-folder a "
                "folder that has the same path on every machine, or an s3:// address."
            )


def free_workers(client: Any) -> None:
    if client.status == "running":
        client.run(shared.forget_removed, on_error="ignore")
