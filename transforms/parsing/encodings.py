"""Which encoding the bytes of a text are in."""

import re
from collections import Counter
from collections.abc import Mapping

ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "gb18030", "big5hkscs", "cp932", "cp949", "cp1251"),
)
"""What detection chooses from. Among all that exist, a few accented names pass for many."""
# After a byte outside ASCII, a digit or a bar may be a part of the same character.
_BETWEEN_CELLS = re.compile(rb'[,;:"\t\r\n]+|(?<![\x80-\xff])[0-9.|]+')


def find_encoding(lines: bytes) -> str:
    """Each distinct cell outside ASCII counts once: repeated ones pass for another language."""
    if b"\0" not in lines[:4096]:
        if not _bad_bytes(lines):
            return "utf-8"
        cells = Counter(cell for cell in _BETWEEN_CELLS.split(lines) if not cell.isascii())
        # Damaged UTF-8 has to stop at its line. Other encodings are valid in part, by chance.
        if _valid_share(cells) >= 0.8 and _valid_share(dict.fromkeys(cells, 1)) > 0.5:
            return "utf-8"
        lines = b"\n".join(cells)
    import chardet

    return chardet.detect(lines, include_encodings=ENCODINGS)["encoding"] or "utf-8"


def _bad_bytes(text: bytes) -> int:
    return len(text) - len(text.decode(errors="ignore").encode())


def _valid_share(cells: Mapping[bytes, int]) -> float:
    """The share of the bytes outside ASCII that are valid UTF-8."""
    text = b"\n".join(cell for cell, count in cells.items() for _ in range(count))
    return 1 - _bad_bytes(text) / (len(text) - len(text.decode("ascii", "ignore")))
