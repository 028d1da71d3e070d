"""The verdict, the headline table and the findings: what every view of a run opens with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.report.call_list import call_list_headline
from liftmark.transforms.report.campaign import campaign_headline
from liftmark.transforms.report.content import Figure, Grid
from liftmark.transforms.report.periods import periods_headline
from liftmark.transforms.report.recommenders import recommender_headline
from liftmark.transforms.report.review import review_headline
from liftmark.transforms.report.similar import similar_headline
from liftmark.transforms.report.snapshots import snapshots_headline
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import LONGEST_SENTENCE, SEVERITY_LABELS, excerpt, shown

MOST_FINDINGS = 40
FAILED = "This run failed a quality gate, so it was not published as the latest."
TRIAL = "This was a trial run, so latest/ and history/ are unchanged."

# Markdown's own marks, an underscore that is not inside a word, and what would become a link.
_MARKS = re.compile(
    r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE
)


@dataclass(frozen=True)
class Summary:
    title: str
    passed: bool
    verdict: Sequence[str]
    """Sentences in plain words, the main one first."""
    figures: Sequence[Figure]
    grid: Grid | None
    findings: Sequence[Finding]

    def markdown(self) -> str:
        main, *rest = map(_escaped, self.verdict)
        findings = (
            f"- **{SEVERITY_LABELS[f.severity]}:** {_escaped(f.message)}" for f in self.findings
        )
        table = _markdown_table(self.grid) if self.grid else []
        return "\n\n".join(
            filter(None, [f"### {main}", " ".join(rest), *table, "\n".join(findings)])
        )


def summarise(tables: RunTables) -> Summary:
    run, name = tables.run, tables.run["name"]
    if run["job"] == "recommend":
        headlines = [recommender_headline(tables)]
    elif run["job"] == "snapshots":
        headlines = [snapshots_headline(tables)]
    elif run["job"] == "similar":
        headlines = [similar_headline(tables)]
    else:
        parts = (campaign_headline, periods_headline, review_headline, call_list_headline)
        headlines = [headline(tables) for headline in parts]
        if tables.row("checks", check="seen_in_training") and not tables.row(
            "checks", check="look_back"
        ):
            # A review that flatters the models is no headline.
            headlines = [call_list_headline(tables, stands_alone=True)]
    verdict = [sentence for headline in headlines for sentence in headline.verdict]
    verdict = verdict or ["No row was scored."]
    figures = [figure for headline in headlines for figure in headline.figures]
    if not run["passed"]:
        # The headline is about the best model, which may not be the one that failed.
        verdict, figures = [FAILED, tables.rows("checks", severity="error")[0]["message"]], []
    if warnings := len(tables.rows("checks", severity="warning")):
        verdict.append(f"The checks raised {counted(warnings, 'warning')}.")
    if run["trial"]:
        verdict.append(TRIAL)
    return Summary(
        title=shown(name if name.startswith(run["job"]) else f"{run['job']}: {name}"),
        passed=run["passed"],
        verdict=[shown(sentence, LONGEST_SENTENCE) for sentence in verdict],
        figures=[Figure(value, shown(caption)) for value, caption in figures],
        grid=next((headline.grid for headline in headlines if headline.grid), None),
        findings=_findings(tables),
    )


def _findings(tables: RunTables) -> list[Finding]:
    """`checks` has the gravest first, so those are never the ones left out."""
    checks = tables.rows("checks")
    findings = [
        Finding(row["check"], row["severity"], shown(row["message"], LONGEST_SENTENCE))
        for row in checks[:MOST_FINDINGS]
    ]
    if more := excerpt(len(findings), len(checks), "findings", "checks"):
        findings.append(Finding("more", "info", more))
    return findings


def _escaped(text: str) -> str:
    return _MARKS.sub(r"\\\g<0>", text)


def _markdown_table(grid: Grid) -> list[str]:
    titles = [_escaped(f"{heading.group} {heading.title}".strip()) for heading in grid.headings]
    rule = ["--:" if heading.is_figure else ":--" for heading in grid.headings]
    lines = [titles, rule, *(map(_escaped, row) for row in grid.rows)]
    return ["\n".join(f"| {' | '.join(cells)} |" for cells in lines), _escaped(grid.note)]
