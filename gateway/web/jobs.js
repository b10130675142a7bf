// One page of jobs. The gateway filters and pages, so their number does not matter here.
import { call } from "./api.js";
import { age, badge, card, h, note, show, table } from "./dom.js";

const STATES = [
  "Queued",
  "Provisioning",
  "Starting",
  "Running",
  "Stopping",
  "Suspended",
  "Succeeded",
  "Failed",
  "Cancelled",
];
/** @type {Record<string, string>} */
const FILTERS = {
  search: "part of a name, or an id",
  namespace: "namespace",
  queue: "queue",
  cluster: "cluster",
  submitter: "submitter",
};
const PAGE = 50;

/** @param {URLSearchParams} query */
function filterForm(query) {
  const states = ["", ...STATES].map((state) =>
    h("option", { value: state, selected: state === query.get("state") }, state || "Any state"),
  );
  const fields = [
    h("select", { name: "state", "aria-label": "State" }, states),
    ...Object.entries(FILTERS).map(([name, words]) =>
      h("input", {
        name,
        placeholder: words,
        "aria-label": words,
        size: Math.max(words.length, 12),
        value: query.get(name) ?? "",
      }),
    ),
  ];
  const apply = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = `#/jobs?${new URLSearchParams(fields.filter((field) => field.value).map((field) => [field.name, field.value.trim()]))}`;
  };
  return h("form", { class: "row", submit: apply }, fields, h("button", {}, "Filter"));
}

/** @type {import("./api.js").View} */
export function jobs({ main, query }) {
  const box = card("", note("Loading…"));
  const filters = [...query].filter(([name]) => name === "state" || name === "name" || Object.hasOwn(FILTERS, name));
  // The cursors of the pages that led here, and last of this one.
  const cursors = query.getAll("cursor");
  const cursor = cursors.at(-1) ?? "";
  /** @param {string} words @param {string[]} trail */
  const link = (words, trail) =>
    h("a", { href: `#/jobs?${new URLSearchParams([...filters, ...trail.map((each) => ["cursor", each])])}` }, words);
  main.dataset.title = ["Jobs", ...filters.map(([, value]) => value)].join(" · ");
  main.append(h("h1", {}, "Jobs"), filterForm(query), box);
  return async () => {
    /** @type {{items: import("./api.js").Job[], next: string | null}} */
    const { items, next } = await call(
      `v1/jobs?${new URLSearchParams([...filters, ["cursor", cursor], ["limit", String(PAGE)]])}`,
    );
    const rows = items.map((job) => [
      h("a", { href: `#/jobs/${job.id}` }, job.name),
      job.namespace,
      job.queue,
      job.submitter,
      badge(job.state),
      job.cluster,
      job.gpus,
      age(job.createdAt),
      h(
        "span",
        { class: "muted" },
        job.estimatedStart && `starts at about ${new Date(job.estimatedStart).toLocaleString()}; `,
        job.message,
      ),
    ]);
    show(
      box,
      table(
        ["Name", "Namespace", "Queue", "Submitter", "State", "Cluster", "GPUs", "Age", "Message"],
        rows,
        filters.length || cursor ? "No job matches." : "There is no job yet.",
      ),
      h(
        "p",
        { class: "row" },
        cursors.length > 1 && link("Newest", []),
        cursor && link("Newer", cursors.slice(0, -1)),
        next && link("Older", [...cursors, next]),
      ),
    );
  };
}
