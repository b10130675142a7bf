// Calls to the gateway. The token is kept for this tab only.
// A browser has six connections to a host for all its tabs, so nothing here holds one open: views poll.

/**
 * @typedef {{field: string, message: string, line?: number}} Finding
 * @typedef {{name: string, fits: boolean, chosen?: boolean, reason: string, message: string,
 *   pools: Verdict[]}} Verdict
 * @typedef {{name: string, replicas: number, active: number, succeeded: number, failed: number,
 *   stopped: number, failedIndexes?: string}} Role
 * @typedef {{id: string, name: string, namespace: string, kind: string, queue: string, state: string, reason: string,
 *   message: string, cluster: string | null, attempt: number, priority: number, gpus: number, restarts: number,
 *   roles: Role[], warnings: Finding[], createdAt: string, finishedAt: string | null, clusters: Verdict[],
 *   estimatedStart: string | null, submitter: string | null, profile?: string,
 *   growth?: {message: string}, line?: {position: number, waiting: number}, failure?: LastWords & {others?: LastWords[]}}} Job
 * @typedef {{pod: string, node: string | null, container: string, exitCode: number | null, lines: string[],
 *   message?: string, diagnosis?: {name: string, meaning: string}}} LastWords
 * @typedef {{name: string, groupOf?: string, container?: string, containers: string[], initContainers: string[],
 *   resizable?: {min: number, max: number}}} RolePart
 * @typedef {{roles: RolePart[], leadRole: string, uses: {kind: string, name: string, companion: boolean}[],
 *   bringsCode: boolean}} Parts
 * @typedef {{name: string, role: string, namespaces: string[]}} Caller
 */

/**
 * What a view is given. `signal` ends when the user leaves it; it returns what brings it up to date, which `refresh`
 * has called soon.
 * @typedef {{main: HTMLElement, query: URLSearchParams, id: string, caller: Caller, signal: AbortSignal,
 *   refresh: () => void}} Visit
 * @typedef {(visit: Visit) => () => Promise<void>} View
 */

// A change that the gateway has not read within this time is not made. It is well within the patience of its call.
const DEADLINE = 5000;
const PATIENCE = 8000;
const POLL = 1000;
// A poll waits this many times as long as the last one took, so that a costly view is fetched seldom.
const RESTS = 4;
const LONGEST_REST = 8000;

/** The gateway has refused. Any other error leaves it open what it has done. */
export class Problem extends Error {
  /** @param {number} status @param {{detail?: string, message?: string, errors?: Finding[], warnings?: Finding[]}} body */
  constructor(status, body) {
    super(body.detail ?? body.message ?? `The gateway answered ${status}.`);
    this.status = status;
    this.errors = body.errors ?? [];
    this.warnings = body.warnings ?? [];
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string | null} value */
  set: (value) => (value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token")),
};

// By which the gateway's clock is ahead of this one, at least.
let skew = 0;

/** @param {string} path @param {RequestInit} init */
export async function send(path, init = {}) {
  const deadline = init.method ? { "Muster-Deadline": new Date(Date.now() + skew + DEADLINE).toISOString() } : null;
  const reply = await fetch(path, {
    ...init,
    cache: "no-store",
    headers: { Authorization: `Bearer ${token.get()}`, ...deadline, ...init.headers },
    signal: AbortSignal.timeout(init.method ? PATIENCE : 4 * PATIENCE),
  });
  skew = Date.parse(reply.headers.get("Date") ?? "") - Date.now() || 0;
  if (reply.ok) return reply;
  if (reply.status === 502 || reply.status === 504) throw new Error("A proxy got no answer from the gateway.");
  const problem = new Problem(reply.status, await reply.json().catch(() => ({})));
  if (reply.status === 401) dispatchEvent(new CustomEvent("refused", { detail: problem }));
  throw problem;
}

/**
 * @template T
 * @param {string} path @param {RequestInit} init
 * @returns {Promise<T>}
 */
export const call = async (path, init = {}) => (await send(path, init)).json();

/**
 * Does the work at once, and again and again while the tab is in sight. Returns what has it done soon.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} work It must not fail.
 */
export function poll(signal, work) {
  let timer = 0;
  let busy = false;
  let again = false;
  const run = async () => {
    again = busy;
    if (busy || signal.aborted) return;
    const began = performance.now();
    clearTimeout(timer);
    busy = true;
    await work();
    busy = false;
    const took = performance.now() - began;
    const rest = again ? 0 : Math.min(Math.max(POLL, RESTS * took), LONGEST_REST);
    timer = window.setTimeout(() => document.hidden || run(), rest);
  };
  document.addEventListener("visibilitychange", () => document.hidden || run(), { signal });
  run();
  return run;
}
