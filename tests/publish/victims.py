"""Runs that meet with a fault. Each is the whole life of a process."""

import os
import signal
import sys
import threading
from pathlib import Path

from numba.core.registry import cpu_target

import liftmark
from liftmark.config.jobs import settings_model
from liftmark.flows.jobs import evaluate as _preloaded  # noqa: F401
from liftmark.flows.runtime import resources
from liftmark.flows.runtime.runner import execute
from liftmark.flows.runtime.tracker import Tracker
from tests.publish.folders import publish

cpu_target.target_context.refresh()  # The slow part of Numba's start, done once for all.

FILE_CHANGES = {"os.rename", "os.symlink", "os.remove", "os.rmdir", "os.mkdir", "shutil.copyfile"}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_file_change(number):
    def count(event, arguments):
        nonlocal number
        if event in FILE_CHANGES or (event == "open" and arguments[2] & os.O_CREAT):
            number -= 1
            if number == -1:
                die()

    sys.addaudithook(count)


def without_links():
    def refuse(*_):
        raise OSError

    Path.symlink_to = refuse


def small_run(out, run_id, links, file_change):
    if not links:
        without_links()
    die_at_file_change(file_change)
    publish(run_id, out=out, keep_runs=2)


def evaluation(settings, step=None, seconds=None, file_change=None):
    """Killed some seconds, or some changes to files, after a step has started."""
    started = []

    class Killer(Tracker):
        def step(self, title, work):
            if step in (len(started), title):
                if seconds is None:
                    die_at_file_change(file_change)
                else:
                    threading.Timer(seconds, die).start()
            started.append(title)
            return work()

    resources.STORE_SHARE = 0  # Everything spills.
    execute(settings_model("evaluate").parse(settings), tracker=Killer())
    if step is not None:
        die()


def evaluation_on_full_disk(settings, file_bytes, message_file):
    import resource

    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, unlimited[1]))
    try:
        liftmark.evaluate(**settings)
    except liftmark.InputError as error:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        Path(message_file).write_text(str(error))
