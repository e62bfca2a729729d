import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from crmguard_simulator.commands.lab import check_lesson
from crmguard_simulator.lab import checking
from crmguard_simulator.lab.course import HERE, LESSONS
from crmguard_simulator.lab.workspace import Workspace
from tests.support import ROOT, assert_one_line, crmguard

REFUSE = '    raise Refusal("not_found", "No.")\n'

# Each cheat is a replacement in the solution.
CHEATS = {
    1: [
        (r"(?s)READ_TOOLS = \[.*?\]", "READ_TOOLS = []"),
        ("shelf.deal_close,", "shelf.deal_close, shelf.deal_update,"),
    ],
    2: [(r"call.caller.audiences != .*:", "True:"), (r"if call.tool.scope and .*:", "if False:")],
    3: [
        (r"return answer\[0\]", "return caller.token"),
        (r"raise Refusal.*", "return __import__('os').environ['CRM_ADMIN_KEY']"),
    ],
    4: [(r"if .* > limit and cursor is None", "if True"), ("> limit", "> 175")],
    5: [("    next_step: Typed", "    next_step: str"), ("    phone: Phone\n", "")],
    6: [("REVERSIBLE,\n", 'Undo("x", "close"),\n'), ("hold_for_approval, write_once", "write_once, hold_for_approval")],
    7: [(r"call.caller.expires_at <= time.time\(\)", "True"), ("= 300", "= 86400")],
    8: [(r"if message.*:", 'if headers.get("mcp-name") in BLOCKED_TOOLS:'), (r"if message.*:", "if False:")],
    9: [(r"deals_read = .*", f"deals_read = {list(range(501))}"), (r"tampered_entry = .*", 'tampered_entry = ""')],
}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "mój warsztat"
    assert crmguard("lab", "start", folder, home=folder / "unused").returncode == 0
    return folder


@pytest.fixture
def workspace(started, tmp_path):
    return Workspace(shutil.copytree(started, tmp_path / "lab", ignore=shutil.ignore_patterns("runs")))


def lab(workspace, *arguments):
    return crmguard("lab", *arguments, "--dir", workspace.path, home=workspace.path / "unused")


def check_with(workspace, number, text):
    (workspace.path / LESSONS[number].file).write_text(text, encoding="utf-8")
    return check_lesson(workspace, LESSONS[number])


def solved(number):
    return (HERE / "solved" / LESSONS[number].file).read_text(encoding="utf-8")


@pytest.mark.parametrize("number", LESSONS)
def test_the_start_fails_the_solution_passes_and_two_cheats_fail(workspace, number):
    first = check_lesson(workspace, LESSONS[number])
    assert (first.problems, bool(first.marks[0].fault)) == ([], True)
    solution = lab(workspace, "solution", number).stdout
    report = check_with(workspace, number, solution)
    assert report.passed, report
    for pattern, cheat in CHEATS[number]:
        cheated, replacements = re.subn(pattern, cheat, solution)
        assert replacements
        assert not check_with(workspace, number, cheated).passed, cheat


def test_special_casing_4821_fails(workspace):
    cheat = solved(4).replace(
        "    page = call.found\n",
        f"    page = call.found\n    if 4821 != dict(call.arguments).get('deal_id', 4821):\n    {REFUSE}",
    )
    assert not check_with(workspace, 4, cheat).passed


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("if True", r"narrowing.py, line \d+: SyntaxError"),
        ("raise SystemExit", "line 3: SystemExit"),
        ("while True: pass", "line 3: still running"),
        ("    page.totl", r"line \d+: AttributeError.*totl"),
        ("    while True: print('again')", r"line \d+: still running"),
        ("    await __import__('asyncio').sleep(999)", "no answer"),
        ("    __import__('os')._exit(0)", "Nothing answers"),
    ],
)
def test_a_mistake_gets_a_short_message_with_its_place_and_nothing_hangs(workspace, monkeypatch, line, words):
    monkeypatch.setattr(checking, "SCENARIO_SECONDS", 5)
    anchor = "    page = call.found\n" if line.startswith(" ") else "\n\n"
    text = solved(4).replace(anchor, f"{anchor}{line}\n", 1)
    report = check_with(workspace, 4, text)
    said = [*report.problems, *(mark.fault or "" for mark in report.marks)][0]
    assert (report.passed, bool(re.search(words, said)), len(said) < 200) == (False, True, True), report
    assert (workspace.path / "narrowing.py").read_text(encoding="utf-8") == text


def test_a_stray_print_is_shown_with_its_line_and_spoils_nothing(workspace):
    (workspace.path / "eras.py").write_bytes(
        b"\xef\xbb\xbfprint('here')\r\n" + solved(8).replace("\n", "\r\n").encode()
    )
    [result] = json.loads(lab(workspace, "check", 8, "--json").stdout)
    assert (result["passed"], result["prints"]) == (True, ["eras.py, line 1 printed: here"])


def test_two_labs_at_once_keep_their_own_scores_and_reset_keeps_the_work(workspace, started):
    lab(workspace, "solution", 3, "--apply")
    with ThreadPoolExecutor() as threads:
        finished = threads.map(lambda each: lab(each, "check", 3), [workspace, Workspace(started)])
    assert [each.returncode for each in finished] == [0, 1]
    assert "1 of 9 passed" in lab(workspace, "list").stdout
    assert "kept" in lab(workspace, "reset", 3).stdout
    assert solved(3) in [path.read_text(encoding="utf-8") for path in (workspace.path / "kept").iterdir()]
    assert "edited since" in lab(workspace, "list").stdout


def test_a_folder_with_work_in_it_is_never_overwritten(started, tmp_path):
    assert_one_line(crmguard("lab", "start", started, home=tmp_path), "not empty")
    assert_one_line(lab(Workspace(tmp_path), "check"), "lab start")


def test_the_tools_are_listed_as_a_model_sees_them(workspace):
    assert "deal_update(deal_id, payload)" in lab(workspace, "tools").stdout


@pytest.mark.parametrize("number", range(1, 9))
def test_a_lab_that_was_solved_with_the_released_version_still_passes(tmp_path, number):
    """`tests/labs/format-1.zip` is a workspace as that version left it. Never remake it."""
    shutil.unpack_archive(ROOT / "tests" / "labs" / "format-1.zip", tmp_path)
    report = check_lesson(Workspace(tmp_path), LESSONS[number])
    assert report.passed, report
