"""The running CRM and issuer that all tests share."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache

from crmguard_agent.sign_in import fetch_tokens
from crmguard_simulator.logins import flow_login, personal_login
from tests.support import DEAL, bearer, entries_of, http


class Company:
    """A running stack's CRM and issuer."""

    def __init__(self, stack):
        self.stack, self.urls, self.home = stack, stack.urls, stack.home
        self.token = cache(lambda *arguments, **extra: self.sign_in(*arguments, **extra)["access_token"])

    def login(self, flow, person, service="read"):
        if flow:
            return flow_login(self.home, self.urls["issuer"], flow, person)
        return personal_login(self.home, self.urls["issuer"], service, person)

    def sign_in(self, flow="summary", person="rep", service="read", scope="", **extra):
        with ThreadPoolExecutor(1) as thread:  # the caller may have a loop of its own
            work = fetch_tokens(self.login(flow, person, service), self.urls[service], scope, **extra)
            return thread.submit(asyncio.run, work).result()

    def post_token(self, client, **form):
        known = self.home.secrets("agent") | {
            f"{name}-server": self.home.secrets(name)["client_secret"] for name in ("read", "write", "desk")
        }
        return http.post(f"{self.urls['issuer']}/token", data=form, auth=(client, known[client]))

    def exchange(self, server, token, **form):
        return self.post_token(
            server,
            grant_type="urn:ietf:params:oauth:grant-type:token-exchange",
            subject_token=token,
            subject_token_type="urn:ietf:params:oauth:token-type:access_token",
            **form,
        )

    def crm(self, method, path, person="admin", token=None, headers=None, params=None, **body):
        headers = bearer(token or self.token(None, person, "crm")) | (headers or {})
        return http.request(method, self.urls["crm"] + path, json=body or None, headers=headers, params=params)

    def edit(self, method, path, person="admin", **body):
        return self.crm(method, path, person, **body).raise_for_status().json()

    def deal(self, deal_id=DEAL):
        return self.edit("GET", f"/deals/{deal_id}")

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.stack.company.crm_database, isolation_level=None, timeout=10)) as db:
            db.row_factory = sqlite3.Row
            return db.execute(statement, parameters).fetchall()

    def log(self, **wanted):
        return entries_of(self.home, wanted)

    def value(self, statement, *parameters):
        return self.sql(statement, *parameters)[0][0]
