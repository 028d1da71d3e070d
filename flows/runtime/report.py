"""A run's report: the page, the summary and the chart images."""

import secrets
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, Template
from platformdirs import user_cache_path

from liftmark.flows.runtime.result import REPORT_FILE, Result
from liftmark.transforms.report.charts import STYLE
from liftmark.transforms.report.content import Chart
from liftmark.transforms.report.sections import sections
from liftmark.transforms.report.summary import Summary, summarise
from liftmark.transforms.report.tables import History
from liftmark.transforms.report.wording import SEVERITY_LABELS

MOST_IMAGES = 4
IMAGE_WIDTH = 520


def summary(result: Result) -> Summary:
    return summarise(result.for_report())


def write_report(folder: Path, history: History) -> None:
    """Write report.html from the tables in a run's folder."""
    tables = Result(folder).for_report()
    page = _template().render(
        run=tables.run,
        summary=summarise(tables),
        sections=sections(tables, history),
        severity_labels=SEVERITY_LABELS,
        chart_style=STYLE,
        style=_page_file("report.css"),
        script=_page_file("report.js"),
        library=_chart_library(),
    )
    (folder / REPORT_FILE).write_bytes(page.encode())


def chart_images(result: Result) -> dict[str, str]:
    """The report's first charts as SVG, by title."""
    import vl_convert

    images: dict[str, str] = {}
    for section in sections(result.for_report()):
        for panel in section.panels:
            if isinstance(panel.content, Chart) and len(images) < MOST_IMAGES:
                title = {"text": panel.title, "subtitle": panel.reading}
                spec = panel.content.spec | {"title": title, "width": IMAGE_WIDTH, "config": STYLE}
                images[panel.title] = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return images


def _page_file(name: str) -> str:
    return (files("liftmark.transforms.report") / "page" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.from_string(_page_file("report.html"))


@cache
def _chart_library() -> str:
    """Vega and Vega-Lite as one script. Bundling takes a second, so it is kept for later runs."""
    kept = user_cache_path("liftmark") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    import vl_convert

    library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):  # A home folder can be read-only.
        kept.parent.mkdir(parents=True, exist_ok=True)
        draft = kept.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_bytes(library.encode())
        draft.replace(kept)
    return library
