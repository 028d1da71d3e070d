"""A file's bytes as lines of text."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

from liftmark.flows.io.read.loading import Loading
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.encodings import find_encoding
from liftmark.transforms.parsing.layout import SAMPLE_ROWS
from liftmark.transforms.parsing.records import (
    LONGEST_LINE,
)

CHUNK = 1 << 20
OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    opener: Callable[..., Any]

    @classmethod
    def of(cls, loading: Loading) -> Self:
        with loading.path.open("rb") as file:
            start = file.read(8)
        opener = next((one for magic, one in OPENERS.items() if re.match(magic, start)), open)
        with opener(loading.path, "rb") as file:
            encoding = loading.settings.encoding or _encoding(loading.name, file)
        # Decoding as utf-8-sig drops a byte order mark, and needs none.
        encoding = re.sub("^utf-8$", "utf-8-sig", codecs.lookup(encoding).name)
        return cls(loading.name, loading.path, encoding, opener)

    def lines(self) -> Iterator[str]:
        number = 0
        with self._opened() as file:
            try:
                for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
                    if len(line) == LONGEST_LINE:
                        raise _too_long(self.name, f"line {number}")
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError as error:
                raise self._undecodable(error, number) from None

    def first_lines(self) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines(), 2 * SAMPLE_ROWS):
            lines.append(line)
            if "\0" in line:
                raise InputError(
                    f"{self.name}, line {len(lines)} holds a NUL character, so it is not plain "
                    "text, nor another format that Liftmark reads. Remove such characters, or "
                    "give the file's encoding with --encoding."
                )
            if (size := size + len(line)) > CHUNK and len(lines) > 5:
                break
        return lines

    def as_utf8(self, scratch: Path) -> Path:
        """The file as DuckDB reads it: unpacked and in UTF-8."""
        if self.opener is open and self.encoding == "utf-8-sig":
            return self.path
        plain = scratch / "utf8.txt"
        with self._opened() as file, plain.open("w", encoding="utf-8", newline="") as copy:
            try:
                shutil.copyfileobj(file, copy, CHUNK)
            except UnicodeError:
                sum(1 for _ in self.lines())  # Fails too, and knows the line.
        return plain

    def _opened(self) -> TextIOWrapper:
        return TextIOWrapper(self.opener(self.path, "rb"), self.encoding, newline="")

    def _undecodable(self, error: UnicodeError, lines_read: int) -> InputError:
        ahead = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
        return InputError(
            f"{self.name}, line {lines_read + ahead + 1}: the text is not valid "
            f"{self.encoding.removesuffix('-sig')}. Give the file's encoding with --encoding, "
            "or save it as UTF-8."
        )


def _encoding(name: str, file: IO[bytes]) -> str:
    """Only bytes outside ASCII tell encodings apart, and the first of them may come late."""
    for chunk in iter(partial(file.read, CHUNK), b""):
        chunk += file.readline(4 * LONGEST_LINE)
        if not chunk.isascii() or b"\0" in chunk[:4]:
            return find_encoding(chunk)
        if len(chunk) > 4 * LONGEST_LINE and b"\r" not in chunk:
            raise _too_long(name, "a line")
    return "utf-8"


def _too_long(name: str, line: str) -> InputError:
    return InputError(f"In {name}, {line} is past the limit of {LONGEST_LINE:,} characters.")
