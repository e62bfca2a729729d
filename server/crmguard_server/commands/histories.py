"""Finds the CRM that a log is about, and a person in it."""

import re
from importlib.metadata import entry_points

from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.history import History
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.person import Found
from crmguard_server.evidence.reader import Log
from crmguard_server.masking.plain_text import plain
from crmguard_server.records import DataSubject

CANDIDATES_SHOWN = 10


def history_of(log: Log, home: Home, identity: tuple[str, str] = ("", "")) -> History | None:
    """`None` for a bundle or a copy. An id in it may mean another record than in the home's CRM."""
    logged_in = Home(log.path.parent.resolve())
    if log.in_a_bundle:
        return None
    return _of_home(logged_in, identity) if logged_in == home else _mock_of(logged_in)


def person_type_of(sources: LogSources, home: Home) -> str:
    return (history_of(sources.logs()[-1], home) or _of_home(home)).person_type


def required_person_type(sources: LogSources, home: Home) -> str:
    if not (person_type := person_type_of(sources, home)):
        raise SetupError("The connector does not say which records stand for people. Give it a person_type.")
    return person_type


def find(sources: LogSources, home: Home, person_type: str, who: str) -> list[Found]:
    """In the CRM of each log. Where that cannot be searched, only an id will do."""
    found = []
    for log in sources.logs():
        history = history_of(log, home)
        people = history.people(who) if history else None
        if people is None:
            if not could_be_an_id(who, log.an_id_of(person_type)) or "@" in who:
                raise SetupError(
                    f"The CRM behind {plain(sources.name_of(log))} cannot be searched. Give the person's id."
                )
            people = [DataSubject("", as_logged(who))]
        if len(people) > 1:
            listed = "; ".join(f"{person_type} {each.ids[0]}, {each.name}" for each in people[:CANDIDATES_SHOWN])
            raise SetupError(plain(f"{len(people):,} people fit {who!r}. Give the id of one: {listed}."))
        found += [Found(log, each, "scenario" if sources.is_of_a_scenario(log) else "current") for each in people]
    if known := [each.person.name for each in found if each.person.name]:
        # A scenario may have had other data, in which the same id was somebody else's.
        found = [each for each in found if each.person.name in ("", known[-1])]
    if not found:
        raise SetupError(plain(f"The CRM has no {person_type} with the id, email or whole name {who!r}."))
    return found


def could_be_an_id(text: str, logged: int | str | None) -> bool:
    """`logged` is some other id of that type, if the log has one."""
    shapes = {int: "[0-9]{1,18}", str: r"\S+"}
    return bool(re.fullmatch(shapes[type(logged)] if logged is not None else r"[\w.:@|-]+", text))


def as_logged(text: str) -> list[int | str]:
    """An id of digits may be logged as a number or as text."""
    return [int(text), text] if re.fullmatch("[0-9]{1,18}", text) else [text]


def _of_home(home: Home, identity: tuple[str, str] = ("", "")) -> History:
    if mock := _mock_of(home):
        return mock
    from crmguard_server.commands.connector_history import ConnectorHistory

    return ConnectorHistory(home, identity)


def _mock_of(home: Home) -> History | None:
    """The simulator, where it is installed, reads the mock's own database, so that no stack has to be up."""
    return next((mock for each in entry_points(group="crmguard.mock") if (mock := each.load()(home))), None)
