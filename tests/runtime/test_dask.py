"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import psutil
import pytest

from liftmark import InputError
from liftmark.config.jobs import settings_model
from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.flows.io.spill.shared import open_shared_store
from liftmark.flows.runtime import cluster, resources
from liftmark.flows.runtime.tracker import Tracker
from liftmark.transforms.common.errors import UnavailableError
from tests.runtime.cluster import two_workers
from tests.runtime.jobs import assert_same_tables, run_job
from tests.servers import HOST

pytestmark = pytest.mark.skipif(not find_spec("distributed"), reason="the dask extra is absent")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def many_shards(in_memory, monkeypatch):
    in_memory("evaluate")
    monkeypatch.setattr(resources, "WORKING_SHARE", 0.002)


@pytest.fixture
def shards(dask, tmp_path):
    OutputPaths(tmp_path).private.mkdir()
    given = {"sources": "a.csv", "label": "y", "dask": dask.address, "out": str(tmp_path)}
    settings = settings_model("evaluate").parse(given)
    with resources.open_shards(settings, tmp_path / "scratch", Tracker().progress) as opened:
        yield opened


@pytest.mark.parametrize("job", ["snapshots", "train", "score", "similar", "recommend"])
def test_each_job_gives_the_tables_of_a_local_run(job, dask, job_data, in_memory):
    in_memory("train")
    expected = in_memory(job)
    assert_same_tables(run_job(job_data, job, "out", dask=dask.address), expected)


def test_both_workers_work_and_hold_a_shared_frame_once(shards, dask):
    shared = shards.store.share(pl.DataFrame({"a": [1, 2]}))

    def work(shard):
        time.sleep(0.05)
        frame = shared.load()
        return shard * frame["a"].sum(), (os.getpid(), frame is shared.load())

    products, places = zip(*shards.map(work, range(30), "Test"), strict=True)
    assert list(products) == list(range(0, 90, 3))
    assert set(places) == {(worker.pid, True) for worker in dask.workers}


def test_large_values_do_not_pass_through_the_scheduler(shards):
    def scheduler_memory():
        return shards.client.run_on_scheduler(lambda: psutil.Process().memory_info().rss)

    before, large = scheduler_memory(), os.urandom(30_000_000)
    for echoed in shards.map(partial(bytes.__add__, large), [b"1", large], "Test"):
        assert echoed.startswith(large)
        assert scheduler_memory() - before < len(large) / 2
    assert sum(file.stat().st_size for file in Path(shards.store.folder).iterdir()) == 0


def test_a_repeated_shard_finds_its_input_again(shards):
    store, kept = shards.store, shards.store.put(pl.DataFrame({"a": [1, 2]}))

    def consume(_):
        total = kept.load()["a"].sum()
        store.release([kept])
        return total

    assert [next(shards.map(consume, [0], "Test")) for _ in range(2)] == [3, 3]


def test_an_input_error_in_a_shard_keeps_its_message(shards):
    def refuse(_):
        raise InputError("Too many groups.")

    with pytest.raises(InputError, match=r"^Too many groups\.$"):
        list(shards.map(refuse, [0, 1], "Test"))


def test_a_folder_that_a_worker_cannot_see_is_explained(shards, tmp_path):
    with pytest.raises(InputError, match=r"cannot see .* --shared-folder"):
        cluster.check_workers(shards.client, f"{tmp_path}/not/there")


def test_no_scheduler_is_a_passing_fault_and_a_wrong_address_is_not(job_data, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        with pytest.raises(UnavailableError, match="No Dask scheduler answers"):
            run_job(job_data, "evaluate", "out", dask=f"tcp://{HOST}:{deaf.getsockname()[1]}")
    with pytest.raises(InputError, match="--dask takes an address"):
        run_job(job_data, "evaluate", "out", dask=f"{HOST}:port")
    assert not Path("out").exists()


def test_the_next_run_removes_what_a_killed_one_left_in_the_shared_folder(job_data):
    run_job(job_data, "evaluate", "out")
    note = OutputPaths(Path("out")).shared_folder_note
    with open_shared_store("shared", note) as (store, _):  # Still open, as a kill leaves it.
        store.put(pl.DataFrame({"a": [1]}))
        Path("shared/mine.txt").touch()
        run_job(job_data, "evaluate", "out")
        assert [path.name for path in Path("shared").iterdir()] == ["mine.txt"]


def test_evaluate_is_the_same_when_a_worker_is_killed_halfway(
    dask, job_data, in_memory, many_shards
):
    victim = dask.workers[0]

    class Killer(Tracker):
        def progress(self, title, done, total):
            if title.startswith("Counting") and total > 8 and done == total // 2:
                victim.kill()

    settings = {"dask": dask.address, "memory": "1GB", "shared_folder": "shared"}
    result = run_job(job_data, "evaluate", "out", Killer(), **settings)
    assert victim.poll() is not None
    assert_same_tables(result, in_memory("evaluate"))
    assert not list(Path("shared").iterdir())


def test_a_scheduler_that_dies_is_a_passing_fault(dask, job_data, many_shards, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)

    class Killer(Tracker):
        def progress(self, title, done, total):
            dask.scheduler.kill()

    with pytest.raises(UnavailableError, match="is gone"):
        run_job(job_data, "evaluate", "out", Killer(), dask=dask.address, memory="1GB")
    assert not Path("out").exists()


def test_workers_exchange_data_through_s3(s3_server, job_data, in_memory, tmp_path, monkeypatch):
    expected, seen = in_memory("evaluate"), set()
    monkeypatch.setattr(resources, "WORKING_SHARE", 0.03)

    class Watcher(Tracker):
        def step(self, title, work):
            seen.update(s3_server.files.find(f"{s3_server.bucket}/exchange"))
            return work()

    with two_workers(tmp_path) as dask:
        run = partial(run_job, job_data, "evaluate", "out", dask=dask.address, memory="1GB")
        result = run(Watcher(), shared_folder=f"s3://{s3_server.bucket}/exchange")
        with pytest.raises(InputError, match="shared folder s3://NO_such"):
            run(shared_folder="s3://NO_such/exchange")
    assert_same_tables(result, expected)
    assert len(seen) > 10
    assert not [key for key in s3_server.files.find(s3_server.bucket) if "/exchange/" in key]
