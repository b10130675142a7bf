// A job's log: the choice of pod, container and run, and the lines as they come.
import { Problem, poll, send } from "./api.js";
import { h, note, show } from "./dom.js";

/** @typedef {import("./api.js").Job} Job @typedef {import("./api.js").Parts} Parts */

const CHOICES = ["role", "index", "container", "all", "attempt", "previous"];
const TAIL_LINES = 1000;
const MOST_TEXT = 500000;
const MOST_ATTEMPTS = 20;
// Pods' lines reach the gateway out of order, so each poll asks for this much again.
const OVERLAP = 3000;
const ESCAPE = String.fromCharCode(27);
const CONTROL_SEQUENCES = new RegExp(`${ESCAPE}(\\[[0-?]*[ -/]*[@-~]|\\][^\\x07${ESCAPE}]*\\x07?|[ -/]*[0-~])`, "g");

/**
 * What a terminal would be left showing of a line, without its colours.
 * @param {string} line
 */
export const plain = (line) =>
  (line.replace(CONTROL_SEQUENCES, "").split("\r").filter(Boolean).at(-1) ?? "").replace(/[^\P{Cc}\t]/gu, "");

/**
 * What the address asks for; or else the container that failed first; or else the one that speaks for the job.
 * @param {Job} job @param {Parts} parts @param {URLSearchParams} query
 */
function choose(job, parts, query) {
  const choice = new URLSearchParams([...query].filter(([key]) => CHOICES.includes(key)));
  if (choice.size || !job.failure) return choice;
  const [, role, index] = /^-(.*)-(\d+)$/.exec(job.failure.pod.slice(job.name.length)) ?? ["", parts.leadRole, "0"];
  return new URLSearchParams({ role, index, container: job.failure.container });
}

/** @param {Job} job @param {Parts} parts @param {URLSearchParams} choice */
function chooser(job, parts, choice) {
  /** @param {string} label @param {string[][]} options Values and their words. @param {string} chosen */
  const select = (label, options, chosen) =>
    h(
      "select",
      { "aria-label": label },
      options.map(([value, words]) => h("option", { value, selected: value === chosen }, words ?? value)),
    );
  const chosen = parts.roles.find(({ name }) => name === (choice.get("role") ?? parts.leadRole)) ?? parts.roles[0];
  /** @param {import("./api.js").RolePart} part */
  const containersOf = (part) => [
    ...part.initContainers.map((name) => [name, `${name} (init)`]),
    ...part.containers.map((name) => [name]),
  ];
  const attempts = Array.from({ length: Math.min(job.attempt, MOST_ATTEMPTS) }, (_, back) => job.attempt - back);
  const role = select(
    "Role of the pod",
    parts.roles.map(({ name }) => [name]),
    chosen.name,
  );
  const index = h("input", {
    type: "number",
    min: 0,
    required: true,
    "aria-label": "Index of the pod",
    value: choice.get("index") ?? 0,
  });
  const container = select("Container", containersOf(chosen), choice.get("container") ?? chosen.container ?? "");
  const run = select(
    "Run",
    [
      ["", "Latest run"],
      ["previous=true", "Previous run"],
      ...attempts.map((number) => [`attempt=${number}`, `Attempt ${number}`]),
    ],
    choice.has("previous") ? "previous=true" : choice.has("attempt") ? `attempt=${choice.get("attempt")}` : "",
  );
  role.addEventListener("change", () => {
    const part = parts.roles[role.selectedIndex];
    container.replaceChildren(...select("", containersOf(part), part.container ?? "").children);
  });
  /** @param {Record<string, string>} fields */
  const open = (fields) => {
    const runs = fields.all && run.value === "previous=true" ? "" : run.value;
    location.hash = `#/jobs/${job.id}?${new URLSearchParams([...Object.entries(fields), ...new URLSearchParams(runs)])}`;
  };
  const openOne = (/** @type {Event} */ event) => {
    event.preventDefault();
    open({ role: role.value, index: index.value, container: container.value });
  };
  return h(
    "form",
    { class: "row", submit: openOne },
    role,
    index,
    container,
    run,
    h("button", {}, "Show"),
    h("button", { type: "button", click: () => open({ all: "true" }) }, "All pods"),
  );
}

