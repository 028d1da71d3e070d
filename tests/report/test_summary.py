import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

import liftmark
from liftmark.flows.runtime.report import summary
from liftmark.transforms.report.wording import amount, decimal, percent, shown
from tests.report.texts import AWKWARD


def evaluated(labels, scores, **settings):
    frame = pl.DataFrame({"y": labels, "score": scores})
    return summary(liftmark.evaluate(frame, label="y", **settings))


def test_the_wide_table_is_the_worked_example(worked_run):
    grid = summary(worked_run).grid
    assert [(heading.group, heading.title) for heading in grid.headings[1:]] == [
        ("1_Training", "AUC"),
        ("1_Training", "Gini"),
        ("2_Testing", "AUC"),
        ("2_Testing", "Gini"),
    ]
    assert grid.rows == [
        ["tree_a", "0.747", "0.495", "0.711", "0.422"],
        ["tree_b", "0.790", "0.581", "0.745", "0.490"],
        ["tree_c", "0.616", "0.232", "0.596", "0.192"],
    ]


def test_the_verdict_names_the_best_model_and_doubts_its_lead(worked_run):
    main, *rest = summary(worked_run).verdict
    assert "tree_b" in main
    assert "moderate accuracy (AUC 0.745 on 2_Testing)" in main
    assert "The difference from tree_a could be chance" in rest[-2]
    best = worked_run.operating_points.filter(model="tree_b", rule="profit", partition="2_Testing")
    assert rest[-1].endswith(f"earns {best['profit'].item():,.0f}.")


def test_the_verdict_is_on_testing_rows_even_where_training_has_another_winner():
    labels = [1, 0] * 20
    perfect, flat = [0.9, 0.1] * 10, [0.5] * 20
    frame = pl.DataFrame(
        {
            "y": labels,
            "partition": ["train"] * 20 + ["test"] * 20,
            "memorised": perfect + flat,
            "sound": flat + perfect,
        }
    )
    said = summary(liftmark.evaluate(frame, label="y", score=["memorised", "sound"]))
    assert "sound" in said.verdict[0]
    assert [heading.group for heading in said.grid.headings[1::2]] == ["train", "test"]


@pytest.mark.parametrize(
    ("strength", "expected"),
    [
        (3, "high accuracy"),
        (0.5, "low accuracy"),
        (0, "not clearly better"),
        (-2, "wrong way round"),
    ],
)
def test_the_verdict_follows_the_interval(strength, expected):
    labels = np.arange(1000) % 2
    noise = np.repeat(np.random.default_rng(0).normal(size=500), 2)
    assert expected in evaluated(labels, noise + strength * labels).verdict[0]


def test_one_class_gives_the_reason_and_no_figure():
    said = evaluated([1, 1, 1], [0.2, 0.4, 0.9], positive=1)
    assert "only one class" in " ".join(said.verdict)
    assert said.grid.rows == [["score", "n/a", "n/a"]]


def test_a_failed_gate_comes_first():
    with pytest.raises(liftmark.GateError) as failure:
        evaluated([1, 0, 1, 0], [0.9, 0.8, 0.3, 0.1], min_auc=0.8)
    said = summary(failure.value.result)
    assert "failed a quality gate" in said.verdict[0]
    assert said.findings[0].severity == "error"


def test_the_call_list_is_counted(demo_runs):
    flagged = demo_runs["score"].predictions["above_threshold"].sum()
    assert summary(demo_runs["score"]).verdict[0].startswith(f"{flagged} of 1,500 ")


def test_the_selected_recommender_is_set_against_the_baseline(demo_runs):
    tested = demo_runs["recommend"].recommender_evaluation.filter(partition="2_Testing", k=10)
    ours, baseline = (
        tested.filter(**it)["ndcg"].item() for it in ({"selected": True}, {"method": "popular"})
    )
    assert f"{ours:.3f} against {baseline:.3f}" in summary(demo_runs["recommend"]).verdict[0]


def test_no_similar_items_says_what_to_do():
    frame = pl.DataFrame({"user": ["u1", "u1", "u2"], "item": ["A", "B", "C"]})
    said = summary(liftmark.similar(frame, user="user", item="item"))
    assert said.verdict[0].startswith("No two items")
    assert "--min-support" in said.verdict[1]


def test_markdown_keeps_names_as_text(awkward_run):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(summary(awkward_run).markdown())
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} <= {
        "text",
        "strong_open",
        "strong_close",
    }
    assert set(AWKWARD) <= {"".join(child.content for child in children) for children in inline}


def test_markdown_has_the_wide_table(worked_run):
    assert "| tree_a | 0.747 | 0.495 | 0.711 | 0.422 |" in summary(worked_run).markdown()


def test_rounding_never_misleads():
    assert [percent(share) for share in (0, 0.0004, 0.5, 0.9996, 1)] == [
        "0%",
        "0.04%",
        "50%",
        "99.96%",
        "100%",
    ]
    assert decimal(-0.0001) == "0.000"
    assert [amount(count) for count in (1.5, 12.0, 16777217.0)] == ["1.5", "12", "16,777,217"]


def test_a_long_name_keeps_both_ends():
    name = shown("first" + "x" * 10_000 + "last")
    assert len(name) <= 160
    assert (name[:5], name[-4:]) == ("first", "last")
    assert shown(name) == name
