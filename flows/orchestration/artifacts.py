"""A finished run's summary and main charts as Prefect artifacts, and its findings in the log."""

import logging
import re
from base64 import b64encode
from hashlib import sha256

from prefect import get_run_logger
from prefect.artifacts import create_image_artifact, create_markdown_artifact

from liftmark.flows.runtime.report import chart_images, summary
from liftmark.flows.runtime.result import Result

LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


def show_result(result: Result) -> None:
    for severity, message in result["checks"].select("severity", "message").iter_rows():
        get_run_logger().log(LEVELS[severity], message)
    job_name = result["run"]["name"].item()
    for title, svg in chart_images(result).items():
        image = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
        create_image_artifact(image, key=_key(job_name, title), description=title)
    create_markdown_artifact(
        summary(result).markdown(),
        key=_key(job_name, "summary"),
        description="Verdict, table and findings",
    )


def _key(job_name: str, title: str) -> str:
    """Prefect lists the artifacts of one key over all runs. Keys have only a-z, 0-9 and dashes."""
    name = job_name if job_name.isascii() else sha256(job_name.encode()).hexdigest()[:8]
    return re.sub(r"[^a-z0-9]+", "-", f"{name} {title}".lower()).strip("-")
