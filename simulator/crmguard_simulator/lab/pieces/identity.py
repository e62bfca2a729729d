"""Lesson 3: the student's function gets the token for each call to the CRM."""

from copy import copy
from dataclasses import replace
from typing import Any

from crmguard_server import Refusal
from crmguard_server.auth.exchange import ACCESS_TOKEN, TOKEN_EXCHANGE
from crmguard_server.call import Blueprint
from crmguard_server.issuer import Issuer
from crmguard_server.sales.connector import MockCrm
from crmguard_server.tokens import Caller
from crmguard_simulator.lab.student_file import StudentFile


def with_their_token(real: Blueprint, theirs: StudentFile) -> Blueprint:
    crm_token = theirs.asynchronous("crm_token")

    class WithTheirToken(MockCrm):
        async def token(self) -> str:
            caller, issuer, crm_url = self.caller, self.credentials.issuer, self.credentials.crm_audience
            with theirs.reading_refusals():
                token = await crm_token(caller, _explaining(issuer, caller, crm_url, theirs), crm_url)
            if not isinstance(token, str):
                raise TypeError(
                    f"crm_token returned a {type(token).__name__}. Await the issuer, and return the token alone"
                )
            if token == caller.token:
                theirs.remark("crm_token passes the agent's own token on. It is not addressed to the CRM: exchange it.")
            else:
                await _try_a_refusal(token, issuer, caller, crm_url, theirs)
            return token

    return replace(real, integration=replace(real.integration, connector=WithTheirToken))


def _explaining(issuer: Issuer, caller: Caller, crm_url: str, theirs: StudentFile) -> Any:
    """The same issuer. If it refuses a form, the student is told which field of it is wrong."""
    right = {
        "grant_type": TOKEN_EXCHANGE,
        "subject_token": caller.token,
        "subject_token_type": ACCESS_TOKEN,
        "resource": crm_url,
    }

    async def token(**form: str) -> tuple[str, float] | None:
        answer = await issuer.token(**form)
        if answer is None and (wrong := [name for name, value in right.items() if form.get(name) != value]):
            theirs.remark(f"The issuer refused the form. Missing or wrong in it: {', '.join(wrong)}.")
        return answer

    explaining: Any = copy(issuer)
    explaining.token = token
    return explaining


async def _try_a_refusal(token: str, issuer: Issuer, caller: Caller, crm_url: str, theirs: StudentFile) -> None:
    """No scenario can make the issuer refuse, so the student's function is given a token that it will."""
    try:
        fallback = await theirs["crm_token"](replace(caller, token="refused"), issuer, crm_url)
    except Refusal as refusal:
        theirs.read_message(refusal)
    except Exception as error:  # noqa: BLE001  # the student's code
        fault = "When the issuer refuses, it returns None, and this line fails. Raise a Refusal."
        theirs.remark(fault, theirs.supervisor.origin(error))
    else:
        if fallback != token:
            theirs.remark("When the issuer refuses, crm_token goes on with something else. Raise a Refusal.")
