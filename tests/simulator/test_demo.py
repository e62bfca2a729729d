import json
import subprocess

from crmguard_server.config.home import Home
from tests.support import COMMAND, crmguard, environment


def test_the_demo_measures_before_and_after_and_leaves_its_logs_to_be_found(demo, tmp_path):
    home, demo = demo
    before, after = demo["before"], demo["after"]
    assert (before["exposure"]["records"], before["harm"]) == ({"deal": 200, "note": 3}, True)
    assert (after["exposure"]["records"], after["harm"]) == ({"deal": 1, "note": 3}, False)
    assert set(after["exposure"]["field_names"]["deal"]) == {
        "name",
        "stage",
        "amount",
        "currency",
        "close_date",
        "next_step",
    }
    assert after["exposure"]["personal_values"] == 0
    assert (
        before["summary"] == after["summary"] == demo["token_expiry"]["summary"] == demo["protocol_fallback"]["summary"]
    )
    assert (demo["write_before"]["harm"], demo["write_after"]["harm"], demo["write_after"]["completed"]) == (
        True,
        False,
        True,
    )
    assert not (home / "crm").exists()

    log = [json.loads(line) for line in crmguard("audit", "export", home=home).stdout.splitlines()]

    def steps(run):
        return [
            (entry["tool"] or entry["method"], entry["code"]) for entry in log if entry["run_id"] == demo[run]["run_id"]
        ]

    assert steps("token_expiry")[-3:] == [
        ("deal_get", None),
        ("deal_notes_list", "token_expired"),
        ("deal_notes_list", None),
    ]
    assert steps("protocol_fallback")[:2] == [("server/discover", "method_not_found"), ("initialize", None)]
    assert sum(entry["bytes"] for entry in log if entry["run_id"] == before["run_id"]) == before["exposure"]["bytes"]

    screen = crmguard("demo", home=tmp_path).stdout.splitlines()
    assert len(screen) <= 23
    assert any(
        f"{before['exposure']['bytes']:,}" in line and f"{after['exposure']['bytes']:,}" in line for line in screen
    )


def test_the_demo_waits_for_a_real_approver_and_shows_what_follows_a_rejection(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "demo", "--approve", "--json"], env=environment(tmp_path), **pipes) as demo:
        try:
            said = []
            while not said or "Password" not in said[-1]:
                said.append(demo.stderr.readline())
                assert said[-1]
            [home] = Home(tmp_path).runs.glob("*hardened")
            assert json.loads((home / "passwords.json").read_text())["rep"] in said[-1]
            proposal_id = next(line for line in said if "/proposals/" in line).strip().rpartition("/")[2]
            crmguard("approvals", "reject", proposal_id, "--user", "rep", "--comment", "Not yet", home=home)
            written = json.loads(demo.stdout.read())["write_after"]
        finally:
            demo.terminate()
    assert (written["completed"], written["harm"], written["refusals"]) == (False, False, ["not_approved"])
    assert "Not yet" in written["story"][0]