/**
 * Returns what takes a reply's lines, each with its time, and gives those that it has not been given before.
 * @param {boolean} merged Each line then names its pod.
 */
function newLines(merged) {
  /** @type {Map<string, {time: string, ties: number}>} */
  const seen = new Map();
  return (/** @type {string[]} */ lines) => {
    const before = new Map([...seen].map(([source, last]) => [source, { ...last }]));
    return lines.flatMap((line) => {
      const [time, text] = [line.slice(0, line.indexOf(" ")), line.slice(line.indexOf(" ") + 1)];
      const source = merged ? text.slice(0, text.indexOf(" ") + 1) : "";
      const [old, last] = [before.get(source), seen.get(source)];
      if (old && (time < old.time || (time === old.time && old.ties-- > 0))) return [];
      seen.set(source, { time, ties: last?.time === time ? last.ties + 1 : 1 });
      return [source + plain(text.slice(source.length))];
    });
  };
}

/**
 * Lines are only ever added below and dropped above, which leaves a selection as it is and costs little.
 * @param {HTMLElement} log @param {string[]} lines
 */
function append(log, lines) {
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
  let size = 0;
  log.append(h("div", {}, `${lines.join("\n").slice(-MOST_TEXT)}\n`));
  for (const block of [...log.children].reverse()) {
    if (size > MOST_TEXT) block.remove();
    size += block.firstChild?.nodeValue?.length ?? 0;
  }
  if (atEnd) log.scrollTop = log.scrollHeight;
}

/**
 * @param {string} path @param {URLSearchParams} choice @param {() => boolean} isOver @param {AbortSignal} signal
 */
function follow(path, choice, isOver, signal) {
  const [log, status] = [h("pre", { tabindex: 0, role: "log", "aria-label": "Log" }), h("div", {}, note("Loading…"))];
  const query = new URLSearchParams([...choice, ["timestamps", "true"], ["tail", String(TAIL_LINES)]]);
  const take = newLines(choice.has("all"));
  let done = false;
  poll(signal, async () => {
    if (done) return;
    const isLast = isOver();
    try {
      const lines = (await (await send(`${path}/logs?${query}`)).text()).split("\n").filter(Boolean);
      const fresh = take(lines);
      if (query.has("since") && fresh.length === lines.length && lines.length >= TAIL_LINES)
        fresh.unshift("… lines came too fast to show; “muster logs” has them all …");
      if (fresh.length) append(log, fresh);
      const newest = Date.parse(lines.at(-1)?.split(" ", 1)[0] ?? "");
      if (newest) query.set("since", new Date(newest - OVERLAP).toISOString());
      show(status, !log.firstChild && note("It has written nothing yet."));
      done = isLast;
    } catch (error) {
      if (error instanceof Problem) show(status, note(error.message));
      done = isLast && error instanceof Problem && error.status < 429;
    }
  });
  return [status, log];
}

/**
 * Returns the box, and what brings it up to date.
 * @param {string} path @param {URLSearchParams} query @param {AbortSignal} signal
 */
export function logView(path, query, signal) {
  const [title, choices, lines] = [h("h2"), h("div"), h("div")];
  let [shown, reading, over] = [/** @type {string | null} */ (null), new AbortController(), false];
  signal.addEventListener("abort", () => reading.abort());
  /** @param {Job} job @param {Parts} parts */
  const update = (job, parts) => {
    const choice = choose(job, parts, query);
    over = job.finishedAt !== null && job.roles.every((role) => !role.active);
    show(
      title,
      choice.has("all")
        ? "Logs of all pods"
        : `Log of ${choice.get("role") ?? parts.leadRole} ${choice.get("index") ?? 0}`,
    );
    show(choices, chooser(job, parts, choice));
    if (shown === String(choice) || signal.aborted) return;
    shown = String(choice);
    reading.abort();
    reading = new AbortController();
    lines.replaceChildren(...follow(path, choice, () => over, reading.signal));
  };
  return { box: h("section", { class: "card" }, title, choices, lines), update };
}
