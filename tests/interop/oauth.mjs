// The TypeScript client, given only a URL. It prints each address that a browser should open, and reads where that ended.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const kept = { tokensSaved: 0 };
const redirectUrl = "http://localhost:4567/back";
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "Interop", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => { kept.client = client; },
  tokens: () => kept.tokens,
  saveTokens: (tokens) => { kept.tokens = tokens; kept.tokensSaved++; },
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => { kept.verifier = verifier; },
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => { kept.discovery = discovery; },
  redirectToAuthorization: (url) => console.log(url.href),
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const newClient = () => new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: "auto" } });

const first = transport();
try {
  await newClient().connect(first);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
  await first.finishAuth(new URL((await answers.next()).value).searchParams);
}
const client = newClient();
await client.connect(transport());
const read = async () => (await client.callTool({ name: "deal_get", arguments: { deal_id: 4821 } })).structuredContent;
const before = await read();
const { exp } = JSON.parse(Buffer.from(kept.tokens.access_token.split(".")[1], "base64url")); // later than `expires_in` says
await new Promise((resolve) => setTimeout(resolve, exp * 1000 - Date.now() + 50));
console.log(JSON.stringify({ before, after: await read(), tokensSaved: kept.tokensSaved }));
process.exit(0);
