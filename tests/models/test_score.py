import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import liftmark
from liftmark import GateError, InputError
from liftmark.transforms import demo
from liftmark.transforms.models.registry import MODEL_NAMES
from tests.models.support import customers, messages, saved, score, train

PAST = customers(1200, unlabelled=0.1)
NEXT = customers(400, seed=7).drop("churn")
CAMPAIGN = {"customer_value": 200, "contact_cost": 20, "success_rate": 0.4}
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "train"
    return train(PAST, model=[], carry="region", calibrate="platt", out=out, **CAMPAIGN)


def test_current_customers_are_ranked_by_the_selected_model(trained):
    listed, chosen = trained.predictions, trained.models.filter("selected").row(0, named=True)
    current = PAST.filter(pl.col("churn").is_null())
    assert dict(listed.select("id", "region").rows()) == dict(
        current["customer_id", "region"].rows()
    )
    assert set(listed["model"]) == {chosen["model"]}
    assert chosen["selection_auc"] == trained.models["selection_auc"].max()
    assert listed["rank"].to_list() == listed["score"].rank("min", descending=True).sort().to_list()
    assert listed["above_threshold"].equals(listed["score"] >= chosen["threshold"])


def test_the_saved_threshold_is_the_most_profitable(trained):
    chosen = trained.models.filter("selected").row(0, named=True)
    points = trained.operating_points.filter(model=chosen["model"], rule="profit")
    assert chosen["threshold_rule"] == "profit"
    assert set(points["threshold"]) == {chosen["threshold"]}
    assert not points["in_sample"].any()
    assert chosen["threshold"] == pytest.approx(20 / (200 * 0.4), abs=0.1)


def test_a_campaign_that_never_pays_calls_nobody():
    result = train(PAST, customer_value=1, contact_cost=50)
    assert not result.predictions["above_threshold"].any()
    assert "calling nobody" in messages(result, "call_list")


def test_scores_are_those_of_training_to_the_bit(trained):
    PAST.reverse().select(PAST.columns[::-1]).write_csv("again.csv")
    again = score("again.csv", trained.folder.parent.parent)
    for table in ("rankings", "predictions"):
        ours, theirs = (
            r[table].select("model", "id", "score").sort("model", "id") for r in (again, trained)
        )
        assert ours.equals(theirs)
    assert set(again.evaluation["model"]) == set(MODEL_NAMES)


def test_reasons_name_what_moves_the_score(trained):
    cases = pl.DataFrame(
        {"plan": ["Monthly", "Two year"], "region": "East", "tenure": [1, 58], "charges": 60.0}
    )
    for model in MODEL_NAMES:
        risky, safe = score(cases, trained, model=model).predictions["reason_1", "reason_2"].rows()
        assert {reason.split(",")[0] for reason in risky} == {"plan = Monthly", "tenure = 1"}
        assert all(reason.endswith("(lowers the score)") for reason in safe)


def test_an_unseen_category_is_scored_by_the_stated_rule_and_reported():
    plans, labels = list("AAABB") * 80, [1, 1, 0, 0, 0] * 79 + [0, 0, 0, 1, 1]
    frame = pl.DataFrame({"id": range(400), "plan": plans, "churn": labels})
    models, new = (
        train(frame, model=[]),
        pl.DataFrame({"id": range(4), "plan": ["A", "B", "C", " a"]}),
    )
    for model in MODEL_NAMES:
        result = score(new, models, model=model)
        a, b, c, respelled = result.predictions.sort("id")["score"]
        assert b < c < a if model == "logistic" else c == a
        assert respelled == a
        assert "In 1 row, 'plan'" in messages(result, "unseen_category")
        assert "'C'" in messages(result, "unseen_category")
        assert result.feature_drift["unseen_rows"].item() == 1


def test_only_a_feature_that_drifted_is_reported(trained):
    result = score(NEXT.with_columns(pl.col("charges") * 100), trained)
    assert result.checks.filter(severity="warning")["message"].item().startswith("'charges'")
    assert result.feature_drift["feature"][0] == "charges"
    assert result.feature_drift["psi"][1] < 0.1


def test_missing_features_are_named(trained):
    with pytest.raises(InputError, match=r"need 'charges', 'tenure'.*Did you mean 'tenur'"):
        score(NEXT.rename({"tenure": "tenur"}).drop("charges"), trained)


