"""The verdict on a set of classifiers, and the classic wide table."""

from polars import col

from liftmark.transforms.common.errors import counted, listing
from liftmark.transforms.evaluation.judgement import Judgement, Match, against_chance
from liftmark.transforms.evaluation.roles import Roles
from liftmark.transforms.report.content import Figure, Grid, Heading, Headline, Row, words
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import (
    amount,
    decimal,
    excerpt,
    p_clause,
    percent,
    shown,
    threshold_text,
)

MOST_MODELS = 100
MOST_PARTITIONS = 60
SIGNIFICANCE = 0.05
TOP_PERCENT = 10


def judge(tables: RunTables) -> Judgement | None:
    if not (rows := tables.rows("evaluation")):
        return None
    roles = {row["partition"]: row["role"] for row in rows}
    return Judgement(
        rows,
        Roles.recorded(roles, tables.given.get("date_order")),
        list(map(Match._make, tables.settings.get("shared_rows", ()))),
        {row["model"] for row in tables.rows("models", selected=True)},
    )


def last_partitions(focus: Judgement, most: int) -> list[str]:
    """Periods are shown in their order, and roles in that of their authority."""
    roles = focus.roles
    names = [name for name in roles.by_authority if name not in roles.series] + list(roles.series)
    return _kept(names, [focus.partition, *reversed(names)], most)


def review_headline(tables: RunTables) -> Headline:
    focus = judge(tables)
    if focus is None:
        return Headline()
    grid = _wide_table(focus)
    if focus.row["auc"] is None:
        return Headline(
            ["These rows cannot show how well the scores rank.", focus.row["note"]], [], grid
        )
    top = tables.query(
        "gains",
        lambda gains: gains.filter(
            col.gain.is_not_null(),
            model=focus.model,
            partition=focus.partition,
            percent=TOP_PERCENT,
        ),
    )
    points = tables.rows("operating_points", model=focus.model, partition=focus.partition)
    best_profit = [point for point in points if point["rule"].startswith("profit")][-1:]
    if len({row["period"] for row in tables.rows("evaluation_by_period") if row["auc"]}) > 1:
        return Headline(grid=grid)  # The periods say more than their pool.
    if "evaluation_by_period" in tables or "campaign_effect" in tables:
        main = _main_sentence(focus)
        if "campaign_effect" in tables:
            main = f"Among the untreated, {main.replace('The ', 'the ', 1)}"
        brief = [main, _against_the_rival(tables, focus), _not_ranked(focus)]
        return Headline(list(filter(None, brief)), [], grid)
    verdict = [
        _main_sentence(focus),
        _passed_over(focus),
        _what_auc_means(tables, focus.row),
        *(_what_the_top_holds(row, is_reversed(tables, focus.model)) for row in top),
        _on_shared_rows(focus),
        _against_the_rival(tables, focus),
        _not_ranked(focus),
        *(_what_it_earns(row, is_reversed(tables, focus.model)) for row in best_profit),
        "That is the test. The saved model has since been refitted on every finished date."
        * bool(tables.settings.get("refitted")),
        "These are the rows that it was trained on, which flatter it."
        * (focus.row["role"] == "training"),
    ]
    figures = [
        Figure(decimal(focus.row["auc"]), f"AUC of {focus.model}"),
        Figure(decimal(focus.row["gini"]), "Gini"),
        *(Figure(f"{row['lift']:.1f}×", f"lift in the top {TOP_PERCENT}%") for row in top),
        Figure(f"{focus.row['row_count']:,}", f"rows in {focus.partition}"),
    ]
    return Headline(list(filter(None, verdict)), figures, grid)


def _main_sentence(focus: Judgement) -> str:
    row, name, count = focus.row, shown(focus.model), len(focus.ranked)
    where = f" on {shown(focus.partition)}" if len(focus.roles.of) > 1 else ""
    if focus.model in focus.selected:
        subject = f"The selected model, {name},"
    elif count <= 1:
        subject = f"The model, {name}," if len(focus.models) == 1 else f"One model, {name},"
    elif focus.is_best:
        subject = f"The best of {count:,} models, {name},"
    else:
        subject = f"The {count:,} models scored different rows, and none beats all the rest; {name}"
    quality = {
        "below": "ranks customers the wrong way round",
        "within": "is not clearly better than guessing",
        "above": f"ranks customers with {row['accuracy_band']} accuracy",
    }[against_chance(row)]
    since = ""
    if fall := focus.decay(row):
        change = "a decay" if fall.is_clear else "which may be a decay"
        since = (
            f", {change} from {decimal(fall.before['auc'])} on {shown(fall.before['partition'])}"
        )
    return f"{subject} {quality} (AUC {decimal(row['auc'])}{where}){since}."


