"""A file's bytes as lines of text."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Self

from liftmark.flows.io.read.loading import Loading
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.layout import SAMPLE_ROWS
from liftmark.transforms.parsing.records import LONGEST_LINE

CHUNK = 1 << 20
MOST_GROWTH = 200
"""How many times its packed size a file may unpack to, once it is past FREE_BYTES."""
FREE_BYTES = 512 << 20
PACKINGS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "xz"}
BYTE_ORDER_MARKS = {
    rb"\xef\xbb\xbf": "utf-8",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
}


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    """Unpacked."""
    encoding: str

    @classmethod
    def of(cls, loading: Loading) -> Self:
        packing = _announced(loading.path, PACKINGS)
        path = _unpacked(loading, packing) if packing else loading.path
        encoding = _announced(path, BYTE_ORDER_MARKS) or loading.settings.encoding or "utf-8"
        return cls(loading.name, path, encoding.removesuffix("-sig"))

    def lines(self) -> Iterator[str]:
        number = 0
        with self.path.open(encoding=self.encoding, newline="") as file:
            try:
                for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
                    if len(line) == LONGEST_LINE:
                        raise InputError(
                            f"In {self.name}, line {number} is past the limit of "
                            f"{LONGEST_LINE:,} characters."
                        )
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError:
                raise self._undecodable(number) from None

    @cached_property
    def first_lines(self) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines(), 2 * SAMPLE_ROWS):
            lines.append(line)
            if "\0" in line:
                raise InputError(
                    f"{self.name}, line {len(lines)} holds a NUL character, so it is not plain "
                    "text, nor another format that Liftmark reads. Remove such characters, or "
                    "pass --encoding utf-16-le if it is UTF-16 with no byte order mark."
                )
            if (size := size + len(line)) > CHUNK and len(lines) > 5:
                break
        return lines

    def as_utf8(self, scratch: Path) -> Path:
        """The file as DuckDB reads it."""
        if self.encoding == "utf-8":
            return self.path
        plain = scratch / "utf8.txt"
        with (
            self.path.open(encoding=self.encoding, newline="") as file,
            plain.open("w", encoding="utf-8", newline="") as copy,
        ):
            try:
                shutil.copyfileobj(file, copy, CHUNK)
            except UnicodeError:
                sum(1 for _ in self.lines())  # Fails too, and knows the line.
        return plain

    def notes(self) -> dict[str, str]:
        """--encoding holds for all of a job's files, and most encodings can read any bytes."""
        if self.encoding.startswith("utf"):
            return {}
        start = "".join(self.first_lines)
        with suppress(UnicodeError):
            if not start.encode(self.encoding).decode().isascii():
                return {
                    "encoding": f"it was read as {self.encoding}, but looks like UTF-8. If it is, "
                    "save it as Excel's CSV UTF-8, whose byte order mark outranks --encoding."
                }
        return {}

    def _undecodable(self, good_lines: int) -> InputError:
        """Text is decoded in blocks, so the fault may lie some lines further on."""
        with self.path.open(encoding=self.encoding, errors="replace", newline="") as file:
            lines = enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1)
            with suppress(UnicodeError):  # As utf-16 does without a byte order mark.
                good_lines = next(n - 1 for n, line in lines if n > good_lines and "\ufffd" in line)
        return InputError(
            f"{self.name}, line {good_lines + 1}: the text is not valid {self.encoding}. Pass "
            "--encoding with the file's encoding (usually cp1252 from Western Excel, cp1250 from "
            "Central European, gbk from Chinese), or save it as CSV UTF-8."
        )


def _announced(path: Path, by_first_bytes: dict[bytes, str]) -> str | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for magic, name in by_first_bytes.items() if re.match(magic, start)), None)


def _unpacked(loading: Loading, packing: str) -> Path:
    from fsspec.compression import compr

    path = loading.scratch / "unpacked"
    with loading.path.open("rb") as packed, path.open("wb") as copy:
        for chunk in iter(partial(compr[packing](packed, mode="rb").read, CHUNK), b""):
            copy.write(chunk)
            if copy.tell() > max(FREE_BYTES, MOST_GROWTH * packed.tell()):
                raise InputError(
                    f"{loading.name} unpacks to over {FREE_BYTES >> 20} MB and over {MOST_GROWTH} "
                    "times its size, which is the limit. If that is no mistake, unpack it first."
                )
    return path
