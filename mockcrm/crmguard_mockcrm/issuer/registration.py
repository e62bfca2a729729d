"""Dynamic registration (RFC 7591). Anybody may register, so such a client gets the least: the `summary` flow."""

from typing import Any

from authlib.oauth2.rfc6749 import JsonPayload, JsonRequest
from authlib.oauth2.rfc7591 import ClientRegistrationEndpoint, InvalidClientMetadataError, InvalidRedirectURIError

from crmguard_mockcrm.issuer.authority import Authority
from crmguard_mockcrm.issuer.clients import SIGN_IN, Client, self_registered
from crmguard_mockcrm.issuer.redirects import stays_on_this_computer

MAX_REDIRECTS, MAX_TEXT = 10, 200
KEPT = ("client_name", "redirect_uris", "token_endpoint_auth_method")


class RegistrationRequest(JsonRequest, JsonPayload):
    def __init__(self, url: str, body: object) -> None:
        super().__init__("POST", url)
        self.payload, self._body = self, body

    @property
    def data(self) -> Any:
        return self._body


class Registration(ClientRegistrationEndpoint[Client]):
    server: Authority

    def authenticate_token(self, request: JsonRequest) -> bool:
        return True

    def get_server_metadata(self) -> None:
        return None

    def extract_client_metadata(self, request: JsonRequest) -> dict[str, Any]:
        """Hosts ask for more than they need. The answer says what they got, as the RFC allows."""
        asked = request.payload.data
        uris = asked.get("redirect_uris") if isinstance(asked, dict) else None
        usable = (
            [uri for uri in uris if _is_short(uri) and stays_on_this_computer(uri)] if isinstance(uris, list) else []
        )
        if not 0 < len(usable) <= MAX_REDIRECTS:
            raise InvalidRedirectURIError(
                f"Register 1 to {MAX_REDIRECTS} redirect URIs, as http on loopback or in an application's own scheme."
            )
        if not _is_short(asked.setdefault("client_name", "An unnamed program")):
            raise InvalidClientMetadataError(f"client_name must be plain text of at most {MAX_TEXT} characters.")
        narrowed = {name: asked[name] for name in KEPT if name in asked} | {"redirect_uris": usable}
        granted = super().extract_client_metadata(RegistrationRequest(request.uri, narrowed))
        if granted.get("token_endpoint_auth_method") not in ("none", "client_secret_basic", "client_secret_post"):
            raise InvalidClientMetadataError("The authentication method must be none or a client secret.")
        return granted | {"grant_types": list(SIGN_IN), "response_types": ["code"]}

    def save_client(self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest) -> Client:
        client = self_registered(
            client_info["client_id"], client_metadata["client_name"], client_metadata["redirect_uris"]
        )
        if not self.server.store.register(client, client_info.get("client_secret")):
            raise InvalidClientMetadataError("Too many clients are registered and in use. Use a pre-registered one.")
        return client


def _is_short(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text) <= MAX_TEXT and text.isprintable()
