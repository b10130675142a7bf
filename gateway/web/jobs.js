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
const FILTERS = ["name", "namespace", "queue", "cluster"];
const PAGE = 50;

/** @param {URLSearchParams} query */
function filterForm(query) {
  const states = ["", ...STATES].map((state) =>
    h("option", { value: state, selected: state === query.get("state") }, state || "Any state"),
  );
  const fields = [
    h("select", { name: "state", "aria-label": "State" }, states),
    ...FILTERS.map((name) =>
      h("input", { name, placeholder: name, "aria-label": name, size: 14, value: query.get(name) ?? "" }),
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
  const filters = [...query].filter(([name]) => name === "state" || FILTERS.includes(name));
  const cursor = query.get("cursor") ?? "";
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
      badge(job.state),
      job.cluster,
      job.gpus,
      age(job.createdAt),
      h("span", { class: "muted" }, job.message),
    ]);
    show(
      box,
      table(
        ["Name", "Namespace", "Queue", "State", "Cluster", "GPUs", "Age", "Message"],
        rows,
        filters.length || cursor ? "No job matches." : "There is no job yet.",
      ),
      h(
        "p",
        { class: "row" },
        cursor && h("a", { href: `#/jobs?${new URLSearchParams(filters)}` }, "Newest"),
        next && h("a", { href: `#/jobs?${new URLSearchParams([...filters, ["cursor", next]])}` }, "Older"),
      ),
    );
  };
}
