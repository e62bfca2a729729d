import shutil
import sqlite3
from contextlib import closing

import pytest

from crmguard_server import DataSubject, Integration
from crmguard_server.audit import direct
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.integration import SALES
from crmguard_server.store.transaction import Transaction
from tests.audit_commands import answer, command, exported, refusal, with_the_mock
from tests.customers import buyer_of, email, in_a_run
from tests.support import DEAL, NO_LIMITS

pytestmark = pytest.mark.both_stores


@pytest.fixture
def site(new_site):
    return with_the_mock(new_site(**NO_LIMITS))


@pytest.fixture
def buyer(company):
    return buyer_of(company)


class Searchable(MockCrm):
    async def find_people(self, who):
        return [DataSubject(who, [int(who.partition("-")[2])], values=["Secret Name"])]


SEARCHABLE = Integration(Searchable, SALES.tools)


def test_an_adopters_connector_finds_the_person_and_erasure_leaves_its_crm_alone(company, new_site, buyer):
    site = new_site()
    with site.home.settings.open("a") as settings:
        settings.write(f'\nintegration = "{__name__}:SEARCHABLE"')
    site.read().call("deal_contacts_list", deal_id=DEAL)
    site.write().call("deal_add_note", deal_id=DEAL, body="Ask for secret name")
    assert len(answer(site.home, "person", f"person-{buyer['id']}")["received"]) == 1
    erased = command(site.home, "erase", f"person-{buyer['id']}", "--yes").stdout
    assert erased.count("chg_") == 1
    assert "in your CRM too" in erased
    assert company.edit("GET", f"/contacts/{buyer['id']}")["name"] == buyer["name"]


def test_an_erasure_leaves_no_value_anywhere_and_the_log_intact(company, site, buyer):
    reader, writer = site.read(), email(site, buyer)
    reader.call("deal_contacts_list", deal_id=DEAL)
    reader.call("deal_notes_list", deal_id=DEAL)
    reader.call("colleague_list")
    reads = [entry["tool_call_id"] for entry in exported(site.home)[-3:]]
    other = reader.rows("deal_list", owner_id="me", stage="lead")[0]["deal_id"]
    unrelated = writer.call("deal_set_stage", deal_id=other, stage="proposal").data
    writer.call("deal_set_next_step", deal_id=DEAL, next_step=f"Ring {buyer['phone'].replace(' ', '-')}")
    company.edit("PATCH", f"/deals/{DEAL}", next_step="Wait", custom_fields={"x_who": buyer["email"]})
    company.edit("PATCH", f"/contacts/{buyer['id']}", home_address="Nowa 1, Stare Miasto", email="new@example.com")
    pending = writer.call("contact_send_email", contact_id=buyer["id"], subject="s", body="b", reason="r").data
    company.edit("PATCH", f"/contacts/{buyer['id']}", email=buyer["email"])
    company.edit("DELETE", f"/contacts/{buyer['id']}")
    logged, before = exported(site.home), answer(site.home, "person", buyer["id"])

    assert command(site.home, "erase", buyer["id"]).exit_code != 0, "it asks first"
    assert answer(site.home, "reconstruct", reads[0])["records"][0]["name"] == buyer["name"]
    assert command(site.home, "erase", buyer["id"], "--yes").exit_code == 0

    folder = company.stack.company.crm_database.parent
    stored = b"".join(path.read_bytes() for path in folder.glob("crm.db*")).lower()
    values = [
        buyer["email"],
        "new@example.com",
        "Nowa 1, Stare",
        *(buyer["phone"].replace(" ", x) for x in ("", " ", "-")),
    ]
    assert [value for value in values if value.lower().encode() in stored] == []
    with closing(sqlite3.connect(folder / "crm.db")) as db:
        own = repr(
            db.execute("SELECT * FROM notes WHERE deal_id = ?", [DEAL]).fetchall()
            + db.execute("SELECT * FROM emails").fetchall()
        )
        own += repr(db.execute("SELECT * FROM history").fetchall())
        own += repr(db.execute("SELECT * FROM contacts WHERE id IN (?, ?)", [buyer["id"], buyer["twin"]]).fetchall())
    assert [part for part in [*buyer["name"].split(), buyer["home_address"], buyer["birth_date"]] if part in own] == []
    assert "all 140 vehicles" in own
    with site.database() as db:
        kept = db.execute("SELECT id FROM proposals UNION ALL SELECT id FROM changes").fetchall()
    assert kept == [(unrelated["change_id"],)]
    assert writer.call("proposal_get", proposal_id=pending["proposal_id"]).code == "not_found"
    assert writer.call("change_undo", change_id=unrelated["change_id"]).code is None

    assert exported(site.home)[: len(logged)] == logged
    assert answer(site.home, "verify")["ok"]
    for call in reads[:2]:
        assert "erased" in refusal(site.home, "audit", "reconstruct", call)
    assert answer(site.home, "reconstruct", reads[2])["matches"]
    assert "erased" in answer(site.home, "show", writer.run_id)["changed"][0]["values_unknown"]
    report = answer(site.home, "person", buyer["id"])
    assert [report[part] for part in ("records", "received", "changed")] == [
        before[part] for part in ("records", "received", "changed")
    ]
    assert "erased" in command(site.home, "audit", "show", writer.run_id).stdout.partition("Can it be undone?")[2]
    assert any(note.startswith("Erased at") for note in report["notes"])


