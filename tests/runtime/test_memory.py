from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from liftmark import InputError
from liftmark.config.resources import ResourceSettings
from liftmark.flows.io.spill.local import SpillingStore
from liftmark.flows.runtime import resources
from liftmark.flows.runtime.resources import container_limits, memory_limit
from tests.runtime.jobs import assert_same_tables, run_job

FRAME = pl.DataFrame(
    {
        "label": pl.Series(["b", None, "z"], dtype=pl.Enum(["z", "unused", "b"])),
        "id": ["007", "a text that is too long to be inlined", None],
        "score": pl.Series([0.7, float("nan"), None], dtype=pl.Float32),
    }
)


@pytest.mark.parametrize(
    ("written", "size"), [("4GB", 4 * 10**9), ("1.5 gib", 3 << 29), ("2000M", 2 * 10**9)]
)
def test_sizes(written, size):
    assert memory_limit(ResourceSettings.parse({"memory": written})) == size


@pytest.mark.parametrize("written", ["lots", "4", 4, "100MB", "-2GB", "1,5GB"])
def test_what_is_no_usable_size_is_refused(written):
    with pytest.raises(InputError, match=f"--memory: '{written}' is"):
        ResourceSettings.parse({"memory": written})


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", {"pod/job/memory.max": "max\n", "pod/memory.max": "2000000000\n"}),
        ("0::/", {"memory.max": "2000000000\n"}),
        ("5:cpu:/\n4:memory:/docker/a1", {"memory/memory.limit_in_bytes": "2000000000\n"}),
    ],
)
def test_the_default_follows_the_container(membership, files, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    limits = container_limits(Path("membership"), Path())
    monkeypatch.setattr(resources, "container_limits", lambda: limits)
    assert memory_limit(ResourceSettings()) == 1_600_000_000


def test_the_default_without_a_container_follows_the_machine(monkeypatch):
    monkeypatch.setattr(resources, "container_limits", lambda: container_limits(Path("none")))
    assert memory_limit(ResourceSettings()) == int(0.8 * psutil.virtual_memory().total)


def test_spilled_frames_come_back_the_same_until_the_last_is_released(tmp_path):
    store = SpillingStore(tmp_path, memory=0)
    frames = [FRAME, FRAME.clear(), FRAME.slice(1, 1), pl.DataFrame({"a": range(600_000)})]
    frames += [pl.DataFrame({"byte": np.uint8([1, 2, 3]), "number": [0.5, np.nan, -1.0]})[1:]]
    kept = store.put_all(frames)
    store.release(kept[1:3] * 2)
    for handle, frame in zip(kept, frames, strict=True):
        assert handle.load().schema == frame.schema
        assert handle.load().equals(frame)
        assert handle.load().n_chunks() == 1
    assert len(list(tmp_path.iterdir())) == 1
    store.release(kept * 2)
    store.put_all([])
    assert not list(tmp_path.iterdir())


def test_frames_stay_in_memory_while_there_is_room(tmp_path):
    frame = pl.DataFrame({"a": range(100_000)})
    store = SpillingStore(tmp_path, memory=2_000_000)
    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            kept = list(pool.map(store.put, [frame] * 5))
        assert len(list(tmp_path.iterdir())) == 3
        store.release(kept * 2)


@pytest.mark.parametrize("job", ["evaluate", "snapshots", "train", "similar", "recommend"])
def test_a_job_that_spills_everything_gives_the_same_tables(job, job_data, in_memory, monkeypatch):
    expected = in_memory(job)
    monkeypatch.setattr(resources, "STORE_SHARE", 0)
    monkeypatch.setattr(resources, "WORKING_SHARE", 0.005 if job == "evaluate" else 0.1)
    assert_same_tables(run_job(job_data, job, "out", memory="1GB"), expected)
    assert not Path("out/.liftmark/scratch").exists()
