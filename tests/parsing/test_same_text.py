import random

import polars as pl
import pytest

from liftmark.transforms.common.text import folded, folded_cells


@pytest.mark.parametrize(
    "spellings",
    [
        ["Café", "CAFE\u0301", "ｃａｆé "],
        ["New York", " new\u00a0york", "NEW  YORK"],
        ["Straße", "STRASSE"],
        ["2", "2.0", "2,00", "２"],
    ],
)
def test_spellings_of_one_text(spellings):
    assert len(set(map(folded, spellings))) == 1


def test_versions_and_codes_stay_apart():
    assert len(set(map(folded, ["1.1", "1.10", "7", "007", "7.000"]))) == 5


def test_cells_are_folded_as_single_texts_are():
    draw = random.Random(0)
    texts = [chr(point) for point in range(0x3000)]
    texts += [
        "".join(draw.choices("aZ 0.,-1\tßİ\u0301Σ", k=draw.randrange(6))) for _ in range(9999)
    ]
    assert folded_cells(pl.Series([None, *texts])).to_list() == [None, *map(folded, texts)]
