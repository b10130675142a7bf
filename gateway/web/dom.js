// Building the page. Text only ever goes in as text nodes and attribute values.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | ((event: Event) => void)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * A function among the attributes listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {...(Child | Child[])} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {...(Child | Child[])} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces what a box shows if that has changed, and keeps the focus on the link or button that had it.
 * @param {HTMLElement} box @param {...(Child | Child[])} children
 */
export function show(box, ...children) {
  const next = h("div", {}, ...children);
  if (next.innerHTML === box.innerHTML) return;
  const focused = box.contains(document.activeElement) ? document.activeElement?.outerHTML : "";
  box.replaceChildren(...next.childNodes);
  for (const control of box.querySelectorAll("a, button")) {
    if (control instanceof HTMLElement && control.outerHTML === focused) control.focus();
  }
}

/** @param {string} title @param {...(Child | Child[])} children */
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), ...children);

/** @param {string} text */
export const note = (text) => h("p", { class: "muted" }, text);

/** @param {unknown} error */
export const failure = (error) =>
  h("p", { class: "bad", role: "alert" }, error instanceof Error ? error.message : String(error));

/** @param {string[]} headings @param {(Child | Child[])[][]} rows @param {string} empty */
export function table(headings, rows, empty) {
  if (!rows.length) return note(empty);
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, body));
}

/** @param {string} state */
export function badge(state) {
  const tones = {
    good: /^(Running|Succeeded|Ready|Open|chosen|fits)$/,
    bad: /^(Failed|Not ready|Lost|Left out)$/,
    muted: /^(Cancelled|Suspended|no)$/,
  };
  const tone = Object.entries(tones).find(([, states]) => states.test(state))?.[0] ?? "warn";
  return h("span", { class: `badge ${tone}` }, state);
}

/** @param {string} time */
export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60000);
  const text =
    minutes < 1
      ? "just now"
      : minutes < 120
        ? `${minutes} min`
        : minutes < 2880
          ? `${Math.floor(minutes / 60)} h`
          : `${Math.floor(minutes / 1440)} d`;
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}

/** @param {import("./api.js").Verdict[]} clusters */
export function verdicts(clusters) {
  /** @param {string} cluster @param {string} pool @param {import("./api.js").Verdict} verdict */
  const row = (cluster, pool, verdict) => [
    cluster,
    pool,
    badge(verdict.chosen ? "chosen" : verdict.fits ? "fits" : verdict.reason === "Unproven" ? "unproven" : "no"),
    verdict.message,
  ];
  const rows = clusters.flatMap((cluster) => [
    row(cluster.name, "all", cluster),
    ...(cluster.pools.length > 1 ? cluster.pools : []).map((pool) => row("", pool.name, pool)),
  ]);
  return table(["Cluster", "Pool", "Verdict", "Why"], rows, "No cluster has been weighed for it.");
}
