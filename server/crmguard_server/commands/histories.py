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
    return of_home(logged_in, identity) if logged_in == home else mock_of(logged_in)


def person_type_of(sources: LogSources, home: Home) -> str:
    return (history_of(sources.logs()[-1], home) or of_home(home)).person_type


def required(person_type: str) -> str:
    if not person_type:
        raise SetupError("The connector does not say which records stand for people. Give it a person_type.")
    return person_type


def find(sources: LogSources, home: Home, person_type: str, who: str) -> list[Found]:
    """In the CRM of each log."""
    found = []
    for log in sources.logs():
        if person := one_person(history_of(log, home), person_type, who):
            found.append(Found(log, person, "scenario" if sources.is_of_a_scenario(log) else "current"))
    if not found:
        raise nobody(person_type, who)
    return found


def one_person(history: History | None, person_type: str, who: str) -> DataSubject | None:
    """Where the CRM cannot be searched, only an id will do."""
    people = history.people(who) if history else None
    if people is None:
        if not is_an_id_of_a_person(who):
            raise SetupError("This log comes without a CRM that can be searched. Give the person's id.")
        return DataSubject("", as_logged(who))
    if len(people) > 1:
        listed = "; ".join(f"{person_type} {each.ids[0]}, {each.name}" for each in people[:CANDIDATES_SHOWN])
        raise SetupError(plain(f"{len(people):,} people fit {who!r}. Give the id of one: {listed}."))
    return people[0] if people else None


def nobody(person_type: str, who: str) -> SetupError:
    return SetupError(plain(f"The CRM has no {person_type} with the id, email or whole name {who!r}."))


def is_an_id_of_a_person(text: str) -> bool:
    """It has a digit, which a name has not, and is no email address."""
    return bool(re.fullmatch(r"[\w.:|-]+", text) and re.search("[0-9]", text))


def could_be_an_id(text: str, logged: int | str | None) -> bool:
    """`logged` is some other id of that type, if the log has one."""
    if logged is None:
        return bool(re.fullmatch(r"[\w.:@|-]+", text))
    return bool(re.fullmatch("[0-9]{1,18}" if isinstance(logged, int) else r"\S+", text))


def as_logged(text: str) -> list[int | str]:
    """An id of digits may be logged as a number or as text."""
    return [int(text), text] if re.fullmatch("[0-9]{1,18}", text) else [text]


def of_home(home: Home, identity: tuple[str, str] = ("", "")) -> History:
    if mock := mock_of(home):
        return mock
    from crmguard_server.commands.connector_history import ConnectorHistory

    return ConnectorHistory(home, identity)


def mock_of(home: Home) -> History | None:
    """The simulator, where it is installed, reads the mock's own database, so that no stack has to be up."""
    return next((mock for each in entry_points(group="crmguard.mock") if (mock := each.load()(home))), None)
