// One job: where it stands, what can be done to it, its pods, its timeline and its logs.
import { call, Problem, sleep, stream } from "./api.js";
import { badge, card, failure, h, note, show, table, verdicts } from "./dom.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {{time: string, state: string, reason: string, message: string}} JobEvent
 * @typedef {{metadata: {name: string, labels: Record<string, string>}, spec: {nodeName?: string}, status: {phase: string}}} Pod
 */

const TAIL_LINES = 1000;
const MOST_LOG_TEXT = 500000;
// Each pod shown is one request to its cluster at each update.
const MOST_PODS = 200;

/** @param {Job} job @param {(verb: string, body?: object) => void} act */
function controls(job, act) {
  const role = h(
    "select",
    { "aria-label": "Role" },
    job.roles.map((each) => h("option", { selected: each.name === "worker" }, each.name)),
  );
  const size = () => job.roles[role.selectedIndex].replicas;
  const replicas = h("input", { type: "number", min: 0, required: true, "aria-label": "Replicas", value: size() });
  const scale = (/** @type {Event} */ event) => {
    event.preventDefault();
    act("scale", { role: role.value, replicas: replicas.valueAsNumber });
  };
  role.addEventListener("change", () => {
    replicas.valueAsNumber = size();
  });
  const resumes = job.state === "Suspended";
  return h(
    "form",
    { class: "row", submit: scale },
    role,
    replicas,
    h("button", {}, "Scale"),
    h("button", { type: "button", click: () => act(resumes ? "resume" : "suspend") }, resumes ? "Resume" : "Suspend"),
    h(
      "button",
      { type: "button", class: "bad", click: () => confirm(`Cancel ${job.name} for good?`) && act("cancel") },
      "Cancel job",
    ),
  );
}

/** @param {Job} job */
function standing(job) {
  const facts = `${job.kind} in ${job.namespace} · queue ${job.queue} · priority ${job.priority} · ${job.gpus} GPUs · attempt ${job.attempt} · ${job.restarts} restarts`;
  return [
    h("p", {}, badge(job.state), job.cluster && ` on ${job.cluster}`, ` · ${job.message}`),
    job.line && h("p", {}, `Number ${job.line.position} of ${job.line.waiting} waiting in its queue.`),
    note(facts),
    ...job.warnings.map((warning) => h("p", { class: "warn" }, `${warning.field}: ${warning.message}`)),
  ];
}

/** @param {Job} job */
async function pods(job) {
  if (!job.cluster) return note("It has no pod.");
  if (job.roles.reduce((sum, role) => sum + role.replicas, 0) > MOST_PODS) {
    return table(
      ["Role", "Active", "Replicas"],
      job.roles.map((role) => [role.name, role.active, role.replicas]),
      "",
    );
  }
  /** @type {{items: Pod[]}} */
  const { items } = await call(
    `api/v1/namespaces/${job.namespace}/pods?labelSelector=muster.dev/job-name%3D${job.name}`,
  );
  const rows = items.map(({ metadata, spec, status }) => {
    const query = new URLSearchParams({
      role: metadata.labels["muster.dev/role"],
      index: metadata.labels["muster.dev/index"],
    });
    return [metadata.name, badge(status.phase), spec.nodeName, h("a", { href: `#/jobs/${job.id}?${query}` }, "Log")];
  });
  return table(["Pod", "Phase", "Node", "Output"], rows, "No pod of it can be seen.");
}

/**
 * Opens the log again whenever it ends, since a restart brings a new pod.
 * @param {string} path @param {HTMLElement} log @param {AbortSignal} signal @param {() => boolean} isOver
 */
async function followLog(path, log, signal, isOver) {
  for (let last = false; !last && !signal.aborted; await sleep(1500)) {
    let text = "";
    last = isOver();
    await stream(path, signal, (more) => {
      const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
      text = (text + more).slice(-MOST_LOG_TEXT);
      log.textContent = text || "It has written nothing yet.";
      if (atEnd) log.scrollTop = log.scrollHeight;
    }).catch((error) => {
      if (error instanceof Problem) log.textContent = error.message;
    });
  }
}

/** @type {import("./api.js").View} */
export function job({ main, id, query, caller, signal }) {
  const path = `v1/jobs/${encodeURIComponent(id)}`;
  const [title, summary, actions, outcome] = [h("h1", {}, "Job"), card("", note("Loading…")), h("div"), h("div")];
  const [why, podList, timeline] = [h("div"), h("div"), h("div")];
  const [role, index] = [query.get("role") ?? "", query.get("index") ?? "0"];
  const log = h("pre", { tabindex: 0, role: "log", "aria-label": "Log" });
  const details = h(
    "div",
    { hidden: true },
    h("div", { class: "cards" }, card("Placement", why), card("Pods", podList)),
    card(role ? `Log of ${role} ${index}` : "Log", log),
    card("Timeline", timeline),
  );
  let over = false;
  main.append(title, summary, actions, outcome, details);

  /** @param {string} verb @param {object} [body] */
  const act = (verb, body) =>
    call(`${path}/${verb}`, { method: "POST", body: JSON.stringify(body) }).then(
      () => show(outcome),
      (error) => show(outcome, failure(error)),
    );
  followLog(
    `${path}/logs?${new URLSearchParams({ follow: "true", tail: String(TAIL_LINES), role, index })}`,
    log,
    signal,
    () => over,
  );

  return async () => {
    /** @type {[Job, {items: JobEvent[]}]} */
    const [now, events] = await Promise.all([call(`${path}/why`), call(`${path}/events`)]).catch((error) => {
      if (error instanceof Problem && error.status === 404)
        main.replaceChildren(title, h("a", { href: "#/jobs" }, "All jobs"));
      throw error;
    });
    over = now.finishedAt !== null;
    details.hidden = false;
    show(title, now.name);
    show(summary, standing(now));
    show(actions, !over && caller.role !== "viewer" && controls(now, act));
    show(why, verdicts(now.clusters));
    const rows = events.items
      .reverse()
      .map((event) => [new Date(event.time).toLocaleString(), badge(event.state), event.reason, event.message]);
    show(timeline, table(["Time", "State", "Reason", "Message"], rows, "Nothing has happened."));
    show(podList, await pods(now));
  };
}
