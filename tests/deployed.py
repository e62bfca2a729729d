"""Real `crmguard serve` processes, and a CRM that answers only when it is told to."""

import re
import subprocess
import threading
from contextlib import contextmanager, suppress

import psutil
from prometheus_client.parser import text_string_to_metric_families

from crmguard_server.config.settings import Settings
from tests.support import COMMAND, environment, http


class Served:
    def __init__(self, process):
        self.process = process
        self.notice = None

    def _address(self, number):
        """Waited for only now, so that several can start side by side."""
        self.notice = self.notice or self.process.stderr.readline()
        assert self.notice.startswith("Serving"), self.notice
        return re.findall(r"127\.0\.0\.1:\d+", self.notice.partition(" on ")[2])[number]

    @property
    def address(self):
        return self._address(0)

    @property
    def url(self):
        return f"http://{self.address}"

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        found = []
        for child in self.family():
            with suppress(psutil.Error):
                found += [child] * ("--multiprocessing-fork" in child.cmdline())
        return found

    def metrics_page(self):
        return http.get(f"http://{self._address(1)}/metrics").text

    def metric(self, name, **labels):
        samples = [each for family in text_string_to_metric_families(self.metrics_page()) for each in family.samples]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


@contextmanager
def served(service, home, settings, *options):
    variables = {
        f"CRMGUARD_{name.upper()}": " ".join(value) if isinstance(value, list) else str(value)
        for name, value in settings
        if value != Settings.model_fields[name].default
    }
    command = [*COMMAND, "serve", service, "--port", "0", *map(str, options)]
    variables = environment(home.path, TMPDIR=str(home.path), **variables)
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        running = Served(process)
        try:
            yield running
        finally:
            family = running.family() if process.poll() is None else []
            for each in [process, *family]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class HeldCrm:
    """A `meddle` that keeps requests waiting until the end of a `with` block, or until `release`."""

    def __init__(self):
        self.asked, self._released = [], threading.Event()
        self.release = self._released.set

    def __call__(self, request, forward):
        self.asked.append(request)
        self._released.wait(60)
        return forward()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.release()
