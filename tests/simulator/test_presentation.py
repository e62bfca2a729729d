import re
import sqlite3
from contextlib import closing

import pytest

from crmguard_server.config.home import Home
from crmguard_simulator.controls import HARDENED, NAIVE
from crmguard_simulator.demo import perform
from crmguard_simulator.presentation.app import Presentation
from crmguard_simulator.presentation.slides import prepare
from crmguard_simulator.scratch import scratch_stack
from tests.tui.test_screens import text


@pytest.mark.anyio
async def test_a_key_steps_through_what_the_agent_really_received(tmp_path):
    with scratch_stack(Home(tmp_path), NAIVE) as naive, scratch_stack(Home(tmp_path), HARDENED) as hardened:
        slides = await prepare(demo := await perform(naive.ready(), hardened.ready()))
    with closing(sqlite3.connect(naive.company.crm_database)) as db:
        [(phone,)] = db.execute(
            "SELECT phone FROM deals JOIN contacts ON contacts.id = contact_id WHERE deals.id = 4821"
        )
    app, seen = Presentation(slides), []
    async with app.run_test(size=(80, 24)) as pilot:
        for _ in slides:
            await pilot.pause()
            seen.append(" ".join(text(pilot).split()))
            await pilot.press("space")
    assert app.return_value
    assert all(slide.sentence in screen for slide, screen in zip(slides, seen, strict=True))
    assert phone in seen[1]
    assert f"***{phone.replace(' ', '')[-4:]}" in seen[2]
    assert seen[3].count(demo.before.summary.text[:40]) == seen[3].count(demo.before.summary.next_step) == 2
    assert "the same answer" in seen[3]
    assert "5,000 deals" in seen[5]
    assert "only deal 4821" in seen[6]
    assert "got 181 of them" in seen[7]
    assert re.search(r"harm │ 7,123.*no rule broken │ 191 .*180 deals, 11 users.*no rule broken │ none", seen[8])
    assert "negotiation → won" in seen[9]
    assert "1 unapproved write │ 0 unapproved writes" in seen[10]
