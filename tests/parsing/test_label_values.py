"""Which cells of a label are positive, negative or blank."""

import pandas as pd
import pyreadstat
import pytest

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.steps.churn.labelled import label_fields, read_labels
from tests.reading import warehouse, write


def classes(source, **given):
    settings = EvaluateSettings.parse({"sources": source, "label": "y", **given})
    with warehouse() as opened:
        dataset = opened.load([source], "sources")
        labels = read_labels(dataset, settings)
        return labels.is_positive(dataset.read(label_fields(dataset, settings))["label"]).to_list()


@pytest.mark.parametrize(
    ("cells", "given", "expected"),
    [
        ("1 NA", {"positive": "1"}, [True, None]),
        ("1 0 NULL", {}, [True, False, None]),
        ("Yes ? No NA N/A", {}, [True, None, False, None, None]),
        ("Churn Stay NA", {"positive": "Churn"}, [True, False, None]),
        ("Churn None", {"positive": "Churn"}, [True, False]),
        ("Yes - NA", {"negative": ["-"]}, [True, False, None]),
        ("1 0 true FALSE", {}, [True, False, True, False]),
        ("1 0 true FALSE", {"positive": "false"}, [False, True, False, True]),
    ],
)
def test_classes(cells, given, expected):
    write("a.csv", "k,y\n" + "".join(f"a,{cell}\n" for cell in cells.split()))
    assert classes("a.csv", **given) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [({1: "Left", 0: "Stay"}, [True, False]), ({1: "No", 0: "Yes"}, [False, True])],
)
def test_spss_codes_decide_unless_their_labels_do(names, expected):
    pyreadstat.write_sav(pd.DataFrame({"y": [1.0, 0]}), "a.sav", variable_value_labels={"y": names})
    assert classes("a.sav") == expected
