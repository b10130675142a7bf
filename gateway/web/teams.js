// Each team: what it holds, where its namespace is missing, and who has used how much.
import { call } from "./api.js";
import { card, h, note, show, table } from "./dom.js";

/**
 * @typedef {{name: string, queue: import("./queues.js").Queue,
 *   clusters: {name: string, hasNamespace: boolean, message?: string}[]}} Team
 * @typedef {{queue: string, submitter?: string, gpuHours: number, jobs: number}} Use
 */

const USE_LASTS = 15000;

/** @param {Team} team @param {Use[]} use */
function describeTeam({ name, queue, clusters }, use) {
  /** @param {string} words @param {Record<string, string>} more */
  const link = (words, more = {}) => h("a", { href: `#/jobs?${new URLSearchParams({ queue: name, ...more })}` }, words);
  const { used, guaranteed, cap } = queue.gpus;
  const rows = use
    .filter((row) => row.queue === name)
    .sort((a, b) => b.gpuHours - a.gpuHours)
    .map(({ submitter, gpuHours, jobs }) => [
      submitter ? link(submitter, { submitter }) : "not known",
      gpuHours.toFixed(1),
      jobs,
    ]);
  return card(
    name,
    h(
      "p",
      {},
      link(`${queue.running} running, ${queue.waiting} waiting`),
      ` · ${used} GPUs used, ${guaranteed} guaranteed, `,
      cap === null ? "no cap" : `cap ${cap}`,
    ),
    clusters.map(
      (each) => !each.hasNamespace && h("p", { class: "warn" }, `${each.name} lacks its namespace: ${each.message}`),
    ),
    table(["Submitter", "GPU-hours in 30 days", "Jobs"], rows, "It has used nothing in the last 30 days."),
  );
}

/** @type {import("./api.js").View} */
export function teams({ main }) {
  const box = h("div", { class: "cards" }, note("Loading…"));
  let use = { at: 0, items: /** @type {Use[]} */ ([]) };
  main.append(h("h1", {}, "Teams"), box);
  return async () => {
    /** @type {{items: Team[]}} */
    const { items } = await call("v1/teams");
    if (Date.now() > use.at + USE_LASTS) use = { ...(await call("v1/usage?by=queue,submitter")), at: Date.now() };
    const none = card("", note("There is no team yet. An admin makes one with “muster team create”."));
    show(box, items.length ? items.map((team) => describeTeam(team, use.items)) : none);
  };
}
