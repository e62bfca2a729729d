"""Checks the form with the login and the password, for every page that shows it."""

from fastapi import Request
from starlette.datastructures import FormData

from crmguard_mockcrm.issuer.passwords import LockedOut, PasswordCheck


class NotSignedIn(Exception):
    def __init__(self, status: int, problem: str, login: str = "") -> None:
        super().__init__(problem)
        self.status, self.problem, self.login = status, problem, login


async def person_of(request: Request, fields: FormData) -> str:
    passwords: PasswordCheck = request.app.state.passwords
    login = str(fields.get("username", "")).strip().lower()[:100]
    try:
        passes = await passwords.passes(login, str(fields.get("password", "")).strip())
    except LockedOut as locked:
        raise NotSignedIn(429, str(locked), login) from None
    if not passes:
        raise NotSignedIn(401, "Wrong login or password.", login)
    return login
