"""Plans and carries out `erase`, in a home and in the homes of its past scenarios, each of which has a CRM."""

from dataclasses import dataclass

from crmguard_server.audit import direct
from crmguard_server.commands import histories
from crmguard_server.config.home import Home
from crmguard_server.evidence import erasing
from crmguard_server.evidence.history import History
from crmguard_server.records import DataSubject, Mention
from crmguard_server.store.sqlite.schema import migrate


@dataclass(frozen=True)
class Erasure:
    home: Home
    logs: list[str]
    """The `database_url` of each."""
    history: History
    person: DataSubject

    def describe(self) -> list[str]:
        person, stored = self.person, [self._stored_in(log) for log in self.logs]
        mentions = person.mentions or ()
        records = ", ".join(dict.fromkeys(f"{self.history.person_type} {each}" for each in person.ids))
        lists = {
            "Mentioned in": [_name(each) for each in mentions if each.certain],
            "Proposals and changes to delete": [write.id for each in stored for write in each.certainly],
            "Left for you to look at, since they could mean somebody else": [
                *(_name(each) for each in mentions if not each.certain),
                *(write.id for each in stored for write in each.maybe),
            ],
        }
        lines = [f"{label}: {', '.join(dict.fromkeys(names))}." for label, names in lists.items() if names]
        return [f"{person.name or 'The person'}: {records}.", *lines]

    def carry_out(self) -> bool:
        """Returns whether the CRM was erased too. That comes second, since only the CRM knows what to look for."""
        kind, person = self.history.person_type, self.person
        for log in self.logs:
            erasing.forget(self.home, log, kind, person, self._stored_in(log).certainly)
        in_the_crm = self.history.erase(person)
        for log in self.logs:
            if planned_meanwhile := self._stored_in(log).certainly:
                erasing.forget(self.home, log, kind, person, planned_meanwhile)
        return in_the_crm

    def _stored_in(self, log: str) -> erasing.Concerning:
        return erasing.concerning(self.home, log, self.history.person_type, self.person)


def plan(home: Home, who: str) -> list[Erasure]:
    scenarios = [Home(folder) for folder in sorted(home.runs.glob("*/"))]
    crms = {each: history for each in scenarios if (history := histories.mock_of(each))}
    if home.secrets_file("write").exists() or not crms:  # a home that has only played scenarios has no CRM of its own
        home.secrets("write")  # which says what is wrong with a home that has nothing at all
        crms[home] = histories.of_home(home)
    found, person_type = [], ""
    for each, history in crms.items():
        person_type = histories.required(history.person_type)
        if person := histories.one_person(history, person_type, who):
            if each.state.exists():
                migrate(each.state)
            logs = direct.logs_in_use(each, home.database_url if each == home else "")
            found.append(Erasure(each, logs, history, person))
    if not found:
        raise histories.nobody(person_type, who)
    # A scenario may have had other data, in which the same id was somebody else's. The home's own comes last.
    meant = found[-1].person
    return [each for each in found if each.person.name == meant.name or set(each.person.values) & _addresses(meant)]


def _addresses(person: DataSubject) -> set[str]:
    return {value for value in person.values if "@" in value}


def _name(mention: Mention) -> str:
    return f"{mention.type} {mention.id}"
