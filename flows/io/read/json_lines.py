"""JSON Lines: one object a line. Every key is a column, also one that only a late line has."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.flows.io.read.text import TextFile
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import check_width
from liftmark.transforms.parsing.records import Record

MOST_KEY_LISTS = 1_000_000


def load(loading: Loading, file: TextFile) -> Loaded:
    first = next(_filled_lines(file))[1].strip()
    if first == "{" or first.startswith("["):
        raise InputError(
            f"{loading.name} is one JSON document. Liftmark reads JSON Lines: an object on each "
            "line, with no list around them."
        )
    path = file.as_utf8(loading.scratch)
    keys, broken = _survey(loading, path)
    for position, (number, line) in enumerate(islice(_filled_lines(file), max(broken, default=0))):
        if position + 1 in broken:
            loading.log.reject(Record(number, [line.strip()]), "is not a JSON object")
    if not keys:
        raise InputError(f"{loading.name} is empty.")
    if len(set(map(folded, keys))) < len(keys):
        raise InputError(f"{loading.name} has keys that differ only in case or spaces.")
    structure = json.dumps(dict.fromkeys(keys, "varchar"))
    loading.store("load_json_lines", path, structure=structure)
    return Loaded(keys, "JSON Lines", is_text=True, has_lines=True, rejects=loading.log.rejects)


def find_lines(loading: Loading, file: TextFile, rows: Sequence[int]) -> list[int]:
    broken, wanted = _survey(loading, file.as_utf8(loading.scratch))[1], set(rows)
    lines = (
        number for place, (number, _) in enumerate(_filled_lines(file), 1) if place not in broken
    )
    return [number for row, number in enumerate(islice(lines, rows[-1] + 1)) if row in wanted]


def _filled_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(file.lines(), 1) if line.strip())


def _survey(loading: Loading, path: Path) -> tuple[list[str], set[int]]:
    """All keys, and the positions among the filled lines of the first that are no object."""
    found = loading.select(
        "survey_json_lines",
        path,
        most_positions=min(loading.settings.max_bad_rows + 1, 999_999),
        most_lists=MOST_KEY_LISTS,
    ).fetchall()
    keys = list(dict.fromkeys(key for keys, _ in found for key in keys or [] if key))
    check_width(loading.name, max(len(keys), len(found) // MOST_KEY_LISTS * MOST_KEY_LISTS))
    return keys, {place for keys, positions in found if keys is None for place in positions}
