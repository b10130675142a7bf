// What can be done to a job. A change is made when it is asked for, or never.
import { call, Problem } from "./api.js";
import { failure, h, show } from "./dom.js";

/** @typedef {import("./api.js").Job} Job @typedef {(verb: string, body?: object) => void} Act */

/** @param {Job} job @param {import("./api.js").Parts} parts @param {Act} act */
function scaleForm(job, parts, act) {
  const roles = parts.roles.filter((role) => role.resizable);
  if (!roles.length) return null;
  const role = h(
    "select",
    { "aria-label": "Role" },
    roles.map(({ name }) => h("option", { selected: name === "worker" }, name)),
  );
  const size = () => job.roles.find(({ name }) => name === role.value)?.replicas ?? 0;
  const replicas = h("input", { type: "number", min: 0, required: true, "aria-label": "Replicas", value: size() });
  const scale = (/** @type {Event} */ event) => {
    event.preventDefault();
    act("scale", { role: role.value, replicas: replicas.valueAsNumber });
  };
  role.addEventListener("change", () => {
    replicas.valueAsNumber = size();
  });
  return h("form", { class: "row", submit: scale }, role, replicas, h("button", {}, "Scale"));
}

/** @param {Job} job @param {import("./api.js").Parts} parts @param {Act} act */
function buttons(job, parts, act) {
  /** @param {string} label @param {() => unknown} work @param {string} [tone] */
  const button = (label, work, tone = "") =>
    // The second click of a double one may land on another button than the first.
    h("button", { class: tone, click: (event) => (event instanceof UIEvent && event.detail > 1) || work() }, label);
  if (job.finishedAt)
    return job.roles.some((role) => role.active > 0) && button("Stop its remaining pods", () => act("cancel"), "bad");
  const suspended = job.state === "Suspended";
  return h(
    "div",
    { class: "row" },
    // It keeps its room, so that Resume is not under the pointer that has just suspended.
    button("Suspend", () => act("suspend"), suspended ? "unseen" : ""),
    suspended && button("Resume", () => act("resume")),
    button("Cancel job", () => confirm(`Cancel ${job.name} for good?`) && act("cancel"), "bad"),
    scaleForm(job, parts, act),
  );
}

/**
 * Returns the box, and what brings it up to date.
 * @param {string} path @param {() => void} refresh
 */
export function controls(path, refresh) {
  const [actions, outcome] = [h("div", { input: () => show(outcome) }), h("div")];
  let standing = "";
  /** @type {Act} */
  const act = (verb, body) => {
    show(outcome);
    call(`${path}/${verb}`, { method: "POST", body: JSON.stringify(body) })
      .catch((error) => {
        const unanswered = `The gateway did not answer the ${verb}. If it has not done it by now, it will not.`;
        show(outcome, failure(error instanceof Problem ? error : unanswered));
      })
      .then(refresh);
  };
  /** @param {Job} job @param {import("./api.js").Parts} parts */
  const update = (job, parts) => {
    const before = standing;
    standing = [job.state, ...job.roles.map((role) => role.replicas)].join();
    if (standing !== before) show(outcome);
    show(actions, buttons(job, parts, act));
  };
  return { box: h("div", {}, actions, outcome), update };
}
