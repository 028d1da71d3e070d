"""SPSS .sav files, with their value labels. User-missing values are blank."""

import polars as pl
import pyreadstat

from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.transforms.parsing.source import damaged


def load(loading: Loading) -> Loaded:
    try:
        rows, about = pyreadstat.read_sav(
            loading.path, output_format="polars", encoding=loading.settings.encoding
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise damaged(loading.name, "an SPSS file", error) from None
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
    return Loaded(frame.columns, "SPSS", value_labels=labels)
