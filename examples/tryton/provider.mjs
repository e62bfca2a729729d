// oidc-provider, set up as a company's identity provider would be. It does all of OAuth; this file adds a login form.
// Usage: node provider.mjs SETTINGS.json
import { generateKeyPairSync, randomBytes, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const { installed, issuer, clients, resources, passwords } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { Provider, errors } = createRequire(`${installed}/`)("oidc-provider");
const HOUR = 3600;

const provider = new Provider(issuer, {
  clients,
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomBytes(32).toString("hex")] },
  ttl: { AccessToken: 600, Interaction: 600, IdToken: HOUR, Grant: 8 * HOUR, RefreshToken: 8 * HOUR, Session: 8 * HOUR },
  findAccount: (_, email) => (Object.hasOwn(passwords, email) ? { accountId: email, claims: () => ({ sub: email }) } : undefined),
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  clientBasedCORS: () => false,
  renderError: (context, { error, error_description }) => {
    context.type = "text";
    context.body = `${error}: ${error_description}`;
  },
  features: {
    devInteractions: { enabled: false }, // those pages accept any password
    rpInitiatedLogout: { enabled: false },
    resourceIndicators: { useGrantedResource: () => true, getResourceServerInfo },
  },
});

// Each token is a JWT for one of crmguard's three services. No agent's client gets one for the desk.
function getResourceServerInfo(_, url, client) {
  if (!Object.hasOwn(resources, url) || !resources[url].clients.includes(client.clientId)) {
    throw new errors.InvalidTarget();
  }
  return { audience: url, scope: resources[url].scope, accessTokenFormat: "jwt" };
}

function loginPage(problem) {
  return `<!doctype html><html lang="en"><meta charset="utf-8"><title>Sign in</title>
    <body style="font: 18px system-ui; max-width: 20em; margin: 4em auto">
    <h1>Example Cooling</h1><p role="alert">${problem}</p>
    <form method="post" style="display: grid; gap: 1em">
      <label>Email <input name="email" type="email" required autofocus></label>
      <label>Password <input name="password" type="password" required></label>
      <button>Sign in</button>
    </form>`;
}

function isPasswordOf(email, password) {
  if (!Object.hasOwn(passwords, email)) return false;
  const [given, right] = [Buffer.from(password), Buffer.from(passwords[email])];
  return given.length === right.length && timingSafeEqual(given, right);
}

async function signIn(context) {
  const form = new URLSearchParams(context.method === "POST" ? await text(context.req) : "");
  if (isPasswordOf(form.get("email"), form.get("password") ?? "")) {
    return { login: { accountId: form.get("email") } };
  }
  context.body = loginPage(form.size ? "The email or the password is wrong." : "");
}

// The clients are the company's own, so nobody is asked to consent.
async function consent({ grantId, session, params, prompt: { details } }) {
  const grant = grantId
    ? await provider.Grant.find(grantId)
    : new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  if (details.missingOIDCScope) grant.addOIDCScope(details.missingOIDCScope.join(" "));
  for (const [url, scopes] of Object.entries(details.missingResourceScopes ?? {})) {
    grant.addResourceScope(url, scopes.join(" "));
  }
  return { consent: { grantId: await grant.save() } };
}

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  const interaction = await provider.interactionDetails(context.req, context.res);
  const result = interaction.prompt.name === "login" ? await signIn(context) : await consent(interaction);
  if (result) {
    context.status = 303;
    context.redirect(await provider.interactionResult(context.req, context.res, result));
  }
});

provider.listen(Number(new URL(issuer).port), "127.0.0.1");