def test_rows_can_be_filtered(trained):
    result = score(NEXT, trained, where=["region = east|West", "tenure>=10", "charges!="])
    wanted = NEXT.filter(
        pl.col("region").is_in(["East", "West"]), pl.col("tenure") >= 10
    ).drop_nulls()
    assert set(result.predictions["id"]) == set(wanted["customer_id"])
    assert result.sources["rows_used"].item() == wanted.height
    for condition, message in [
        ("tenure", "no condition"),
        ("tenure>x", "number"),
        ("plan=Z", "No row"),
    ]:
        with pytest.raises(InputError, match=message):
            score(NEXT, trained, where=condition)


def test_a_customer_is_listed_once_by_the_latest_row(trained):
    months = [customers(50, seed=n).with_columns(month=date(2025, n, 1)) for n in (1, 3, 2)]
    stacked = pl.concat(months).drop("churn")
    latest = score(stacked, trained, time="month", carry="month").predictions
    assert latest["month"].to_list() == ["2025-03-01"] * 50
    highest = score(stacked, trained)
    assert highest.predictions.height == 50
    assert highest.predictions["score"].sum() > latest["score"].sum()
    assert "--time" in messages(highest, "repeated_customers")


def test_a_file_with_every_label_is_evaluated_and_listed(trained):
    result = score(customers(400, seed=7), trained, threshold=0.5)
    assert result.evaluation["auc"].min() > 0.7
    assert result.predictions.height == 400
    assert result.predictions["above_threshold"].equals(result.predictions["score"] >= 0.5)


def test_gates_judge_the_selected_model_and_fail_without_labels(trained):
    selected = trained.models.filter("selected")["model"].item()
    with pytest.raises(GateError, match=f"AUC of {selected}") as failure:
        score(customers(400, seed=7), trained, min_auc=0.99)
    assert failure.value.result.checks.filter(severity="error").height == 1
    with pytest.raises(GateError, match="no row has a label"):
        score(NEXT, trained, min_auc=0.5)
    assert score(NEXT, trained, max_psi=0.2).passed
    with pytest.raises(GateError, match="PSI"):
        score(NEXT.with_columns(plan=pl.lit("Monthly")), trained, max_psi=0.2)


def test_a_run_that_fails_its_gate_does_not_replace_the_models():
    good = train(PAST, out="kept")
    with pytest.raises(GateError):
        train(PAST.with_columns(pl.col("churn").shuffle(1)), out="kept", min_auc=0.7)
    assert score(NEXT, "kept").predictions["score"].equals(score(NEXT, good).predictions["score"])


def test_models_saved_in_the_first_format_still_give_their_scores():
    expected = pl.read_csv(FORMAT_1 / "scores.csv")
    for model in ("tree", "logistic", "boosted"):
        result = score(FORMAT_1 / "scores.csv", FORMAT_1 / "models.json", model=model)
        found = result.predictions.sort("row_number")["score"].to_list()
        assert found == pytest.approx(expected[model].to_list(), rel=1e-14)


def test_newer_and_damaged_models_are_refused(trained):
    content = json.loads(saved(trained))
    looping = json.loads(saved(trained))
    looping["models"][MODEL_NAMES.index("tree")]["model"]["nodes"][0][1] = 10**6
    cases = {
        json.dumps(content | {"format_version": 3, "new": 1}): "format 3.*Upgrade",
        json.dumps(content | {"features": content["features"][:2]}): "damaged",
        json.dumps(looping): "damaged",
        saved(trained)[:500]: "damaged",
        "[]": "not a file of saved models",
    }
    for text, message in cases.items():
        Path("models.json").write_text(text)
        with pytest.raises(InputError, match=message):
            score(NEXT, "models.json")
    with pytest.raises(InputError, match="holds no models"):
        score(NEXT, score(NEXT, trained))


def test_the_example_job_files_run(worked_example):
    Path("data").mkdir()
    demo.customers().write_csv("data/customers.csv")
    demo.next_month().write_csv("data/next_month.csv")
    for job in ("train", "score"):
        Path("data", f"{job}.toml").write_bytes((worked_example / f"{job}.toml").read_bytes())
        result = liftmark.run(f"data/{job}.toml", out=Path(job).absolute())
    assert result.predictions["phone"].count() == demo.next_month().height


def test_missing_words_in_the_label_mean_current_customers():
    rows = pl.DataFrame({"x": range(60), "y": ["0", "1", "NA"] * 20})
    trained = liftmark.train(rows, label="y", model="tree", keep="x")
    assert trained.predictions.height == 20
    unknown = rows.with_columns(y=pl.lit("?"))
    assert liftmark.score(unknown, models=trained).predictions["label"].null_count() == 60
