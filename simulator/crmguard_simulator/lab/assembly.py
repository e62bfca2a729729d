"""Builds the student's server: the real one, with a lesson's file in the place of the piece that it is about.

The other pieces are the real ones, so that lessons can be taken in any order.
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache

from starlette.requests import Request as HttpRequest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crmguard_server.call import Blueprint
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.settings import Settings
from crmguard_server.transport.app import open_app
from crmguard_simulator.hosting import Plan, Student
from crmguard_simulator.lab.course import LESSONS
from crmguard_simulator.lab.pieces.places import PIECES, REQUEST, Servers
from crmguard_simulator.lab.student_file import StudentFile
from crmguard_simulator.lab.supervision import Supervisor
from crmguard_simulator.weakened.servers import REAL


@cache
def _load(student: Student, home: Home) -> dict[int, StudentFile]:
    lessons = [LESSONS[number] for number in PIECES if number in student.lessons]
    supervisor = Supervisor([student.workspace / lesson.file for lesson in lessons], home)
    supervisor.begin()
    return {lesson.number: StudentFile(lesson, student.workspace, supervisor) for lesson in lessons}


def token_seconds(student: Student, home: Home) -> int | None:
    seconds = _load(student, home)[7]["TOKEN_SECONDS"]
    if seconds is None or (isinstance(seconds, int) and seconds >= 5):
        return seconds
    raise SetupError("tokens.py: TOKEN_SECONDS must be None, or a whole number of seconds from 5 up.")


def _assemble(service: str, student: Student, home: Home) -> Blueprint:
    servers: Servers = REAL
    for number, theirs in _load(student, home).items():
        try:
            servers = PIECES[number](servers, theirs)
            _ = [(tool.input_schema, tool.row_schema) for tool in servers[service].tools]
        except SetupError:
            raise
        except Exception as error:  # noqa: BLE001  # a name that holds the wrong kind of thing
            raise SetupError(theirs.supervisor.explain(error, theirs.lesson.file)) from None
    return servers[service]


@asynccontextmanager
async def open_students_server(service: str, settings: Settings, plan: Plan) -> AsyncIterator[ASGIApp]:
    assert plan.student is not None
    if plan.admin_key:
        os.environ["CRM_ADMIN_KEY"] = plan.admin_key
    blueprint = _assemble(service, plan.student, plan.home)
    # The log does not vouch for the control that the student is building.
    blueprint = replace(blueprint, controls=[each for each in blueprint.controls if each not in plan.without])
    async with open_app(blueprint, settings, plan.home) as app:

        async def remembering_the_request(scope: Scope, receive: Receive, send: Send) -> None:
            request, message = HttpRequest(scope, receive), {}
            body = await request.body()
            with suppress(ValueError):
                message = json.loads(body)
            REQUEST.set((request.headers, message))

            async def again() -> Message:
                return {"type": "http.request", "body": body}

            await app(scope, again, send)

        yield remembering_the_request
