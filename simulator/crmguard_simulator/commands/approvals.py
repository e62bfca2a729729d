import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home
from crmguard_simulator.commands.options import finish

if TYPE_CHECKING:
    from crmguard_simulator.people import Person

user_option = click.option("--user", required=True, metavar="LOGIN", help="The approver, from the cast.")


@click.group()
def approvals() -> None:
    """Use the approval desk from a terminal."""


@approvals.command("list")
@user_option
@click.option("--decided", is_flag=True, help="Show what this person has decided and asked for, and what came of it.")
@json_option
@home_option
def list_waiting(user: str, decided: bool, as_json: bool, home: Home) -> None:
    """Show the proposals that wait for this person."""
    from crmguard_server.commands.terminal import out, print_json
    from crmguard_simulator.desk_text import doubt_card, history_table, proposal_card

    person = _at_the_desk(home, user)
    if decided:
        past = {side: finish(person.history(side)) for side in ("decided", "asked")}
        print_json(past) if as_json else out.print(*(history_table(side, past[side]) for side in past))
        return
    waiting = finish(person.ask("GET", "/api/proposals"))
    _warn(waiting)
    if as_json:
        print_json(waiting["items"])
        return
    in_doubt = finish(person.ask("GET", "/api/doubts"))["items"]
    cards = [*map(doubt_card, in_doubt), *map(proposal_card, waiting["items"])]
    out.print(*cards, *([] if cards else [f"Nothing waits for {user}."]))


@approvals.command()
@click.argument("proposal_id", metavar="ID")
@user_option
@json_option
@home_option
def withdraw(proposal_id: str, user: str, as_json: bool, home: Home) -> None:
    """Take back an approval that has not been executed."""
    from crmguard_server.commands.terminal import out, print_json

    person = _at_the_desk(home, user)
    withdrawn = finish(person.withdraw(finish(person.proposal(proposal_id))))
    print_json(withdrawn) if as_json else out.print(f"Withdrawn by {user}. Nothing was changed.")


@approvals.command()
@click.argument("change_id", metavar="ID")
@click.argument("outcome", type=click.Choice(["applied", "not_applied"]))
@user_option
@json_option
@home_option
def settle(change_id: str, outcome: str, user: str, as_json: bool, home: Home) -> None:
    """Say what became of a write whose outcome is unknown."""
    from crmguard_server.commands.terminal import out, print_json

    path = f"/api/doubts/{quote(change_id, safe='')}/settlement"
    settled = finish(_at_the_desk(home, user).ask("POST", path, {"outcome": outcome}))
    print_json(settled) if as_json else out.print(f"Settled as {outcome} by {user}.")


def _decision(decision: str, summary: str) -> Callable[..., None]:
    @approvals.command(decision, help=f"{summary} On a terminal it shows the proposal and asks first.")
    @click.argument("proposal_id", metavar="ID")
    @user_option
    @click.option("--comment", default="", help="The agent can read it.")
    @click.option("--digest", help="Refuse unless the operation has this digest, from `list --json`.")
    @click.option("--yes", is_flag=True, help="Do not ask.")
    @json_option
    @home_option
    def decide(
        proposal_id: str, user: str, comment: str, digest: str | None, yes: bool, as_json: bool, home: Home
    ) -> None:
        from crmguard_server.commands.terminal import out, print_json
        from crmguard_simulator.desk_text import proposal_card

        person = _at_the_desk(home, user)
        shown = finish(person.proposal(proposal_id))
        if not as_json:
            out.print(proposal_card(shown))
            if shown["status"] == "pending" and not yes and sys.stdin.isatty() and sys.stdout.isatty():
                click.confirm(f"{decision.title()} exactly this?", abort=True)
        decided = finish(person.decide(shown | {"digest": digest or shown["digest"]}, decision, comment))
        _warn(decided)
        if as_json:
            print_json(decided)
        else:
            out.print(f"{decided['status'].title()} by {user}.")

    return decide


approve = _decision("approve", "Approve a proposal.")
reject = _decision("reject", "Reject a proposal.")


def _at_the_desk(home: Home, user: str) -> "Person":
    from crmguard_simulator.logins import running_urls
    from crmguard_simulator.people import Person

    return finish(Person.sign_in(home, running_urls(home), "desk", user))


def _warn(answer: dict[str, Any]) -> None:
    if answer["warning"]:
        click.secho(f"Approval fatigue. {answer['warning']}", fg="yellow", err=True)
