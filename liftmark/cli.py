"""The command line. Whatever is slow to import is imported by the command that needs it."""

import atexit
import gc
import sys
from pathlib import Path
from typing import NoReturn

import click

from liftmark.config.job import JobSettings
from liftmark.config.jobs import JOBS, settings_model
from liftmark.job_command import TRACK, JobCommand
from liftmark.transforms.common.errors import InputError

BAD_INPUT = 2
GATE_FAILED = 3


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["demo", *JOBS, "run", "serve"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in JOBS:
            return JobCommand(settings_model(cmd_name), run_job)
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """As click does, but with each description whole."""
        found = ((name, self.get_command(ctx, name)) for name in self.list_commands(ctx))
        with formatter.section("Commands"):
            formatter.write_dl([(n, one.get_short_help_str(200)) for n, one in found if one])


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done; 2 bad input or settings; 3 a quality gate failed; 1 a bug.",
)
@click.version_option(package_name="liftmark")
def commands() -> None:
    """How well do our models rank customers, and what goes with what?"""


@commands.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="liftmark-demo",
    show_default=True,
    help="The folder for the demo's data and reports.",
)
def demo(out: Path) -> None:
    """Run every job on example data, through Prefect's embedded server."""
    from liftmark.config.job_file import read_job_file
    from liftmark.flows.jobs.demo import STORY, prepare_demo

    data = prepare_demo(out)[0].parent
    for place, (name, overrides) in enumerate(STORY):
        run_job(read_job_file(data / f"{name}.toml", overrides).settings, True, brief=place > 0)


@commands.command(params=[TRACK])
@click.argument("job_file", type=click.Path(path_type=Path), metavar="JOB.toml")
@click.option("--out", help="The folder for the reports, in place of the job's own.")
@click.option("--trial", is_flag=True, help=JobSettings.model_fields["trial"].description)
@click.option("--as-of", metavar="DATE", help=JobSettings.model_fields["as_of"].description)
@click.option(
    "--new-baseline", is_flag=True, help=JobSettings.model_fields["new_baseline"].description
)
def run(job_file: Path, track: bool, **overrides: object) -> None:
    """Run a job file."""
    from liftmark.config.job_file import read_job_file

    given = {name: value for name, value in overrides.items() if value}
    run_job(read_job_file(job_file, given).settings, track)


@commands.command()
@click.argument("jobs", nargs=-1, type=click.Path(path_type=Path), metavar="[JOB.toml | FOLDER]...")
@click.option(
    "--port", type=click.IntRange(1, 65535), default=4200, show_default=True, help="The UI's port."
)
def serve(jobs: tuple[Path, ...], port: int) -> None:
    """Run job files on their schedules and from the Prefect UI. Default: the demo's jobs."""
    from liftmark.flows.orchestration.serve import serve
    from liftmark.terminal import show_message

    serve(jobs, port, show_message)


def run_job(settings: JobSettings, track: bool, brief: bool = False) -> None:
    from liftmark.flows.orchestration.launch import launch
    from liftmark.flows.runtime.result import GateError
    from liftmark.terminal import show_headline, show_result, terminal_tracker

    try:
        with terminal_tracker() as tracker:
            result = launch(settings, tracker=tracker, track=track)
    except GateError as failure:
        show_result(failure.result)
        sys.exit(GATE_FAILED)
    (show_headline if brief else show_result)(result)


def main() -> NoReturn:
    # Searching the libraries' objects for garbage, as they load and at exit, takes 0.3 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        commands.main(prog_name="liftmark", windows_expand_args=False)
    except InputError as error:
        from liftmark.terminal import show_error

        show_error(str(error))
        sys.exit(BAD_INPUT)
