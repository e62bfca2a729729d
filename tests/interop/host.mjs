// A host made of a TypeScript client. It takes one JSON order on each line, and answers with one. See `hosts.py`.
import { createInterface } from "node:readline";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const hear = async () => JSON.parse((await lines.next()).value ?? "null");
const say = (answer) => console.log(JSON.stringify(answer));
const from = async (...paths) => Object.assign({}, ...(await Promise.all(paths.map((path) => import(path)))));
const older = process.argv[2] === "1";
const sdk = older
  ? await from(...["index", "auth", "stdio", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`))
  : await from("@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio");
const newClient = () => new sdk.Client({ name: "host", version: "1" }, older ? {} : { versionNegotiation: { mode: "auto" } });

let client, kept, unanswered = 0, held = [];

// A 401 is held until the other calls of its round are answered too, so that all of them refresh with one token.
async function inStep(url, options) {
  const response = await fetch(url, options);
  if (unanswered > 0 && String(options?.body).includes('"tools/call"')) {
    if (--unanswered === 0) held.splice(0).forEach((release) => release());
    else if (response.status === 401) await new Promise((release) => held.push(release));
  }
  return response;
}

async function overHttp({ url, client_id, redirect }) {
  kept = { client: client_id ? { client_id } : undefined };
  const authProvider = {
    redirectUrl: redirect,
    clientMetadata: { client_name: "Host", redirect_uris: [redirect], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => { kept.client = client; },
    tokens: () => kept.tokens,
    saveTokens: (tokens) => { kept.tokens = tokens; },
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => { kept.verifier = verifier; },
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => { kept.discovery = discovery; },
    redirectToAuthorization: (address) => say({ sign_in: address.href }),
  };
  const transport = () => new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider, fetch: inStep });
  const first = transport();
  try {
    await newClient().connect(first);
  } catch (error) {
    if (!(error instanceof sdk.UnauthorizedError)) throw error;
    const answer = new URL(await hear()).searchParams;
    await first.finishAuth(older ? answer.get("code") : answer);
  }
  return transport();
}

for (let order; (order = await hear()); ) {
  if (order.open) {
    await client?.close();
    client = newClient();
    await client.connect(order.open.url ? await overHttp(order.open) : new sdk.StdioClientTransport(order.open));
    say({ tools: (await client.listTools()).tools.map((tool) => tool.name) });
  } else {
    unanswered = order.calls.length;
    say({ results: await Promise.all(order.calls.map((call) => client.callTool(call))), tokens: kept?.tokens });
  }
}
await client?.close();
process.exit(0);
