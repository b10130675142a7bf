// Every cluster and pool, as its GPUs.
import { call } from "./api.js";
import { badge, card, h, note, show } from "./dom.js";

/**
 * @typedef {{model: string, resource: string, total: number, used: number, free: number, obtainable: number,
 *   part?: number}} Gpus
 * @typedef {{name: string, nodes: number, obtainableNodes: number, costPerHour?: number, restingUntil?: string, gpus: Gpus[]}} Pool
 * @typedef {{name: string, ready: boolean, draining: boolean, lost: boolean, message: string, jobs: number, nodes: number,
 *   gpus: Gpus[], pools: Pool[], warnings: string[], markedNodes: MarkedNode[]}} Cluster
 * @typedef {{name: string, state: string, reason: string | null, message: string | null}} MarkedNode
 */

const KINDS = /** @type {const} */ (["used", "free", "obtainable"]);
const MOST_SQUARES = 256;
const MOST_MARKS = 20;

/** @param {number} number @param {string} noun */
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Gpus} gpus */
function picture(gpus) {
  const counts = {
    used: gpus.used,
    free: gpus.free,
    unavailable: gpus.total - gpus.used - gpus.free,
    obtainable: gpus.obtainable,
  };
  const each = 2 ** Math.max(0, Math.ceil(Math.log2((gpus.total + gpus.obtainable) / MOST_SQUARES)));
  const present = Object.entries(counts).filter(([, number]) => number > 0);
  const words = present.map(([kind, number]) => `${number} ${kind}`).join(", ") || "none";
  const squares = present.flatMap(([kind, number]) =>
    Array.from({ length: Math.ceil(number / each) }, () => h("span", { class: `gpu ${kind}` })),
  );
  return [
    h("p", {}, `${gpus.model || gpus.resource}: ${words}`, each > 1 && ` (a square is ${each})`),
    h("div", { class: "gpus", role: "img", "aria-label": words }, squares),
  ];
}

/** @param {Pool} pool */
function describePool(pool) {
  const facts = [
    count(pool.nodes, "node"),
    pool.obtainableNodes && `can add ${pool.obtainableNodes}`,
    pool.costPerHour && `${pool.costPerHour} a node-hour`,
    !pool.gpus.length && "no GPUs",
  ];
  return [
    h(
      "p",
      {},
      h("b", {}, pool.name),
      h("span", { class: "muted" }, ` · ${facts.filter(Boolean).join(" · ")} `),
      pool.restingUntil && badge("Out of stock"),
    ),
    ...pool.gpus.flatMap(picture),
  ];
}

/** @param {MarkedNode[]} nodes */
function describeMarks(nodes) {
  const marks = nodes
    .slice(0, MOST_MARKS)
    .map(({ name, state, reason, message }) =>
      h(
        "p",
        {},
        badge(state === "LeftOut" ? "Left out" : state),
        ` ${name} `,
        h("span", { class: "muted" }, [reason, message].filter(Boolean).join(": ")),
      ),
    );
  return nodes.length > MOST_MARKS
    ? [...marks, note(`“muster node list” has ${nodes.length - MOST_MARKS} more.`)]
    : marks;
}

/** @param {Cluster} cluster @param {import("./api.js").Job[]} provisioning */
function describeCluster(cluster, provisioning) {
  const health = cluster.lost ? "Lost" : !cluster.ready ? "Not ready" : cluster.draining ? "Draining" : "Ready";
  const jobs = h("a", { href: `#/jobs?cluster=${encodeURIComponent(cluster.name)}` }, count(cluster.jobs, "job"));
  return card(
    "",
    h("div", { class: "row" }, h("h2", {}, cluster.name), badge(health), jobs),
    [cluster.message, ...cluster.warnings].map((text) => text && h("p", { class: "warn" }, text)),
    provisioning
      .filter((job) => job.cluster === cluster.name)
      .map((job) =>
        h("p", {}, badge("Growing"), " for ", h("a", { href: `#/jobs/${job.id}` }, job.name), `: ${job.message}`),
      ),
    !cluster.ready && !cluster.lost && cluster.pools.length > 0 && note("This is how it was when it was last heard."),
    cluster.lost
      ? note("An admin has declared it lost, so none of its GPUs is counted.")
      : cluster.pools.length
        ? cluster.pools.flatMap(describePool)
        : note("It has reported no node or pool."),
    describeMarks(cluster.markedNodes),
  );
}

/** @type {import("./api.js").View} */
export function fleet({ main }) {
  const box = h("div", {}, note("Loading…"));
  main.append(h("h1", {}, "Fleet"), box);
  return async () => {
    /** @type {[{items: Cluster[]}, {items: import("./api.js").Job[]}]} */
    const [{ items }, provisioning] = await Promise.all([
      call("v1/clusters"),
      call(`v1/jobs?state=Provisioning&limit=${MOST_MARKS}`),
    ]);
    const gpus = items.filter((cluster) => !cluster.lost).flatMap((cluster) => cluster.gpus);
    const totals = KINDS.map((kind) =>
      h(
        "span",
        { class: "figure" },
        h("span", { class: `gpu ${kind}` }),
        " ",
        h("b", {}, Math.round(gpus.reduce((sum, model) => sum + model[kind] * (model.part ?? 1), 0))),
        ` GPUs ${kind}`,
      ),
    );
    if (items.length)
      show(
        box,
        h("div", { class: "row" }, totals),
        h(
          "div",
          { class: "cards" },
          items.map((cluster) => describeCluster(cluster, provisioning.items)),
        ),
      );
    else show(box, card("", note("There is no cluster yet. An admin adds one with “muster cluster add”.")));
  };
}
