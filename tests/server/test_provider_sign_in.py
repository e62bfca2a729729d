"""The desk's sign-in at a real provider."""

import pytest

from tests.support import bearer, http


@pytest.mark.parametrize(("client", "confidential"), [("desk", False), ("desk-server", True)])
def test_the_desks_client_may_be_public_or_confidential(world, client, confidential):
    world.start(desk_client_id=client, account_claim="client_id")
    asked, page = world.provider.sign_in_at(world.site.url("desk"), world.approver())
    [form] = world.provider.forms
    assert (page.status_code, asked["resource"], form["client_id"]) == (200, world.settings.desk_url, client)
    assert form.get("client_secret") == (world.site.home.secrets("desk")["client_secret"] if confidential else None)
    assert "code_verifier" in form


@pytest.mark.parametrize(
    ("promised", "named", "status"), [(False, None, 200), (False, "other", 400), (True, None, 400), (True, "own", 200)]
)
def test_the_redirect_must_name_the_issuer_only_if_that_was_promised(world, promised, named, status):
    world.provider.metadata["authorization_response_iss_parameter_supported"] = promised
    redirect = {"iss": world.provider.url if named == "own" else "https://another.example"} if named else {}
    _, page = world.provider.sign_in_at(world.start().site.url("desk"), world.approver(), **redirect)
    assert page.status_code == status


def test_a_failed_sign_in_at_the_desk_leaves_its_cause_in_the_log(world, caplog):
    desk = world.start().site.url("desk")
    assert world.provider.sign_in_at(desk, world.approver(), error="invalid_scope")[1].status_code == 400
    assert world.provider.sign_in_at(desk, world.approver(client_id="another"))[1].status_code == 401
    assert "invalid_scope" in caplog.text
    assert "not issued to the desk's client" in caplog.text


def test_the_desk_takes_no_token_of_another_client(world):
    url = f"{world.start().site.url('desk')}/api/proposals"
    tokens = world.approver(), world.approver(client_id="host"), world.approver(client_id=None)
    assert [http.get(url, headers=bearer(token)).status_code for token in tokens] == [200, 401, 401]
