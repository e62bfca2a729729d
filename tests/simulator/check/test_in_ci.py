"""Saved lists, exit statuses, the baseline and SARIF."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from crmguard_simulator.commands.check import check

TEXT = {"type": "string"}


def tool(name, **arguments):
    return {"name": name, "inputSchema": {"type": "object", "properties": arguments, "required": list(arguments)}}


TOOLS = [tool("get_deal", deal_id=TEXT), tool("run_report", sql=TEXT)]
ENTRY = '[[accept]]\nrule = "passthrough"\ntool = "run_report"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*options, tools=TOOLS):
    Path("tools.json").write_bytes(tools if isinstance(tools, bytes) else json.dumps(tools, indent=1).encode())
    return CliRunner().invoke(check, ["--tools", "tools.json", *options], catch_exceptions=False)


def report(*options, **tools):
    return json.loads(run("--json", *options, **tools).stdout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("saved", [TOOLS, {"tools": TOOLS}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}}])
def test_a_saved_list_is_read_as_clients_and_shells_write_it(saved, encoding):
    assert report(tools=json.dumps(saved).encode(encoding))["tools"] == 2


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * 20_000_001, "20 MB"),
        ([], "empty"),
        ([{"name": "x"}], "tools.1.inputSchema"),
        ({"tools": TOOLS, "nextCursor": "2"}, "one page"),
    ],
    ids=range(6),
)
def test_a_list_that_cannot_be_checked_exits_with_2_and_one_line(saved, cause):
    finished = run(tools=saved)
    [line] = finished.stderr.splitlines()
    assert (finished.exit_code, cause in line) == (2, True), line


def test_fail_on_sets_the_lowest_severity_that_fails():
    assert [run(*options, tools=TOOLS[:1]).exit_code for options in ((), ("--fail-on", "medium"))] == [1, 0]
    assert run("--fail-on", "high").exit_code == 1


def test_a_finding_that_many_tools_share_is_one_line():
    shown = run(tools=[tool(f"get_{number}", id=TEXT) for number in range(153)]).stdout
    assert shown.count("it has no output schema") == 1
    assert "149 more tools" in shown


def test_accepted_findings_pass_and_a_new_argument_of_the_same_tool_fails():
    assert run("--baseline", "accepted.toml", "--accept").exit_code == 0
    assert run("--baseline", "accepted.toml").exit_code == 0
    grown = report("--baseline", "accepted.toml", tools=[TOOLS[0], tool("run_report", sql=TEXT, script=TEXT)])
    assert ([each["part"] for each in grown["findings"]], len(grown["accepted"])) == (["script"], 3)


def test_a_finding_that_grows_worse_is_new_again():
    Path("accepted.toml").write_text(ENTRY + 'severity = "medium"')
    assert run("--baseline", "accepted.toml", "--fail-on", "high").exit_code == 1


def test_accepting_keeps_what_people_wrote_and_adds_nothing_twice():
    written = f"\ufeff# Ours\n{ENTRY}why = 'Zażółć'".replace("\n", "\r\n").encode()
    Path("accepted.toml").write_bytes(written)
    for _ in range(2):
        assert run("--baseline", "accepted.toml", "--accept", tools=[*TOOLS, tool('a"\\\x1b😀')]).exit_code == 0
    after = Path("accepted.toml").read_bytes()
    assert (after.startswith(written), after.count(b"[[accept]]\r\n")) == (True, 4)


def test_a_star_accepts_a_rule_for_every_tool_and_an_unused_entry_is_named():
    Path("accepted.toml").write_text(f'{ENTRY}[[accept]]\nrule = "no-output-schema"\ntool = "*"')
    found = report("--baseline", "accepted.toml", tools=TOOLS[:1])
    assert (found["findings"], found["unused_baseline_entries"]) == (
        [],
        [{"rule": "passthrough", "tool": "run_report"}],
    )


@pytest.mark.parametrize(
    ("written", "cause"),
    [(ENTRY.replace("passthrough", "pass"), "none of"), (ENTRY.replace("tool", "tol"), "accept.1.tol"), ("[", "TOML")],
)
def test_a_mistake_in_the_baseline_is_named(written, cause):
    Path("accepted.toml").write_text(written)
    finished = run("--baseline", "accepted.toml", "--accept")
    assert (finished.exit_code, cause in finished.stderr, Path("accepted.toml").read_text()) == (2, True, written)


@pytest.mark.parametrize("option", ["--sarif", "--save-tools"])
def test_an_output_never_overwrites_a_file_that_is_read(option):
    Path("accepted.toml").write_text(ENTRY)
    finished = run("--baseline", "accepted.toml", option, "./accepted.toml")
    assert (finished.exit_code, Path("accepted.toml").read_text()) == (2, ENTRY)
    assert "would be overwritten" in finished.stderr


def sarif(*options, **tools):
    run("--sarif", "out.sarif", *options, **tools)
    log = json.loads(Path("out.sarif").read_text())
    assert log["version"] == "2.1.0"
    return log["runs"][0]


def test_sarif_has_what_code_scanning_requires_and_points_at_the_declaration():
    Path("my server.py").write_text("# See run_report.\n\ndef run_report(sql): ...\n")
    log = sarif("--source", "my server.py")
    [result] = [each for each in log["results"] if each["level"] == "error"]
    rule = log["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"] == "passthrough"
    assert all(rule[name]["text"] for name in ("shortDescription", "fullDescription", "help"))
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20server.py"},
        "region": {"startLine": 3, "startColumn": 5, "endLine": 3, "endColumn": 15},
    }


def test_sarif_keeps_a_fingerprint_when_lines_move_and_leaves_out_what_is_accepted():
    def fingerprints(*options, **tools):
        return {each["partialFingerprints"]["primaryLocationLineHash"] for each in sarif(*options, **tools)["results"]}

    Path("accepted.toml").write_text(ENTRY)
    assert fingerprints() == fingerprints(tools=TOOLS[::-1])
    assert (len(fingerprints()), len(fingerprints("--baseline", "accepted.toml"))) == (3, 2)


def test_a_tools_name_makes_no_link_in_sarif():
    [result] = sarif(tools=[tool("[a](b){0}")])["results"]
    assert result["message"]["text"].startswith(r"\[a\](b){{0}}")
