import json
import re
import shutil
import uuid
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import pytest

from crmguard_server.config.home import Home
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.verdicts import VERDICTS
from crmguard_tui.app import ReplayApp
from crmguard_tui.screens import runs as runs_screen
from crmguard_tui.widgets.meter import Meter
from tests.support import DEAL, NO_LIMITS, tamper

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def opened(source, *run_ids, size=(80, 24)):
    with LogSources.chosen(source, Home(source)) as sources:
        async with ReplayApp(sources, [sources.run(each) for each in run_ids]).run_test(size=size) as pilot:
            await pilot.pause()
            yield pilot


def without_verdicts(home, tmp_path):
    return shutil.copytree(home, tmp_path / "unjudged", ignore=shutil.ignore_patterns(VERDICTS))


def text(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


def meters(pilot):
    return [meter.measure.value for meter in pilot.app.screen.query(Meter)]


async def shows(pilot, *parts):
    with anyio.move_on_after(20):
        while not all(part in " ".join(text(pilot).split()) for part in parts):
            await pilot.pause(0.02)
        return
    pytest.fail(f"{parts} never appeared in:\n{text(pilot)}")


async def test_runs_can_be_filtered_opened_and_left(demo):
    home, result = demo
    async with opened(home) as pilot:
        await shows(pilot, "summary naive HARM 200 deals, 3 notes", "token-expiry hardened done 1 deal, 3 notes")
        await pilot.press("slash", *"crm_s", "enter")
        await shows(pilot, "1 run in")
        await pilot.press("enter")
        await shows(pilot, f"Replay {result['before']['run_id'][:8]}")
        await pilot.press("escape", "escape")
        await shows(pilot, "close-deal")
        await pilot.press("slash", *"zzz")
        await shows(pilot, "No run fits")


@pytest.mark.both_stores
async def test_runs_follow_a_live_stack_and_load_more_near_the_end(new_site, monkeypatch):
    monkeypatch.setattr(runs_screen, "PAGE", 8)
    site = new_site(**NO_LIMITS)
    agent = site.read(scope="crm.deals.read")
    async with opened(site.home.path) as pilot:
        await shows(pilot, "This log is empty")
        for _ in range(12):
            (agent := replace(agent, run_id=str(uuid.uuid4()))).call("deal_get", deal_id=DEAL)
        await shows(pilot, "8 runs so far", "summary for rep hardened all answered 1", "UNJUDGED")
        await pilot.press("enter", "end")
        agent.call("deal_contacts_list", deal_id=DEAL)
        await shows(pilot, "STEP-UP", "2/2")
        replace(site.read(), run_id=agent.run_id).call("deal_contacts_list", deal_id=DEAL)
        await shows(pilot, "STEPPED UP", "granted the scope")
        await pilot.press("escape", *["down"] * 4)
        await shows(pilot, "12 runs in")


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
@pytest.mark.parametrize(
    ("run", "signs"),
    [
        ("token_expiry", ["✗ TOKEN EXPIRED", "✓ RETRY", "1 deal, 3 notes"]),
        ("protocol_fallback", ["✗ OLDER SERVER", "✓ FALLBACK"]),
        ("write_before", ["! UNAPPROVED", "nobody was asked", "1 unapproved write"]),
        ("write_after", ["HELD", "APPROVED", "EXECUTED", "rep's approval"]),
    ],
)
async def test_each_turn_of_events_is_named_in_words(demo, run, signs, size):
    async with opened(demo[0], demo[1][run]["run_id"], size=size) as pilot:
        await pilot.press("end")
        await shows(pilot, *signs)


async def test_replay_plays_steps_jumps_and_takes_the_mouse(demo):
    async with opened(demo[0], demo[1]["token_expiry"]["run_id"]) as pilot:
        await pilot.press("home", "n")
        await shows(pilot, "paused 1× 4/5", "answered 401", "Account summary", "Person rep")
        await pilot.press("left")
        await shows(pilot, "3/5", "deal_id=4821", "Returned deal 4821", "1 deal │ 0 personal values")
        await pilot.click("Lanes", offset=(5, 1))
        await shows(pilot, "1/5")
        await pilot.press("plus", "plus", "space")
        await shows(pilot, "end 4× 5/5", "Masked body")


async def test_before_and_after_plays_both_runs_in_step(demo):
    home, result = demo
    async with opened(home, result["before"]["run_id"], result["after"]["run_id"]) as pilot:
        await pilot.press("home")
        assert set(meters(pilot)) == {0}
        await pilot.press("right", "right")
        await shows(pilot, "crm_search → 200 deals")
        assert "3 notes" not in text(pilot)
        assert meters(pilot)[:2] == [200, 20]
        await pilot.press("end")
        before, after = (result[side]["exposure"] for side in ("before", "after"))
        assert meters(pilot) == [200, 20, before["personal_values"], 0, 1, 5, 0, 0]
        await shows(pilot, "BEFORE: naive", "AFTER: hardened", "✗expiry", "✓expiry", "DEALS and 3 notes", "HARM 199")
        await shows(pilot, f"{before['bytes']:,} bytes", f"{after['bytes']:,} bytes")
        await pilot.press("1", "end")
        await shows(pilot, "crm_search", "200 deals")


@pytest.mark.parametrize("judged", [True, False])
async def test_an_unapproved_write_shows_on_its_meter_from_the_step_that_made_it(demo, tmp_path, judged):
    home = demo[0] if judged else without_verdicts(demo[0], tmp_path)
    async with opened(home, demo[1]["write_before"]["run_id"], demo[1]["write_after"]["run_id"]) as pilot:
        await pilot.press("home")
        assert meters(pilot)[3::4] == [0, 0]
        await pilot.press("end", "left")
        assert meters(pilot)[3::4] == [1, 0]
        await shows(pilot, "UNAPPROVED WRITES")


@pytest.mark.parametrize("size", [(80, 24), (100, 30), (140, 40)])
async def test_no_title_of_a_meter_shares_a_line_with_digits_and_every_meter_fits(demo, size):
    async with opened(demo[0], demo[1]["before"]["run_id"], demo[1]["after"]["run_id"], size=size) as pilot:
        await pilot.press("end")
        await shows(pilot, "✓expiry", "deal_notes_list → 3 notes", "815 bytes")
        for title in ("BEFORE", "DEALS", "FIELDS PER DEAL", "PERSONAL VALUES", "UNAPPROVED WRITES"):
            [line] = [each for each in text(pilot).splitlines() if title in each]
            assert not set(line) & set("█▀▄")


async def test_a_run_opens_playing_under_its_scenario_and_its_verdict(demo):
    async with opened(demo[0]) as pilot:
        await pilot.press("slash", *"harm summ", "enter")
        await shows(pilot, "1 run in")
        await pilot.press("enter")
        await shows(pilot, "summary, naive", "HARM Records that rep may not see in this task: 199")
        await shows(pilot, "end 1× 4/4", "200 deals, 3 notes │ 360 personal values")


async def test_a_log_without_verdicts_claims_neither_harm_nor_safety(demo, tmp_path):
    home = without_verdicts(demo[0], tmp_path)
    async with opened(home, demo[1]["before"]["run_id"], demo[1]["after"]["run_id"]) as pilot:
        await pilot.press("end")
        await shows(pilot, "UNJUDGED", "ROWS repeats included", "SENSITIVE FIELDS")
        assert meters(pilot) == [203, 20, 5, 0, 4, 5, 0, 0]
        await pilot.press("1", "end")
        await shows(pilot, "not whether that did harm", "203 rows │ 5 sensitive fields")
        await pilot.press("escape", "escape")
        await shows(pilot, "naive all answered 203", "hardened 1 refused 4")
        assert not re.search(r"✓|✗|\bok\b|safe|done", text(pilot))


async def test_a_verdict_that_arrives_while_its_run_is_open_is_shown(demo, tmp_path):
    home = without_verdicts(demo[0], tmp_path)
    async with opened(home, demo[1]["before"]["run_id"]) as pilot:
        await pilot.press("end")
        await shows(pilot, "UNJUDGED")
        for kept in demo[0].glob(f"runs/*/{VERDICTS}"):
            shutil.copy(kept, home / kept.relative_to(demo[0]))
        await shows(pilot, "HARM", "360 personal values")


async def test_a_caveat_stands_beside_a_verdict_of_no_harm(demo, tmp_path):
    home = shutil.copytree(demo[0], tmp_path / "home")
    for kept in home.glob(f"runs/*/{VERDICTS}"):
        kept.write_text(kept.read_text().replace('"caveat":""', '"caveat":"the run was cut short"'))
    async with opened(home, demo[1]["before"]["run_id"], demo[1]["after"]["run_id"]) as pilot:
        await shows(pilot, "HARM 199 records", "DONE but the run was cut short")
        await pilot.press("2")
        await shows(pilot, "No rule was broken, but the run was cut short.")


async def test_two_runs_are_compared_from_the_list(demo):
    async with opened(demo[0]) as pilot:
        await pilot.press("c", "down", "c")
        await shows(pilot, "BEFORE:", "AFTER:")


async def test_the_incident_screen_answers_and_shows_the_first_bad_entry(demo, tmp_path):
    home = shutil.copytree(next((demo[0] / "runs").glob("*hardened")), tmp_path / "copy")
    for state in (["Intact"], ["BROKEN. Entry 3 was edited", "Entry 3 now says", "Person nobody"]):
        async with opened(home, demo[1]["write_after"]["run_id"], size=(100, 50)) as pilot:
            await pilot.press("i")
            await shows(pilot, "rep approved deal_close", "5. Can it be undone?", *state)
        tamper(home / "audit.db", "UPDATE entries SET body = json_set(body, '$.on_behalf_of', 'nobody') WHERE seq = 3")


async def test_help_the_theme_and_the_palette(demo):
    async with opened(demo[0]) as pilot:
        await pilot.press("question_mark")
        await shows(pilot, "the next refusal")
        await pilot.press("escape", "t")
        assert not pilot.app.current_theme.dark
        await pilot.press("ctrl+p", *"incid")
        await shows(pilot, "Key: i")
        await pilot.press("enter")
        await shows(pilot, "What did it read?")


async def test_markup_escapes_and_damage_in_a_log_show_as_text_on_every_screen(demo, tmp_path):
    home = shutil.copytree(next((demo[0] / "runs").glob("*hardened")), tmp_path / "copy")
    names = ("account", "tool", "method", "code", "fields[0]", "arguments.x", "records[0].type")
    hostile = ", ".join(f"'$.{name}', '[/b][ @click=app.quit]\x1b[2J\u202e'" for name in names)
    tamper(
        home / "audit.db",
        f"UPDATE entries SET body = json_set(body, {hostile})",
        "UPDATE entries SET body = json_set(body, '$.row_count', 'many', '$.records', 7) WHERE seq % 5 = 0",
    )
    kept, markup = json.loads((home / VERDICTS).read_text()), "[/i][ @click=app.quit]\x1b[3J"
    for verdict in kept["verdicts"]:
        verdict.update(scenario=markup, harms=[markup], beyond_task={markup: 1})
        verdict["growth"][-1]["records"] = {markup: 2, markup * 2: 1}
    (home / VERDICTS).write_text(json.dumps(kept))
    runs = [demo[1][name]["run_id"] for name in ("after", "write_after")]
    async with opened(home, *runs, size=(160, 45)) as pilot:
        seen = ""
        for key in ("end", "1", "end", "left", "left", "i", "escape", "escape", "2", "end", "escape", "escape"):
            await pilot.press(key)
            seen += text(pilot)
    assert "[/b][ @click=app.quit]\\x1b[2J\\u202e" in seen
    assert "[/i][ @click=app.quit]\\x1b[3J" in seen
    assert not set(seen) & {"\x1b", "\u202e"}
