// One job: where it stands, what can be done to it, its pods, its timeline and its logs.
import { call, Problem } from "./api.js";
import { controls } from "./controls.js";
import { badge, card, h, note, show, table, verdicts } from "./dom.js";
import { logView, plain } from "./log.js";

/**
 * @typedef {import("./api.js").Job} Job @typedef {import("./api.js").Parts} Parts
 * @typedef {{time: string, state: string, reason: string, message: string}} JobEvent
 * @typedef {{time: string, reason: string, message: string, culprit: string, node?: string, action: string,
 *   spent: string, advice?: string, downSeconds: number | null}} Incident
 * @typedef {{name: string, role: string, index: number, phase: string, node: string | null}} Pod
 */

// The pods shown are read from their cluster at each update.
const MOST_PODS = 200;
// A job's parts change only if it is edited while it waits.
const PARTS_LAST = 10000;

/** @param {import("./api.js").LastWords} words @param {number} place */
function lastWords({ pod, node, container, exitCode, lines, message, diagnosis }, place) {
  const said = place
    ? `The last lines of pod ${pod}, on node ${node}:`
    : `Pod ${pod} failed first, on node ${node}: container ${container} exited with code ${exitCode}.`;
  const words = [...lines, ...(message ? `The kubelet says: ${message}`.split("\n") : [])];
  return [
    h("p", {}, said),
    h("pre", { tabindex: 0 }, words.map(plain).join("\n") || "It wrote nothing."),
    diagnosis && h("p", { class: "warn" }, `The likely cause (${diagnosis.name}): ${diagnosis.meaning}`),
  ];
}

/** @param {Incident[]} items */
function incidents(items) {
  const rows = items
    .reverse()
    .map(({ time, reason, culprit, node, action, spent, downSeconds, message, advice }) => [
      new Date(time).toLocaleString(),
      reason,
      node ? `${culprit} (on ${node})` : culprit,
      action,
      spent,
      downSeconds === null ? "" : `${downSeconds} s`,
      advice ? `${message}; ${advice}` : message,
    ]);
  const header = ["Time", "Reason", "Culprit", "Action", "Spent", "Down", "Message"];
  return rows.length > 0 && card("Incidents", table(header, rows, ""));
}

/** @param {Job} job */
function standing(job) {
  const facts = `${job.kind} in ${job.namespace} · queue ${job.queue} · priority ${job.priority} · ${job.gpus} GPUs · attempt ${job.attempt} · ${job.restarts} restarts`;
  return [
    h("p", {}, badge(job.state), job.cluster && ` on ${job.cluster}`, ` · ${job.message}`),
    job.line && h("p", {}, `Number ${job.line.position} of ${job.line.waiting} waiting in its queue.`),
    job.profile && h("p", {}, `Its pods get profile ${job.profile}.`),
    job.growth && h("p", { class: "warn" }, `It cannot grow now: ${job.growth.message}.`),
    job.submitter &&
      h(
        "p",
        { class: "muted" },
        "Sent by ",
        h("a", { href: `#/jobs?submitter=${encodeURIComponent(job.submitter)}` }, job.submitter),
        ".",
      ),
    job.estimatedStart && h("p", {}, `It starts at about ${new Date(job.estimatedStart).toLocaleString()}.`),
    ...job.roles
      .filter((role) => role.replicas > 1 && role.succeeded + role.failed > 0)
      .map((role) =>
        h(
          "p",
          {},
          `${role.name}: ${role.succeeded} of ${role.replicas} succeeded, ${role.failed} failed`,
          role.failedIndexes && ` (indexes ${role.failedIndexes})`,
        ),
      ),
    note(facts),
    ...job.warnings.map((warning) => h("p", { class: "warn" }, `${warning.field}: ${warning.message}`)),
    ...(job.failure ? [job.failure, ...(job.failure.others ?? [])].flatMap(lastWords) : []),
  ];
}