def _not_ranked(focus: Judgement) -> str:
    names = [
        shown(name)
        for name in focus.models[1:]
        if name not in focus.ranked and focus.cells[name, focus.partition]["auc"] is not None
    ]
    return f"Not ranked, as they point the wrong way: {listing(names)}." if names else ""


def _passed_over(focus: Judgement) -> str:
    """Say so when the partition that should judge has no AUC."""
    last = focus.roles.by_authority[-1]
    return "" if last == focus.partition else f"There is no AUC on {shown(last)}."


def _on_shared_rows(focus: Judgement) -> str:
    match = focus.match(*focus.ranked[:2]) if len(focus.ranked) > 1 else None
    if match is None or match.auc is None:
        return ""
    return (
        f"On the {counted(match.row_count, 'row')} that {shown(match.rival)} scored too, its AUC "
        f"is {decimal(match.auc)} against {decimal(match.rival_auc)}."
    )


def _what_auc_means(tables: RunTables, row: Row) -> str:
    label, positive = tables.settings.get("label"), tables.settings.get("positive")
    one = f"{shown(label)} = {shown(str(positive))}" if label and positive else "the positive label"
    return (
        f"Shown one customer with {one} and one without, it puts the right one first "
        f"{percent(row['auc'])} of the time; guessing gets 50%."
    )


def _what_the_top_holds(gains: Row, reverse: bool) -> str:
    return (
        f"The {TOP_PERCENT}% that it scores {'lowest' if reverse else 'highest'} hold "
        f"{percent(gains['gain'])} of all positives, "
        f"{gains['lift']:.1f} times as many as a random pick."
    )


def is_reversed(tables: RunTables, model: str) -> bool:
    return model in tables.settings.get("reverse", ())


def _what_it_earns(point: Row, reverse: bool) -> str:
    if point["threshold"] is None:
        return ""
    outcome = f"reaches {amount(point['tp'])} positives"
    if (profit := point["profit"]) is not None:
        outcome = f"{'earns' if profit >= 0 else 'loses'} {amount(abs(profit))}"
    return (
        f"Contacting the {amount(point['tp'] + point['fp'])} who score "
        f"{threshold_text(point['threshold'])} or {'less' if reverse else 'more'} {outcome}."
    )


def _against_the_rival(tables: RunTables, focus: Judgement) -> str:
    if len(pair := focus.ranked[:2]) < 2:
        return ""
    tests = tables.query(
        "comparisons",
        lambda comparisons: comparisons.filter(
            col.model_a.is_in(pair),
            col.model_b.is_in(pair),
            col.p_value.is_not_null(),
            partition=focus.partition,
        ),
    )
    if not tests:
        return ""
    test, rival = tests[0], shown(pair[1])
    evidence = p_clause(test["p_value"])
    if test["p_value"] >= SIGNIFICANCE:
        return f"The difference from {rival} could be chance {evidence}."
    leads = (test["auc_difference"] > 0) == (test["model_a"] == focus.model)
    return f"It is clearly {'ahead of' if leads else 'behind'} {rival} {evidence}."


def _kept(names: list[str], first: list[str], most: int) -> list[str]:
    """At most so many names, in their own order. Those in `first` are the last to go."""
    wanted = set(list(dict.fromkeys([*first, *names]))[:most])
    return [name for name in names if name in wanted]


def _wide_table(focus: Judgement) -> Grid:
    cells = focus.cells
    leads = focus.model in focus.selected or focus.is_best
    models = _kept(list(dict.fromkeys(model for model, _ in cells)), focus.models, MOST_MODELS)
    partitions = last_partitions(focus, MOST_PARTITIONS)
    columns = [(partition, metric) for partition in partitions for metric in ("AUC", "Gini")]
    return Grid(
        [words("Model"), *(Heading(metric, partition) for partition, metric in columns)],
        [
            [model, *(decimal(cells.get((model, p), {}).get(m.lower())) for p, m in columns)]
            for model in models
        ],
        marked=models.index(focus.model)
        if len(focus.ranked) > 1 and leads and focus.row["auc"] is not None
        else None,
        note=excerpt(len(models), len(focus.models), "models", "evaluation")
        or excerpt(len(partitions), len(focus.roles.of), "partitions", "evaluation")
        or "The models scored different rows, so each pair is compared on those that it shares."
        * bool(focus.matches),
    )
