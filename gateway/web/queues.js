// Each queue's use beside its guarantee and cap, now and over time.
import { call } from "./api.js";
import { badge, card, h, note, show, svg, table } from "./dom.js";

/**
 * @typedef {{name: string, parent: string | null, state: string, team?: boolean, weight: number, running: number, waiting: number,
 *   gpus: {used: number, guaranteed: number, borrowed: number, cap: number | null}}} Queue
 * @typedef {{queue: string, time: string, gpuHours: number}} Use
 */

const HOUR = 3600000;
const STEPS = 48;
const WIDTH = 240;
const MOST_ROWS = 500;
/** @type {Record<string, number>} */
const PERIODS = { hour: HOUR, day: 24 * HOUR, week: 168 * HOUR };
// Summing use is the dearest thing that the dashboard asks for.
const USE_LASTS = 15000;

/** @param {Queue["gpus"]} gpus @param {number} most */
function share({ used, guaranteed, borrowed, cap }, most) {
  const scale = WIDTH / most;
  const words = `${used} used, ${guaranteed} guaranteed, ${borrowed} borrowed, ${cap === null ? "no cap" : `cap ${cap}`}`;
  /** @param {string} kind @param {number} x @param {number} width */
  const bar = (kind, x, width) => svg("rect", { class: kind, x: x * scale, y: 4, width: width * scale, height: 12 });
  const parts = [
    bar("track", 0, cap ?? most),
    bar("own", 0, used - borrowed),
    bar("borrowed", used - borrowed, borrowed),
  ];
  if (guaranteed) parts.push(svg("rect", { class: "mark", x: guaranteed * scale - 1, width: 2, height: 20 }));
  return [svg("svg", { width: WIDTH + 1, height: 20, role: "img", "aria-label": words }, parts), note(words)];
}

/** @param {number[]} means GPUs in use in each step */
function history(means) {
  const peak = Math.max(...means);
  const width = WIDTH / STEPS;
  const words = peak ? `tallest bar: a mean of ${peak.toPrecision(peak < 10 ? 2 : 3)} GPUs` : "none used";
  const bars = means.map((mean, step) => {
    const height = Math.max(1, peak && (mean / peak) * 28);
    return svg("rect", { class: mean ? "own" : "track", x: step * width, y: 28 - height, width: width - 1, height });
  });
  return [svg("svg", { width: WIDTH, height: 28, role: "img", "aria-label": words }, bars), note(words)];
}

/** @type {import("./api.js").View} */
export function queues({ main, query }) {
  const period = Object.keys(PERIODS).find((name) => name === query.get("period")) ?? "hour";
  const step = PERIODS[period] / STEPS;
  const box = card("", note("Loading…"));
  const links = Object.keys(PERIODS).map((name) =>
    name === period ? h("b", {}, name) : h("a", { href: `#/queues?period=${name}` }, name),
  );
  let use = { at: 0, from: 0, items: /** @type {Use[]} */ ([]) };
  main.append(
    h("h1", {}, "Queues"),
    h("div", { class: "row" }, "Use over the last", links),
    box,
    note("The track ends at the cap, and the mark is the guarantee. Blue is within it; amber is borrowed."),
  );
  return async () => {
    /** @type {{items: Queue[]}} */
    const { items } = await call("v1/queues");
    if (Date.now() > use.at + USE_LASTS) {
      const from = Date.now() - PERIODS[period];
      /** @type {{items: Use[]}} */
      const reply = await call(
        `v1/usage?by=queue&step=${step}ms&from=${new Date(from).toISOString()}&to=${new Date(from + PERIODS[period]).toISOString()}`,
      );
      use = { at: Date.now(), from, items: reply.items };
    }
    const parents = new Map(items.map((queue) => [queue.name, queue.parent]));
    /** @type {(name: string | null | undefined) => string[]} */
    const lineage = (name) => (name && parents.has(name) ? [...lineage(parents.get(name)), name] : []);
    const most = Math.max(1, ...items.flatMap(({ gpus }) => [gpus.used, gpus.guaranteed, gpus.cap ?? 0]));
    const means = new Map(items.map((queue) => [queue.name, Array(STEPS).fill(0)]));
    for (const row of use.items) {
      for (const series of lineage(row.queue).map((name) => means.get(name) ?? []))
        series[Math.round((Date.parse(row.time) - use.from) / step)] += (row.gpuHours * HOUR) / step;
    }
    const rows = items.slice(0, MOST_ROWS).map((queue) => {
      const name = h("a", { href: `#/jobs?queue=${encodeURIComponent(queue.name)}` }, lineage(queue.name).join(" / "));
      return [
        [name, queue.team && h("span", { class: "muted" }, " · a team")],
        badge(queue.state),
        queue.weight,
        queue.running,
        queue.waiting,
        share(queue.gpus, most),
        history(means.get(queue.name) ?? []),
      ];
    });
    show(
      box,
      table(
        ["Queue", "State", "Weight", "Running", "Waiting", "GPUs now", "Over time"],
        rows,
        "No queue takes your namespaces.",
      ),
      items.length > MOST_ROWS && note(`“muster queue list” has ${items.length - MOST_ROWS} more.`),
    );
  };
}
