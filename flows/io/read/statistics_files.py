"""SPSS, SAS and Stata files, with their value labels. User-missing values are blank."""

import re
from itertools import accumulate
from typing import Any, Literal

import polars as pl
import pyreadstat

from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.transforms.parsing.source import damaged

_PERIOD = re.compile(r"(?i)MOYR|QYR|WKYR|MONYY|YYQ|YYMM|MMYY|YYMON")
"""Formats that show a date as its month, quarter or week. pyreadstat leaves them numbers."""


def load(loading: Loading) -> Loaded:
    with loading.path.open("rb") as file:
        header = file.read(80)
    kind, read = _reader(header)
    options = {"output_format": "polars", "encoding": loading.settings.encoding}
    try:
        formats = read(loading.path, metadataonly=True, **options)[1].original_variable_types
        periods = [name for name in formats.values() if name and _PERIOD.match(name)]
        rows, about = read(loading.path, extra_date_formats=periods, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        article = "an" if kind == "SPSS" else "a"
        raise damaged(loading.name, f"{article} {kind} file", error) from None
    frame = pl.DataFrame(rows)
    frame.write_parquet(loading.target, compression="snappy")
    labels = [
        {
            str(code).strip().removesuffix(".0"): label.strip()
            for code, label in about.variable_value_labels.get(column, {}).items()
            if label.strip()
        }
        for column in frame.columns
    ]
    weight = _saved_weight(header, formats) if kind == "SPSS" else None
    return Loaded(frame.columns, kind, value_labels=labels, weight=weight)


def _reader(header: bytes) -> tuple[str, Any]:
    if header.startswith(b"$FL"):
        return "SPSS", pyreadstat.read_sav
    if header.startswith(b"HEADER"):
        return "SAS", pyreadstat.read_xport
    return ("Stata", pyreadstat.read_dta) if header[0] else ("SAS", pyreadstat.read_sas7bdat)


def _saved_weight(header: bytes, formats: dict[str, str]) -> str | None:
    """The variable of WEIGHT BY, which the header gives by its place in a row's 8-byte slots."""
    order: Literal["little", "big"] = "little" if header[64] else "big"
    places = accumulate(map(_slots, formats.values()), initial=1)
    return dict(zip(places, formats, strict=False)).get(int.from_bytes(header[76:80], order))


def _slots(variable_format: str) -> int:
    text = re.fullmatch(r"A(\d+)", variable_format or "")
    width = int(text[1]) if text else 8
    # A very long text is cut into parts of 252 bytes, each of which takes 256.
    parts = (width - 1) // 252 if width > 255 else 0
    return 32 * parts + -((252 * parts - width) // 8)
