// Signing in through the gateway's issuer, by the code flow with PKCE. The gateway relays all but the redirect.
import { call, Problem, token } from "./api.js";

/** @typedef {{authorizationEndpoint: string, clientId: string, scope: string}} Issuer */

const redirectUri = location.origin + location.pathname;
const MARGIN = 60_000;
const RETRY = 2000;
let timer = 0;

/** @param {Uint8Array} bytes */
const encode = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const random = () => encode(crypto.getRandomValues(new Uint8Array(32)));

/** @returns {Promise<Issuer | null>} */
export const findIssuer = () => call("login").catch(() => null);

/** @param {Issuer} issuer */
export async function leaveForIssuer(issuer) {
  const attempt = { state: random(), verifier: random(), view: location.hash };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
  const url = new URL(issuer.authorizationEndpoint);
  const query = {
    response_type: "code",
    client_id: issuer.clientId,
    scope: issuer.scope,
    redirect_uri: redirectUri,
    state: attempt.state,
    nonce: random(),
    code_challenge: encode(new Uint8Array(digest)),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  sessionStorage.setItem("attempt", JSON.stringify(attempt));
  location.assign(url);
}

/** @param {Record<string, string | null>} grant */
async function redeem(grant) {
  /** @type {{token: string, refreshToken?: string, expiresIn: number}} */
  const answer = await call("login/token", { method: "POST", body: JSON.stringify(grant) });
  const life = answer.expiresIn * 1000;
  token.set(answer.token);
  sessionStorage.setItem("refreshToken", answer.refreshToken ?? grant.refreshToken ?? "");
  sessionStorage.setItem("refreshAt", String(Date.now() + life - Math.min(life / 2, MARGIN)));
}

async function keepFresh() {
  const refreshToken = sessionStorage.getItem("refreshToken");
  const wait = () => Number(sessionStorage.getItem("refreshAt")) - Date.now();
  if (!refreshToken) return;
  if (wait() <= 0) await redeem({ refreshToken }).catch(() => {});
  timer = window.setTimeout(keepFresh, Math.min(wait() > 0 ? wait() : RETRY, MARGIN));
}

export function forgetSignIn() {
  clearTimeout(timer);
  sessionStorage.removeItem("refreshToken");
}

/** Takes the code that the issuer has sent the browser back with, if any, and keeps the token fresh. */
export async function resumeSignIn() {
  const query = new URLSearchParams(location.search);
  if (query.has("state")) {
    const attempt = JSON.parse(sessionStorage.getItem("attempt") ?? "{}");
    sessionStorage.removeItem("attempt");
    history.replaceState(null, "", redirectUri + (attempt.view ?? ""));
    if (query.get("state") !== attempt.state)
      throw new Problem(401, { detail: "That sign-in was not begun in this tab. Try again." });
    if (!query.has("code")) throw new Problem(401, { detail: `The issuer refused: ${query.get("error")}` });
    await redeem({ code: query.get("code"), codeVerifier: attempt.verifier, redirectUri });
  }
  await keepFresh();
}
