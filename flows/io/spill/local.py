"""The store that holds frames in memory while they fit, and on disk after that."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO
from uuid import uuid4

import numpy as np
import polars as pl

from liftmark.transforms.common.shards import FrameStore, Handle

PLAIN_TYPES = (pl.Float64, pl.UInt32, pl.UInt8, pl.UInt16, pl.UInt64, pl.Int64)
ALIGNMENT = 8


@dataclass(eq=False, slots=True)
class Held:
    frame: pl.DataFrame | None
    size: int

    def load(self) -> pl.DataFrame:
        if self.frame is None:
            raise RuntimeError("a frame was loaded after its release")
        return self.frame


@dataclass(frozen=True, slots=True)
class Spilled:
    """One of the frames that share a file."""

    file: str
    frame_count: int
    start: int
    stop: int
    height: int
    plain_columns: tuple[tuple[str, str], ...]
    """The name and NumPy type of each column, if they are stored as bare arrays."""

    def load(self) -> pl.DataFrame:
        content = self.read()
        if not self.plain_columns:
            return pl.read_ipc_stream(content).rechunk()
        columns, offset = [], 0
        for name, dtype in self.plain_columns:
            values = np.frombuffer(content, dtype, self.height, offset)
            columns.append(pl.Series(name, values))
            offset += values.nbytes + -values.nbytes % ALIGNMENT
        return pl.DataFrame(columns)

    def read(self) -> bytes:
        # Read, not mapped: mapped pages would count towards the memory of the process.
        with open(self.file, "rb") as file:  # noqa: PTH123, as a run loads many thousands.
            file.seek(self.start)
            return file.read(self.stop - self.start)

    @classmethod
    def written(cls, frames: Sequence[pl.DataFrame], name: str, file: IO[bytes]) -> list[Handle]:
        """Write frames one after another. Arrow streams copy twice more than bare arrays do."""
        kept: list[Handle] = []
        for frame in frames:
            start, columns, plain = file.tell(), frame.get_columns(), []
            # An empty frame is a stream too: frames are told apart by where they start.
            if frame.height and all(c.dtype in PLAIN_TYPES and not c.has_nulls() for c in columns):
                for column in columns:
                    values = column.to_numpy()
                    file.write(values.view(np.uint8).data)
                    file.write(bytes(-values.nbytes % ALIGNMENT))
                    plain.append((column.name, values.dtype.str))
            else:
                # Writing locks a frame, which deadlocks with any thread that looks at the same one.
                file.write(frame.clone().write_ipc_stream(None).getbuffer())
            kept.append(cls(name, len(frames), start, file.tell(), frame.height, _shared(*plain)))
        return kept


@cache
def _shared(*columns: tuple[str, str]) -> tuple[tuple[str, str], ...]:
    """One copy for all the handles of a kind."""
    return columns


class Releases:
    """Notices when the last frame of a file is released. Releasing one twice counts once."""

    def __init__(self) -> None:
        self._starts: defaultdict[str, set[int]] = defaultdict(set)
        self._emptied: set[str] = set()

    def emptied_by(self, kept: Iterable[Handle]) -> Iterator[str]:
        for handle in kept:
            if isinstance(handle, Spilled) and handle.file not in self._emptied:
                self._starts[handle.file].add(handle.start)
                if len(self._starts[handle.file]) == handle.frame_count:
                    del self._starts[handle.file]
                    self._emptied.add(handle.file)
                    yield handle.file


class SpillingStore(FrameStore):
    def __init__(self, folder: Path, memory: int) -> None:
        self._folder = folder
        self._room = memory
        self._releases = Releases()
        self._lock = threading.Lock()

    def put_all(self, frames: Sequence[pl.DataFrame]) -> list[Handle]:
        sizes = [_size(frame) for frame in frames]
        with self._lock:
            if sum(sizes) <= self._room:
                self._room -= sum(sizes)
                return list(map(Held, frames, sizes))
        path = self._folder / f"{uuid4().hex}.arrows"
        with path.open("wb") as file:
            return Spilled.written(frames, file.name, file)

    def release(self, kept: Iterable[Handle]) -> None:
        handles = list(kept)
        with self._lock:
            for handle in handles:
                if isinstance(handle, Held) and handle.frame is not None:
                    self._room += handle.size
                    handle.frame = None
            emptied = list(self._releases.emptied_by(handles))
        for file in emptied:
            Path(file).unlink()


def _size(frame: pl.DataFrame) -> int:
    """polars' estimate leaves out the 16 bytes that point at a string, and the frame itself."""
    pointers = 16 * frame.height * frame.dtypes.count(pl.String())
    return int(frame.estimated_size()) + pointers + 500 * frame.width
