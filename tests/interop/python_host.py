"""A host made of the Python client, 1.x or 2.x, whichever its environment has. It takes the orders of `host.mjs`."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from importlib.metadata import version
from urllib.parse import parse_qsl, urlsplit

from mcp.client.streamable_http import streamable_http_client


async def hear():
    return json.loads(await asyncio.to_thread(sys.stdin.readline) or "null")


def say(**answer):
    print(json.dumps(answer), flush=True)


@asynccontextmanager
async def older_client(url, client_id, redirect):
    import httpx
    from mcp import ClientSession
    from mcp.client.auth import OAuthClientProvider
    from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata

    about = {"redirect_uris": [redirect], "token_endpoint_auth_method": "none"}

    class Storage:
        tokens = None

        async def get_tokens(self):
            return self.tokens

        async def set_tokens(self, tokens):
            self.tokens = tokens

        async def get_client_info(self):
            return OAuthClientInformationFull(client_id=client_id, **about)

        async def set_client_info(self, client):
            pass

    async def open_browser(address):
        say(sign_in=address)

    async def come_back():
        answer = dict(parse_qsl(urlsplit(await hear()).query))
        return answer["code"], answer["state"]

    storage = Storage()
    auth = OAuthClientProvider(url, OAuthClientMetadata(**about), storage, open_browser, come_back)
    async with (
        httpx.AsyncClient(auth=auth, trust_env=False, timeout=30) as http,
        streamable_http_client(url, http_client=http) as streams,
        ClientSession(*streams[:2]) as session,
    ):
        await session.initialize()
        yield session, storage


@asynccontextmanager
async def newer_client(url, client_id, redirect):
    import httpx2
    from mcp import Client
    from mcp.client import oauth

    async def sign_in(auth, challenge):
        say(sign_in=(await auth.start_authorization(challenge)).url)
        await auth.finish_authorization(await hear())

    metadata = httpx2.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"), trust_env=False).json()
    registered = oauth.RegisteredClient(
        issuer=metadata["authorization_servers"][0], client_id=client_id, token_endpoint_auth_method="none"
    )
    settings = oauth.ServerSettings(client=registered, redirect_uri=redirect, allow_fixed_redirect_uri=True)
    app = oauth.OAuthApp(
        "Host",
        store=oauth.InMemoryOAuthStore(),
        authorization_handler=sign_in,
        server_settings={url: settings},
        http_client_factory=lambda: httpx2.AsyncClient(trust_env=False, timeout=30),
    )
    auth = app.auth(url, user_id="person")
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client, auth


async def main():
    connect = older_client if version("mcp").startswith("1.") else newer_client
    async with connect(**(await hear())["open"]) as (client, storage):
        say(tools=[tool.name for tool in (await client.list_tools()).tools])
        while order := await hear():
            results = await asyncio.gather(*(client.call_tool(**call) for call in order["calls"]))
            tokens = await storage.get_tokens()
            say(
                results=[result.model_dump(mode="json", by_alias=True) for result in results],
                tokens={"access_token": tokens.access_token, "refresh_token": tokens.refresh_token},
            )


asyncio.run(main())
