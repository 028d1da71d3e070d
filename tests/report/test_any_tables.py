"""A report from whatever tables a run has: missing, empty or very large."""

import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter

import numpy as np
import polars as pl
import pytest

import liftmark
from liftmark.config.jobs import JOBS
from liftmark.flows.runtime import report
from liftmark.flows.runtime.report import chart_images, summary, write_report
from liftmark.transforms.report.sections import sections
from liftmark.transforms.report.summary import summarise
from liftmark.transforms.report.tables import RunTables

LIMIT = 5_000_000
ALWAYS_FILLED = {"run", "sources", "dictionary", "interaction_summary"}


def wordy(number):
    """A name that is as costly as can be to embed: long, and escaped at each character."""
    return f"{number}{'😀<' * 200}{number}"


def size(result):
    return (result.folder / "report.html").stat().st_size


@pytest.mark.parametrize("job", [*JOBS, "calls", "results"])
def test_any_one_table_can_be_absent_or_empty(job, demo_runs):
    whole = {name: table.lazy() for name, table in demo_runs[job].items()}
    for name in whole.keys() - ALWAYS_FILLED:
        absent = {other: table for other, table in whole.items() if other != name}
        for scans in (absent, whole | {name: whole[name].clear()}):
            tables = RunTables(scans)
            assert summarise(tables).verdict, name
            assert sections(tables)[-1].title == "About this run"


def test_many_models_partitions_segments_and_thresholds_fit():
    random = np.random.default_rng(0)
    count, models = 24_000, [wordy(number) for number in range(30)]
    labels = random.random(count) < 0.5
    frame = pl.DataFrame(
        {
            "y": labels,
            "partition": pl.Series(map(wordy, range(8))).gather(random.integers(8, size=count)),
            "shop": pl.Series(map(wordy, range(1000))).gather(random.integers(1000, size=count)),
            "weight": random.uniform(1, 1000, count),
            **{model: random.uniform(0, 0.7, count) + 0.3 * labels for model in models},
        }
    )
    result = liftmark.evaluate(
        frame,
        label="y",
        score=models,
        segment="shop",
        weight="weight",
        customer_value=1234.567,
        contact_cost=89.1,
        skip_tables="rankings",
    )
    assert size(result) < LIMIT
    assert len(summary(result).grid.rows) == 30


def test_a_deep_tree_is_cut_at_whole_splits():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"y": random.random(4000) < 0.5, **{x: random.integers(50, size=4000) for x in "abc"}}
    )
    result = liftmark.train(frame, label="y", model="tree", max_depth=12, prune=False)
    tables = RunTables({name: result.scan(name) for name in result})
    [tree] = [p for s in sections(tables) for p in s.panels if p.title == "The decision tree"]
    assert f"255 of {result.tree_nodes.height:,} nodes" in tree.note
    assert set(Counter(node["parent"] for node in tree.content.data[1:]).values()) == {2}


def test_a_large_catalogue_with_long_names_fits(demo_runs, tmp_path):
    folder = shutil.copytree(demo_runs["similar"].folder, tmp_path / "run")
    count = 40_000
    ids = pl.Series(map(wordy, range(count)))
    pl.DataFrame({"item_id": ids, "user_count": 2, "rank": range(1, count + 1)}).write_parquet(
        folder / "items.parquet"
    )
    pl.DataFrame(
        {
            "item_id": ids.gather(np.arange(count) // 10),
            "neighbor_id": ids.reverse(),
            "rank": np.arange(count) % 10 + 1,
            "similarity": 0.5,
            "support": 2,
        }
    ).write_parquet(folder / "item_similarity.parquet")
    write_report(
        folder, lambda table: demo_runs["similar"][table].with_columns(started_at=0, as_of=0)
    )
    assert (folder / "report.html").stat().st_size < LIMIT
    assert "of 4,000 items" in (folder / "report.html").read_text(encoding="utf-8")


def test_phone_numbers_and_folders_stay_out_of_the_report(demo_runs):
    for job in ("train", "score"):
        page = (demo_runs[job].folder / "report.html").read_text(encoding="utf-8")
        assert demo_runs[job].predictions["id"][0] in page
        assert demo_runs[job].predictions["phone"][0] not in page
        assert demo_runs[job].folder.resolve().parents[2].name not in page


def test_images_are_well_formed_and_keep_names_as_text(awkward_run):
    images = chart_images(awkward_run)
    drawing = ElementTree.fromstring(images["ROC curve"])
    assert {"ROC curve", "$R-流失"} <= set(drawing.itertext())
    assert not [part for part in drawing.iter() if part.tag.endswith(("script", "img", "image"))]


def test_the_chart_library_is_kept_where_it_can_be(tmp_path, monkeypatch):
    bundle = report._chart_library.__wrapped__
    (tmp_path / "a file").touch()
    monkeypatch.setattr(report, "user_cache_path", lambda name: tmp_path / "a file" / name)
    library = bundle()
    assert "vegaEmbed" in library
    assert "</script" not in library.lower()
    monkeypatch.setattr(report, "user_cache_path", lambda name: tmp_path / name)
    assert bundle() == library
    assert [kept.read_text(encoding="utf-8") for kept in (tmp_path / "liftmark").iterdir()] == [
        library
    ]
