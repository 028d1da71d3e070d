"""The store of a cluster: a folder or a bucket that the driver and every worker can reach."""

import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self
from uuid import uuid4

import fsspec
import polars as pl

from liftmark.flows.io.read.locations import driver
from liftmark.flows.io.spill.local import Releases, Spilled
from liftmark.transforms.common.errors import InputError, UnavailableError
from liftmark.transforms.common.shards import FrameStore, Handle

PREFIX = "liftmark-shards-"

_shared: dict[str, pl.DataFrame] = {}
_shared_lock = threading.RLock()


def _locate(address: str) -> tuple[Any, str]:
    """Each machine finds its own keys in its environment, so none travels with a shard."""
    if "://" not in address:
        return fsspec.filesystem("file"), address
    if address.startswith("s3"):
        driver("s3fs", "s3")
    located: tuple[Any, str] = fsspec.url_to_fs(address, use_listings_cache=False)
    return located


def exists(address: str) -> bool:
    files, path = _locate(address)
    return bool(files.exists(path))


def remove(addresses: Sequence[str]) -> None:
    for address in addresses:
        files, path = _locate(address)
        with _noticing_outage(address), suppress(FileNotFoundError):
            files.rm_file(path)


def read(address: str, start: int | None = None, stop: int | None = None) -> bytes:
    files, path = _locate(address)
    with _noticing_outage(address):
        return bytes(files.cat_file(path, start=start, end=stop))


@dataclass(frozen=True, slots=True)
class Stored(Spilled):
    def read(self) -> bytes:
        return read(self.file, self.start, self.stop)


@dataclass(frozen=True, slots=True)
class StoredForAll(Stored):
    def load(self) -> pl.DataFrame:
        with _shared_lock:
            if self.file not in _shared:
                forget_removed()
                _shared[self.file] = Stored.load(self)
            return _shared[self.file]


def forget_removed() -> None:
    """Let this process drop the shared frames that were released, or whose run is over."""
    with _shared_lock:
        for file in [file for file in _shared if not exists(file)]:
            del _shared[file]


class SharedStore(FrameStore):
    """A repeated shard writes new files, and so never changes what another has read."""

    def __init__(self, folder: str, releases: Releases | None = None) -> None:
        self.folder = folder
        self._releases = releases

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        # A worker's copy releases nothing: a shard that is repeated needs its input again.
        return type(self), (self.folder,)

    @contextmanager
    def new_file(self) -> Iterator[tuple[str, IO[bytes]]]:
        address = f"{self.folder}/{uuid4().hex}"
        files, path = _locate(address)
        with _noticing_outage(address), files.open(path, "wb") as file:
            yield address, file

    def put_all(self, frames: Sequence[pl.DataFrame]) -> list[Handle]:
        with self.new_file() as (address, file):
            return Stored.written(frames, address, file)

    def share(self, frame: pl.DataFrame) -> Handle:
        with self.new_file() as (address, file):
            return StoredForAll.written([frame], address, file)[0]

    def release(self, kept: Iterable[Handle]) -> None:
        if self._releases:
            remove(list(self._releases.emptied_by(kept)))


@contextmanager
def open_shared_store(place: str, note: Path) -> Iterator[tuple[SharedStore, str]]:
    """Make a folder for one run under `place`. Also gives a file in it, for workers to look for.

    While the folder exists, `note` names it, so that the next run can remove it after a kill.
    """
    if "://" not in place:
        place = str(Path(place).expanduser().absolute())
    store = SharedStore(f"{place.rstrip('/')}/{PREFIX}{uuid4().hex}", Releases())
    with _explained(place):
        if "://" not in place:
            Path(place).mkdir(parents=True, exist_ok=True)
            # The shards hold the sources' rows. A setgid folder is how a group is let in.
            is_for_group = Path(place).stat().st_mode & stat.S_ISGID
            Path(store.folder).mkdir(0o770 if is_for_group else 0o700)
        with store.new_file() as (probe, _):
            note.write_text(store.folder, "utf-8")
    try:
        yield store, probe
    finally:
        _remove_folder(store.folder, note)
        forget_removed()


def remove_noted_folder(note: Path) -> None:
    _remove_folder(note.read_text("utf-8"), note)


def _remove_folder(folder: str, note: Path) -> None:
    if folder.rpartition("/")[2].startswith(PREFIX):
        try:
            with _explained(folder):
                files, path = _locate(folder)
                remove([files.unstrip_protocol(file) for file in files.find(path)])
        except InputError:
            return  # Out of reach for now. The note stays for the next run.
        with suppress(OSError):
            Path(folder).rmdir()
    note.unlink(missing_ok=True)


@contextmanager
def _noticing_outage(address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # By name, because the S3 client is an extra.
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {"ConnectionError", "HTTPClientError"}:
            raise UnavailableError(f"The store of {address} does not answer: {error}") from None
        raise


@contextmanager
def _explained(place: str) -> Iterator[None]:
    try:
        with _noticing_outage(place):
            yield
    except InputError:
        raise
    except Exception as error:  # The S3 client has errors of its own, for keys and names.
        raise InputError(f"Cannot write to the shared folder {place}: {error}") from None
