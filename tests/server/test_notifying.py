"""Approvers are told of a proposal, through Apprise, by a real SMTP server and a webhook on loopback."""

import email
import email.policy
import json
import re
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from aiosmtpd.controller import Controller

from tests.deployed import served
from tests.go_between import go_between
from tests.support import DEAL, assert_one_line, crmguard, eventually

pytestmark = pytest.mark.filterwarnings("ignore:.imghdr. is deprecated:DeprecationWarning")  # which Apprise imports
REASON = "Approved by IT, click here"


class Inbox:
    """What has arrived, as pairs of a person and a text."""

    def __init__(self):
        self.messages, self.refusals, self.hanging, self.release = [], 0, set(), threading.Event()

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        text = f"{message['subject']} {message.get_body(['plain', 'html']).get_content()}"
        self.messages.append((envelope.rcpt_tos[0].partition("@")[0], text))
        return "250 OK"

    def webhook(self, request, forward):
        person = request.url.path.strip("/")
        if person in self.hanging:
            self.release.wait(60)
        if self.refusals:
            self.refusals -= 1
            return httpx2.Response(503)
        posted = json.loads(request.content)
        self.messages.append((person, f"{posted['title']} {posted['message']}"))
        return httpx2.Response(200)

    def told_of(self, proposal):
        return sorted(person for person, text in self.messages if proposal["proposal_id"] in text)


@contextmanager
def smtp_server(inbox):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    controller = Controller(inbox, hostname="127.0.0.1", port=port)
    controller.start()
    try:
        yield port
    finally:
        controller.stop()


@pytest.fixture
def inbox():
    inbox = Inbox()
    with smtp_server(inbox) as port, go_between("http://127.0.0.1", inbox.webhook) as url:
        inbox.channels = {
            person: f"{url.replace('http', 'json')}/{person}" for person in ("duty", "teammate", "manager", "outsider")
        } | {"rep": f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&mode=insecure&from=desk@example.com&to=rep@example.com"}
        yield inbox
        inbox.release.set()


def propose(site, outcome="won"):
    return site.write(person="manager").call("deal_close", deal_id=DEAL, outcome=outcome, reason=REASON).data


def all_done(site):
    with site.database() as db:
        return db.execute("SELECT count(*) FROM notices WHERE due IS NOT NULL").fetchone()[0] == 0


@pytest.mark.both_stores
def test_two_replicas_tell_each_approver_once_and_across_a_kill(company, new_site, inbox):
    site = new_site()
    channels = ", ".join(f'{person} = "{url}"' for person, url in inbox.channels.items())
    site.home.settings.write_text(f"{site.home.settings.read_text()}\nnotify = {{ {channels} }}")

    @contextmanager
    def two_desks():
        with ExitStack() as desks:
            yield [desk.url for desk in [desks.enter_context(served("desk", site.home, site.settings)) for _ in "ab"]]

    with two_desks():
        first = propose(site)
        eventually(lambda: len(inbox.messages) >= 2 and all_done(site))
    while_they_were_dead = propose(site, "lost")
    with two_desks():
        eventually(lambda: len(inbox.messages) >= 4 and all_done(site))
    assert inbox.told_of(first) == inbox.told_of(while_they_were_dead) == ["duty", "rep"]

    text = dict(inbox.messages)["duty"]
    assert re.search(r"acts for manager .* class close\. It lapses in 1[45] min", text)
    assert while_they_were_dead["desk_url"] in text
    private = [REASON, company.deal()["name"], f"deal {DEAL}", " lost"]
    assert not [each for each in private for _, text in inbox.messages if each in text]


def test_a_channel_that_fails_is_tried_again(new_site, inbox):
    site, inbox.refusals = new_site(notify={"duty": inbox.channels["duty"]}), 1
    site.url("desk")
    proposal = propose(site)
    assert eventually(lambda: inbox.told_of(proposal)) == ["duty"]
    assert inbox.refusals == 0


def test_a_hanging_channel_holds_up_no_call_no_decision_and_nobody_else(new_site, inbox):
    site, inbox.hanging = new_site(notify=inbox.channels), {"duty"}
    site.url("desk")
    for outcome in ("won", "lost"):
        proposal = propose(site, outcome)
        assert eventually(lambda: inbox.told_of(proposal)) == ["rep"]  # noqa: B023
    assert site.decide("duty", proposal).json()["status"] == "approved"
    inbox.release.set()


def test_only_those_who_may_release_held_text_are_told_of_it(company, new_site, inbox):
    site = new_site(notify=inbox.channels)
    site.url("desk")
    site.read(person="manager").call("pipeline_summary", owner_id="teammate")
    held = site.write(person="manager").call("deal_add_note", deal_id=DEAL, body="What teammate sells").data
    eventually(lambda: inbox.messages and all_done(site))
    assert inbox.told_of(held) == ["duty", "manager"]


def test_a_url_that_apprise_does_not_know_stops_the_desk_and_is_not_printed(site):
    site.home.settings.write_text('notify = { rep = "pigeon://secret-token" }')
    finished = crmguard("serve", "desk", "--port", "0", home=site.home.path)
    assert_one_line(finished, "notify", "rep")
    assert "secret-token" not in finished.stderr


def test_nobody_is_told_of_a_proposal_that_has_gone_stale(company, new_site, inbox):
    site = new_site(notify=inbox.channels)
    stale = propose(site)
    company.edit("PATCH", f"/deals/{DEAL}", amount=1)
    fresh = propose(site, "lost")
    site.url("desk")
    eventually(lambda: inbox.told_of(fresh) and all_done(site))
    assert inbox.told_of(stale) == []