/** @param {Job} job @param {string} role @param {number} index @param {string} words */
const logLink = (job, role, index, words) =>
  h("a", { href: `#/jobs/${job.id}?${new URLSearchParams({ role, index: String(index) })}` }, words);

/** @param {Job} job @param {Parts} parts */
function roles(job, parts) {
  const groups = new Map(parts.roles.map((role) => [role.name, role.groupOf]));
  const rows = job.roles.map(({ name, active, replicas, succeeded, failed, stopped }) => [
    [name, groups.get(name) && h("span", { class: "muted" }, ` · a group of ${groups.get(name)}`)],
    `${active} of ${replicas}`,
    succeeded,
    failed,
    stopped,
    logLink(job, name, 0, "Logs"),
  ]);
  return table(["Role", "Active", "Succeeded", "Failed", "Stopped", "Output"], rows, "");
}

/** @param {Job} job @param {string} path */
async function pods(job, path) {
  if (!job.cluster) return note("It has no pod.");
  if (job.roles.reduce((sum, role) => sum + role.replicas, 0) > MOST_PODS)
    return note("It has too many pods to list. Choose any by its role and its index, under Log.");
  /** @type {{items: Pod[], warning?: string}} */
  const { items, warning } = await call(`${path}/pods`);
  const rows = items.map(({ name, role, index, phase, node }) => [
    name,
    badge(phase),
    node,
    logLink(job, role, index, "Log"),
  ]);
  return table(["Pod", "Phase", "Node", "Output"], rows, warning ?? "Its cluster has no pod of it.");
}

/** @param {Parts} parts */
function uses(parts) {
  const rows = parts.uses.map(({ kind, name, companion }) => [
    kind,
    name,
    companion ? "the gateway, as a companion" : "the cluster, which must have it",
  ]);
  if (parts.bringsCode) rows.push(["Code", "its --workdir", "the gateway"]);
  return rows.length > 0 && card("Uses", table(["Kind", "Name", "From"], rows, ""));
}

/** @type {import("./api.js").View} */
export function job({ main, id, query, caller, signal, refresh }) {
  const path = `v1/jobs/${encodeURIComponent(id)}`;
  const [title, summary] = [h("h1", {}, "Job"), card("", note("Loading…"))];
  const [why, roleList, podList, used, timeline] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const incidentList = h("div");
  const [actions, log] = [controls(path, refresh), logView(path, query, signal)];
  const details = h(
    "div",
    { hidden: true },
    caller.role !== "viewer" && actions.box,
    log.box,
    h("div", { class: "cards" }, card("Placement", why), card("Pods", roleList, podList)),
    used,
    incidentList,
    card("Timeline", timeline),
  );
  /** @type {{at: number, parts: Parts} | undefined} */
  let known;
  main.append(title, summary, details);

  return async () => {
    /** @type {[Job, {items: JobEvent[]}, {items: Incident[]}, Parts]} */
    const [now, events, trouble, parts] = await Promise.all([
      call(`${path}/why`),
      call(`${path}/events`),
      call(`${path}/incidents`),
      known && Date.now() < known.at + PARTS_LAST ? known.parts : call(`${path}/parts`),
    ]).catch((error) => {
      if (error instanceof Problem && error.status === 404) {
        details.hidden = true;
        show(summary, h("a", { href: "#/jobs" }, "All jobs"));
      }
      throw error;
    });
    if (parts !== known?.parts) known = { at: Date.now(), parts };
    details.hidden = false;
    main.dataset.title = `${now.name}: ${now.state}`;
    show(title, now.name);
    show(summary, standing(now));
    actions.update(now, parts);
    log.update(now, parts);
    show(why, verdicts(now.clusters));
    show(roleList, roles(now, parts));
    show(used, uses(parts));
    show(incidentList, incidents(trouble.items));
    const rows = events.items
      .reverse()
      .map((event) => [new Date(event.time).toLocaleString(), badge(event.state), event.reason, event.message]);
    show(timeline, table(["Time", "State", "Reason", "Message"], rows, "Nothing has happened."));
    show(podList, await pods(now, path));
  };
}
