"""Locust's page and the report's page, as a person uses them."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import COMMAND, crmguard, environment, eventually, http

pytestmark = pytest.mark.system
PATIENCE = 60_000


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert executable, "these tests need Chromium on the PATH"
        yield (browser := playwright.chromium.launch(executable_path=executable))
        browser.close()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()


class Swarm:
    """A running `crmguard load --web`, and its page."""

    def __init__(self, process, page):
        self.process, self.page = process, page
        self.url = next(line for line in process.stderr if line.startswith("Start a test at")).split()[-1]
        self.hint = process.stderr.readline()
        page.goto(self.url)

    def set_users(self, users, button=None):
        if button:
            self.page.get_by_role("button", name=button, exact=True).click()
        self.page.locator("input[name=userCount]").fill(str(users))
        self.page.locator("form button[type=submit]").click()

    def stats(self):
        return http.get(f"{self.url}stats/requests").json()

    def await_calls(self, users, calls):
        def reached():
            stats = self.stats()
            return stats["user_count"] == users and stats["stats"][-1]["num_requests"] >= calls

        eventually(reached, 60)

    def stop(self):
        self.page.get_by_role("button", name="Stop", exact=True).click()
        expect(self.page.locator("#verdict")).to_contain_text(re.compile("Passed|Failed"), timeout=PATIENCE)
        return self.page.locator("#verdict").inner_text()

    def next_report(self):
        lines = []
        while (line := self.process.stdout.readline()) not in ("}\n", ""):
            lines.append(line)
        return json.loads("".join([*lines, line]))

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60), self.process.stdout.read(), self.process.stderr.read()


@contextmanager
def swarm(home, page, arguments):
    command = [*COMMAND, "load", *arguments.split(), "--web", "--json", "--", "--web-port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=environment(home), **pipes) as process:
        try:
            yield Swarm(process, page)
        finally:
            process.terminate()


@pytest.mark.parametrize("processes", [1, 2])
def test_each_test_is_judged_on_stop_by_the_users_that_really_ran(tmp_path, page, processes):
    with swarm(tmp_path, page, f"summary --users 12 --processes {processes}") as load:
        assert "Ctrl-C" in load.hint
        eventually(lambda: load.stats().get("worker_count", 1) == processes, 60)
        load.set_users(2)
        load.await_calls(users=2, calls=10)
        load.set_users(3, "Edit")
        load.await_calls(users=3, calls=30)
        assert load.stop().startswith("Passed: up to 3 users for")
        first = load.next_report()
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Read the report").click()
        expect(opened.value.locator("h1")).to_have_text("Load test, summary: passed")

        load.set_users(1, "New")
        load.await_calls(users=1, calls=6)
        assert load.stop().startswith("Passed: 1 user for")
        second = load.next_report()
        status, more_reports, said = load.finish()
    assert (status, more_reports, said.splitlines()[-1]) == (0, "", "2 of 2 tests passed.")
    assert [report["users"] for report in (first, second)] == [3, 1]
    for report in (first, second):
        timed = sum(each["calls"] for name, each in report["calls"].items() if name != "(refresh)")
        assert report["requests"] == report["logged"] == timed
    assert sorted(path.name for path in tmp_path.glob("*.html")) == ["load-summary-2.html", "load-summary.html"]


def test_a_pause_is_left_out_of_the_time(tmp_path, page):
    with swarm(tmp_path, page, "summary --users 2") as load:
        load.set_users(2)
        load.await_calls(users=2, calls=8)
        http.post(f"{load.url}swarm", data={"user_count": 0, "spawn_rate": 100})  # the form wants at least one
        eventually(lambda: load.stats()["user_count"] == 0)
        page.wait_for_timeout(4000)  # the pause itself
        load.set_users(2, "Edit")
        load.await_calls(users=2, calls=20)
        assert load.stop().startswith("Passed")
        report = load.next_report()
    assert report["samples"][-1]["at"] - report["samples"][0]["at"] > report["seconds"] + 1


def test_a_leak_is_a_failure_in_locusts_page_and_reset_does_not_wipe_it_from_the_verdict(tmp_path, page):
    with swarm(tmp_path, page, "summary --users 2 --without projection") as load:
        load.set_users(2)
        page.get_by_role("tab", name="Failures").click()
        expect(page.get_by_role("cell", name="a forbidden field").first).to_be_visible(timeout=PATIENCE)
        assert load.stats()["fail_ratio"] > 0
        page.get_by_role("button", name="Reset", exact=True).click()
        assert re.match("Failed: 2 users.* a forbidden field", load.stop())
        assert (load.next_report()["errors"], load.finish()[0]) == ({}, 1)


def test_the_row_limit_page_explains_itself_and_fits_a_phone(tmp_path, page):
    options = "--limits none,1000,10 --matches 30,3,30 --deals 2000 --duration 3 --users 1"
    crmguard("load", "row-limit", *options.split(), home=tmp_path)
    page.goto((tmp_path / "load-row-limit.html").as_uri())
    assert page.locator("td:first-child").all_inner_texts() == ["10", "1,000", "none"]
    for words in ("3, 30 (×2)", "By row limit, with 2,000 deals", "No call can expose more than 1,501 rows"):
        expect(page.get_by_text(words)).to_be_visible()
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.tagName)"
    for width in (360, 1366):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.eval_on_selector_all("html, pre, dd, figure, .figures", too_wide) == []
