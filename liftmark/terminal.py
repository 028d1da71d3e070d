"""What the commands print. Users' text is never read as markup, and never moves the cursor."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click
from rich.cells import cell_len

from liftmark.flows.runtime.tracker import Outcome, Tracker
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.report.content import Grid
from liftmark.transforms.report.wording import SEVERITY_LABELS, visible

if TYPE_CHECKING:
    from rich.progress import Progress

    from liftmark.flows.runtime.result import Result

WIDEST_TEXT = 100
GAP = "  "
GROUP_GAP = "    "
SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def show_result(result: "Result") -> None:
    from liftmark.flows.runtime.report import summary
    from liftmark.flows.runtime.result import REPORT_FILE

    said, folder = summary(result), _from_here(result)
    main, *rest = said.verdict
    verdict = [
        click.style(_printable(said.title), dim=True),
        *(
            click.style(line, fg=None if said.passed else "red", bold=True)
            for line in _wrapped(main)
        ),
        *_wrapped(" ".join(rest)),
    ]
    table = table_lines(said.grid, _width()) if said.grid else []
    findings = list(map(_labelled, said.findings))
    places = [_printable(f"Report: {folder / REPORT_FILE}"), _printable(f"Tables: {folder}")]
    blocks = filter(None, (verdict, table, findings, places))
    click.echo("\n\n".join("\n".join(lines) for lines in blocks) + "\n")


def show_headline(result: "Result") -> None:
    from liftmark.flows.runtime.report import summary
    from liftmark.flows.runtime.result import REPORT_FILE

    said = summary(result)
    place = _printable(f"{said.title}: {_from_here(result) / REPORT_FILE}")
    click.echo("\n".join([click.style(place, dim=True), *_wrapped(said.verdict[0])]))


def show_error(message: str) -> None:
    lines = (_printable(line, sys.stderr) for line in message.split("\n"))
    click.echo(click.style("Error: ", fg="red", bold=True) + "\n".join(lines), err=True)


def show_message(text: str) -> None:
    click.echo("\n".join(map(_printable, text.split("\n"))))


def _from_here(result: "Result") -> Path:
    """`latest/` if that is this run, as short a path as will do."""
    folder = result.folder.resolve()
    if result.passed and not result["run"]["trial"].item():
        folder = folder.parent.parent / "latest"
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _printable(text: str, stream: TextIO | None = None) -> str:
    """Spell out what the stream cannot encode before it is measured, so that columns line up."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def _width() -> int:
    """Output for a file or a pipe is never wrapped, so that each line can be searched for."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def _wrapped(text: str, indent: int = 0) -> list[str]:
    width = max(20, min(_width(), WIDEST_TEXT) - indent) if sys.stdout.isatty() else sys.maxsize
    return textwrap.wrap(_printable(text), width, break_long_words=False, break_on_hyphens=False)


def _labelled(finding: Finding) -> str:
    indent = max(map(len, SEVERITY_LABELS.values())) + len(GAP)
    label = SEVERITY_LABELS[finding.severity].ljust(indent)
    lines = ("\n" + " " * indent).join(_wrapped(finding.message, indent))
    return click.style(label, fg=SEVERITY_COLOURS[finding.severity]) + lines


def table_lines(grid: Grid, width: int) -> list[str]:
    """The table, in as many parts as it takes to fit. No cell is ever cut."""
    names, *groups = [_group_lines(grid, group) for group in grid.groups()]
    parts: list[list[list[str]]] = []
    for group in groups:
        if not parts or cell_len(GROUP_GAP.join(g[0] for g in [*parts[-1], group])) > width:
            parts.append([names])
        parts[-1].append(group)
    lines: list[str] = []
    for part in parts:
        above, titles, *rows = (GROUP_GAP.join(cells) for cells in zip(*part, strict=True))
        rule = ("─" if _printable("─") == "─" else "-") * min(cell_len(titles), width)
        lines += [""] * bool(lines)
        lines += [click.style(line.rstrip(), bold=True) for line in (above, titles) if line.strip()]
        lines += [click.style(rule, dim=True)]
        for at, row in enumerate(rows):
            lines += [click.style(row.rstrip(), fg="green") if at == grid.marked else row.rstrip()]
    return lines + [click.style(line, dim=True) for line in _wrapped(grid.note)]


def _group_lines(grid: Grid, group: Sequence[int]) -> list[str]:
    """A group's title, its columns' titles and its rows, all of one width."""
    columns = []
    for at in group:
        cells = [
            _printable(cell) for cell in (grid.headings[at].title, *(row[at] for row in grid.rows))
        ]
        columns.append(_aligned(cells, right=grid.headings[at].is_figure))
    title = _printable(grid.headings[group[0]].group)
    return _aligned([title, *map(GAP.join, zip(*columns, strict=True))], right=bool(title))


def _aligned(cells: Sequence[str], right: bool) -> list[str]:
    widths = list(map(cell_len, cells))
    widest = max(widths)
    paddings = (" " * (widest - width) for width in widths)
    return [pad + cell if right else cell + pad for cell, pad in zip(cells, paddings, strict=True)]


class _ShownSteps(Tracker):
    def __init__(self, display: "Progress") -> None:
        self._display = display

    def step(self, title: str, work: Callable[[], Outcome]) -> Outcome:
        task = self._display.add_task(visible(title), total=None)
        try:
            return work()
        finally:
            self._display.remove_task(task)

    def progress(self, title: str, done: int, total: int) -> None:
        for task in self._display.task_ids[-1:]:
            if total > 1:
                self._display.update(task, completed=done, total=total)


@contextmanager
def terminal_tracker() -> Iterator[Tracker]:
    """Show the running step and its progress on stderr, if somebody is watching."""
    if not sys.stderr.isatty():
        yield Tracker()
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.SpinnerColumn("dots" if console.encoding.startswith("utf") else "line"),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as display:
        yield _ShownSteps(display)
