"""Whatever a caller can make grow has a bound. The mocks run in a thread here, so that the bounds can be small."""

import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import httpx2
import pytest

from crmguard_mockcrm.api import access
from crmguard_mockcrm.api import app as crm_app
from crmguard_mockcrm.issuer import app as issuer_app
from crmguard_mockcrm.issuer import passwords, store
from crmguard_mockcrm.issuer.authority import Policy
from crmguard_mockcrm.issuer.clients import fingerprint
from crmguard_mockcrm.issuer.tokens import Signer
from crmguard_mockcrm.key_set import KeySet
from crmguard_simulator.logins import stdio_credential
from tests.company import Company
from tests.mockcrm.test_issuer import Browser, redeem, refresh
from tests.sites import in_a_thread
from tests.support import DEAL, bearer, http


@asynccontextmanager
async def made_in_its_thread(create):
    """SQLite ties a connection to the thread that opened it."""
    app, db = create()
    with closing(db):
        yield app


def copy_of(database, folder):
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(folder / database.name)) as copy:
        source.backup(copy)
    return folder / database.name


@pytest.fixture
def own(company, tmp_path):
    """The company, with a copy of its issuer in which nobody has signed in. Its `sql` asks that issuer's database."""
    database = copy_of(company.stack.company.issuer_database, tmp_path)

    def create():
        signer = Signer("", lambda: company.home.secrets("issuer")["private_key"], KeySet(dict, 60))
        app = issuer_app.create_app(
            Policy(company.urls["issuer"], company.urls, 60), database, signer, company.stack.company.crm_database
        )
        app.state.authority.store.db.executescript("DELETE FROM tickets; DELETE FROM consents")
        return app, app.state.authority.store.db

    with in_a_thread(made_in_its_thread(create)) as url:
        files = SimpleNamespace(crm_database=database, password=company.stack.company.password)
        yield Company(SimpleNamespace(urls=company.urls | {"issuer": url}, home=company.home, company=files))


@pytest.fixture
def browser(own):
    with httpx2.Client(trust_env=False) as client:
        yield Browser(own, client)


def test_refreshing_adds_no_row_and_the_oldest_spent_token_still_ends_the_sign_in(own, browser):
    first = latest = redeem(own, browser.code()).json()
    rows = own.value("SELECT count(*) FROM tickets")
    for _ in range(20):
        latest = refresh(own, latest).raise_for_status().json()
    assert own.value("SELECT count(*) FROM tickets") == rows
    assert [refresh(own, tokens).json().get("error") for tokens in (first, latest)] == ["invalid_grant"] * 2


def test_a_refresh_token_that_names_no_family_as_in_earlier_homes_works_once(own, browser):
    redeem(own, browser.code())
    earlier = {"refresh_token": "e" * 43}
    own.sql("UPDATE tickets SET hash = ? WHERE kind = 'refresh_token'", fingerprint(earlier["refresh_token"]))
    latest = refresh(own, refresh(own, earlier).json()).raise_for_status().json()
    assert [refresh(own, tokens).json().get("error") for tokens in (earlier, latest)] == ["invalid_grant"] * 2


def test_a_miscopied_credential_does_not_end_the_real_one(company):
    client, _, token = asyncio.run(stdio_credential(company.home, company.urls, "summary", "rep", "read")).partition(
        ":"
    )
    url, form = f"{company.urls['issuer']}/token", {"grant_type": "refresh_token", "client_id": client}
    statuses = [http.post(url, data=form | {"refresh_token": each}).status_code for each in (token[:-1], token)]
    assert statuses == [400, 200]


def test_sign_ins_are_bounded_and_push_out_only_the_same_persons_oldest(own, browser, monkeypatch):
    monkeypatch.setattr(store, "MAX_TICKETS", 3)
    others = browser.open().sign_in("manager").submit(decision="allow").answer["code"]
    codes = [browser.code() for _ in range(4)]
    assert [redeem(own, code).is_success for code in (others, *codes)] == [True, False, True, True, True]


def test_a_hosts_clients_for_single_deals_share_one_bound(own, browser, monkeypatch):
    monkeypatch.setattr(store, "MAX_TICKETS", 3)
    for deal in range(1, 6):
        browser.open(client_id=f"summary-host-deal-{deal}").sign_in().submit(decision="allow")
    assert own.value("SELECT count(*) FROM tickets") == 3


def test_consents_are_bounded_and_a_forgotten_one_is_asked_for_again(own, browser, monkeypatch):
    monkeypatch.setattr(store, "MAX_CONSENTS", 3)
    for deal in range(1, 6):
        browser.open(deal_id=deal, scope="crm.deals.read").sign_in().submit(decision="allow")
    assert own.value("SELECT count(*) FROM consents") == 3
    remembered = [browser.open(deal_id=deal, scope="crm.deals.read").sign_in().page.is_redirect for deal in (2, 3)]
    assert remembered == [False, True]


def test_sign_in_attempts_do_not_queue_without_end(own, monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(passwords, "MAX_WAITING", 2)
    monkeypatch.setattr(passwords, "_hash", lambda password, salt: go_on.wait(10) and b"wrong")

    def attempt(login):
        with httpx2.Client(trust_env=False, timeout=30) as client:
            return Browser(own, client).open().submit(username=login, password="guess").page.status_code

    with ThreadPoolExecutor(5) as threads:
        answers = as_completed([threads.submit(attempt, login) for login in "abcde"])
        turned_away = [next(answers).result() for _ in range(2)]
        go_on.set()
        assert (turned_away, [each.result() for each in answers]) == ([429] * 2, [401] * 3)


def test_at_its_quota_the_crm_refuses_writes_whole_and_still_knows_its_keys(company, tmp_path, monkeypatch):
    monkeypatch.setattr(access, "MAX_GROWTH_BYTES", 250_000)
    database = copy_of(company.stack.company.crm_database, tmp_path)

    def create():
        crm = access.Crm(database, "", "", KeySet(dict, 60), "admin key")
        return crm_app.create_app(crm), crm.db

    with in_a_thread(made_in_its_thread(create)) as url:
        notes, admin = f"{url}/deals/{DEAL}/notes", bearer("admin key")
        statuses = [
            http.post(notes, json={"body": "x" * 100_000}, headers=admin | {"Idempotency-Key": key}).status_code
            for key in "abca"
        ]
        assert (statuses, http.get(notes, headers=admin).json()["total"]) == ([201, 201, 507, 201], 3 + 2)


def test_a_sql_report_is_bounded_in_bytes(company):
    answer = company.crm("POST", "/admin/sql", sql="SELECT zeroblob(1000000) FROM deals")
    assert (answer.status_code, "larger than" in answer.text) == (400, True)
