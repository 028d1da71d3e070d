"""A real Dask scheduler and worker processes, on loopback."""

import sys
from contextlib import ExitStack, contextmanager

from tests.servers import HOST, free_ports, running


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, []
        self.address = f"tcp://{HOST}:{free_ports(1)[0]}"
        self.scheduler = self.start("scheduler", "Scheduler at", "--host", self.address)

    def start(self, program, ready, *arguments):
        log = self.folder / f"{program}{len(self.workers)}.log"
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
        command += ["--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        started = running(command, log, lambda: ready in log.read_text(), cwd=self.folder)
        return self.stack.enter_context(started)

    def add_worker(self):
        options = ["--host", HOST, "--nthreads", "1", "--no-nanny", "--memory-limit", "2GB"]
        options += ["--local-directory", str(self.folder)]
        self.workers.append(self.start("worker", "Registered to", self.address, *options))


@contextmanager
def two_workers(folder):
    with ExitStack() as stack:
        started = Cluster(folder, stack)
        started.add_worker()
        started.add_worker()
        yield started
