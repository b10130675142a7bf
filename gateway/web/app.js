// Signing in, routing, and keeping the open view up to date.
import { call, Problem, poll, token } from "./api.js";
import { card, failure, h, note, show } from "./dom.js";
import { fleet } from "./fleet.js";
import { job } from "./job.js";
import { jobs } from "./jobs.js";
import { findIssuer, forgetSignIn, leaveForIssuer, resumeSignIn } from "./login.js";
import { queues } from "./queues.js";
import { keepDraftFor, submit } from "./submit.js";
import { teams } from "./teams.js";

/** @type {Record<string, import("./api.js").View>} */
const views = { fleet, jobs, queues, teams, submit };
// A gateway that takes longer to say that it is up hangs.
const HEALTH_PATIENCE = 3000;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = find("main");
let session = new AbortController();
let visit = new AbortController();

/** @param {import("./api.js").Caller} caller */
function navigate(caller) {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, id = ""] = (path || "fleet").split("/");
  const view = name === "jobs" && id ? job : Object.hasOwn(views, name) ? views[name] : null;
  const trouble = h("div");
  const content = h("div");
  visit.abort();
  visit = new AbortController();
  const signal = visit.signal;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  main.replaceChildren(trouble, view ? content : note("There is no such page."));
  main.focus();
  const update = view?.({
    main: content,
    query: new URLSearchParams(query),
    id,
    caller,
    signal,
    refresh: () => refresh(),
  });
  const entitle = () => {
    const title = content.dataset.title ?? content.querySelector("h1")?.textContent ?? "Not found";
    if (!signal.aborted) document.title = `${title} · Muster`;
  };
  entitle();
  const refresh = poll(signal, async () => {
    // Being out of reach has the banner.
    await update?.().then(
      () => show(trouble),
      (error) => show(trouble, error instanceof Problem && failure(error)),
    );
    entitle();
  });
  addEventListener("reachable", refresh, { signal });
}

/** @param {AbortSignal} signal */
function watchHealth(signal) {
  const banner = find("#offline");
  poll(signal, async () => {
    const reply = await fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(HEALTH_PATIENCE) }).catch(
      () => null,
    );
    if (reply?.ok && !banner.hidden) dispatchEvent(new Event("reachable"));
    banner.hidden = signal.aborted || reply?.ok === true;
  });
}

/** @param {unknown} [error] */
function signOut(error) {
  const field = h("input", { type: "password", id: "token", required: true, size: 48, autocomplete: "off" });
  const enter = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(field.value.trim());
    signIn();
  };
  const other = h("p");
  findIssuer().then(
    (issuer) =>
      issuer && show(other, h("button", { click: () => leaveForIssuer(issuer) }, "Sign in with your account")),
  );
  token.set(null);
  forgetSignIn();
  if (!error) keepDraftFor("");
  document.title = "Sign in · Muster";
  session.abort();
  visit.abort();
  find("nav").hidden = find("#offline").hidden = true;
  show(find("#account"));
  main.replaceChildren(
    h("h1", {}, "Sign in"),
    card(
      "",
      other,
      h(
        "form",
        { class: "row", submit: enter },
        h("label", { for: "token" }, "Token"),
        field,
        h("button", {}, "Sign in"),
      ),
      error
        ? failure(error)
        : note("An admin makes one with “muster token create”. It is kept until this tab is closed."),
    ),
  );
  field.focus();
}

async function signIn() {
  try {
    /** @type {import("./api.js").Caller} */
    const caller = await call("v1/whoami");
    session.abort();
    session = new AbortController();
    keepDraftFor(caller.name);
    find("nav").hidden = false;
    show(find("#account"), `${caller.name} (${caller.role}) `, h("button", { click: () => signOut() }, "Sign out"));
    addEventListener("hashchange", () => navigate(caller), { signal: session.signal });
    navigate(caller);
    watchHealth(session.signal);
  } catch (error) {
    signOut(error instanceof Problem ? error : "The gateway cannot be reached.");
  }
}

addEventListener("refused", (event) => signOut(event instanceof CustomEvent && event.detail));
resumeSignIn().then(() => (token.get() ? signIn() : signOut()), signOut);