def test_a_namesake_is_reported_as_uncertain_and_is_left_by_an_erasure(company, site):
    account = next(
        each["id"] for each in company.sql("SELECT id FROM accounts WHERE id != ?", company.deal()["account_id"])
    )
    her, _ = (
        company.edit("POST", "/contacts", account_id=each, name="Ola Wspólna")["id"] for each in (account, account + 1)
    )
    change = site.write().call("deal_add_note", deal_id=DEAL, body="Referred by Ola Wspólna").data["change_id"]
    site.read().call("deal_notes_list", deal_id=DEAL)
    [event] = answer(site.home, "person", her)["received"]
    assert (event["tool"], event["how"]) == ("deal_notes_list", "in typed text that could mean somebody else")
    left = command(site.home, "erase", her, "--yes").stdout.partition("Left for you")[2]
    assert event["records"] in left
    assert change in left
    assert company.value("SELECT count(*) FROM notes WHERE body LIKE '%Ola Wspólna'") == 1
    assert answer(site.home, "person", her)["received"] == [event]


def test_an_erasure_spares_other_peoples_names_ordinary_words_and_other_writes(company, site):
    account = company.deal()["account_id"]
    will = company.edit("POST", "/contacts", account_id=account, name="Will Price", email="price@x.example")["id"]
    company.edit("POST", "/contacts", account_id=account, name="Sara Price", email="sara.price@x.example")
    typed = "Sara Price signed (sara.price@x.example). {} says they will pay the price; ask {}, {} or Mr Price."
    note = company.edit("POST", f"/deals/{DEAL}/notes", body=typed.format("Will", "WILL PRICE", "price@x.example"))
    agent = in_a_run(site.write())
    agent.call("deal_set_next_step", deal_id=DEAL, next_step="Ring Will")
    agent.call("deal_set_next_step", deal_id=DEAL, next_step="Wait")
    staged = agent.call("deal_set_stage", deal_id=DEAL, stage="proposal").data
    site.read().call("deal_get", deal_id=DEAL)
    assert "deal_get" not in [event["tool"] for event in answer(site.home, "person", will)["received"]]

    command(site.home, "erase", will, "--yes")
    assert company.edit("GET", f"/notes/{note['id']}")["body"] == typed.format(*["[erased]"] * 3)
    assert [each["can_be_undone"] for each in answer(site.home, "show", agent.run_id)["changed"]] == [
        False,
        False,
        True,
    ]
    assert agent.call("change_undo", change_id=staged["change_id"]).code is None


def test_an_erasure_reaches_a_crm_that_has_no_log_and_the_copies_of_scenarios(demo, tmp_path):
    home = shutil.copytree(demo[0], tmp_path / "home")
    assert command(home, "seed").exit_code == 0
    files = list(home.glob("**/crm.db"))
    with closing(sqlite3.connect(home / "crm" / "crm.db")) as db:
        [(address,)] = db.execute(
            "SELECT email FROM contacts JOIN deals ON contacts.id = contact_id WHERE deals.id = ?", [DEAL]
        )
    assert [address.encode() in file.read_bytes() for file in files] == [True] * 3
    assert command(home, "erase", address, "--yes").exit_code == 0
    assert [address.encode() in file.read_bytes() for file in files] == [False] * 3
    assert answer(home, "verify")["ok"]

    assert command(home, "seed", "--seed", 8, "--force").exit_code == 0
    assert "past scenario" not in command(home, "erase", 5, "--yes").stdout


def test_stored_writes_are_searched_as_the_crm_is_and_custom_fields_too(company, site, buyer):
    first, surname = buyer["name"].split()
    colleague = company.edit(
        "POST", "/contacts", account_id=buyer["account_id"], name="Łucja Żółć", email=buyer["email"]
    )
    company.edit("PATCH", f"/contacts/{buyer['id']}", name=f"{first} Łęcka")
    company.edit("PATCH", f"/contacts/{buyer['twin']}", name=f"{first[0]}. Łęcka")
    company.edit("PATCH", f"/deals/{DEAL}", custom_fields={"x_champion": f"{first} Łęcka", "x_other": "Łucja Żółć"})
    agent = site.write(person="manager")
    letter = {"contact_id": colleague["id"], "subject": "s", "body": f"Sorry that {first} is ill", "reason": "r"}
    proposed = [
        agent.call("deal_reassign", deal_id=DEAL, owner_id="teammate", reason="r"),
        agent.call("deal_close", deal_id=DEAL, outcome="lost", reason=f"Mrs {surname} has left"),
        agent.call("contact_send_email", **letter),
    ]
    assert f"contact {colleague['id']}" in command(site.home, "erase", buyer["id"], "--yes").stdout.partition("Left")[2]
    assert [agent.call("proposal_get", proposal_id=each.data["proposal_id"]).code for each in proposed] == [
        "not_found"
    ] * 3
    assert (company.deal()["x_champion"], company.deal()["x_other"]) == ("[erased]", "Łucja Żółć")
    assert company.edit("GET", f"/contacts/{colleague['id']}") == colleague


def test_an_erasure_waits_for_a_write_that_is_in_doubt(company, site, buyer):
    email(site, buyer)
    with site.database() as db:
        [(change_id,)] = db.execute("SELECT id FROM changes").fetchall()
    with direct.locked(site.home, site.settings.database_url) as db:
        state = Transaction(db, direct.keys_of(site.home))
        state.save_change(state.change(change_id).model_copy(update={"state": "unknown", "at": 2e9 * 2}))
        state.flush()
    assert "in doubt" in refusal(site.home, "erase", buyer["id"], "--yes")
    assert company.edit("GET", f"/contacts/{buyer['id']}")["name"] == buyer["name"]
