// Signing in, routing, and keeping the open view up to date.
import { call, Problem, sleep, stream, token } from "./api.js";
import { card, failure, h, note, show } from "./dom.js";
import { fleet } from "./fleet.js";
import { job } from "./job.js";
import { jobs } from "./jobs.js";
import { queues } from "./queues.js";
import { submit } from "./submit.js";

/** @type {Record<string, import("./api.js").View>} */
const views = { fleet, jobs, queues, submit };
// However many events come, a view is fetched at most this often; and with none, for what has no event.
const SPACING = 400;
const POLL = 5000;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = find("main");
let session = new AbortController();
let visit = new AbortController();
let refresh = () => {};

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
  const update = view?.({ main: content, query: new URLSearchParams(query), id, caller, signal });
  document.title = `${content.querySelector("h1")?.textContent ?? "Not found"} · Muster`;

  let wanted = false;
  let busy = false;
  const run = async () => {
    wanted = true;
    if (busy) return;
    for (busy = true; wanted && !signal.aborted; await sleep(SPACING)) {
      wanted = false;
      await update?.().then(
        () => show(trouble),
        // Being out of reach has the banner.
        (error) => error instanceof Problem && show(trouble, failure(error)),
      );
    }
    busy = false;
  };
  refresh = run;
  run();
}

/** @param {AbortSignal} signal */
async function follow(signal) {
  for (; !signal.aborted; await sleep(1000)) {
    await stream("v1/events", signal, () => {
      find("#offline").hidden = true;
      refresh();
    }).catch(() => {});
    if (!signal.aborted) find("#offline").hidden = false;
  }
}

/** @param {unknown} [error] */
function signOut(error) {
  const field = h("input", { type: "password", id: "token", required: true, size: 48, autocomplete: "off" });
  const enter = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(field.value.trim());
    signIn();
  };
  token.set(null);
  session.abort();
  visit.abort();
  find("nav").hidden = find("#offline").hidden = true;
  show(find("#account"));
  main.replaceChildren(
    h("h1", {}, "Sign in"),
    card(
      "",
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
    find("nav").hidden = false;
    show(find("#account"), `${caller.name} (${caller.role}) `, h("button", { click: () => signOut() }, "Sign out"));
    addEventListener("hashchange", () => navigate(caller), { signal: session.signal });
    navigate(caller);
    follow(session.signal);
  } catch (error) {
    signOut(error instanceof Problem ? error : "The gateway cannot be reached.");
  }
}

addEventListener("refused", (event) => signOut(event instanceof CustomEvent && event.detail));
setInterval(() => document.hidden || refresh(), POLL);
if (token.get()) signIn();
else signOut();
