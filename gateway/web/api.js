// Calls to the gateway. The token is kept for this tab only.

/**
 * @typedef {{field: string, message: string, line?: number}} Finding
 * @typedef {{name: string, fits: boolean, chosen?: boolean, message: string, pools: Verdict[]}} Verdict
 * @typedef {{name: string, replicas: number, active: number}} Role
 * @typedef {{id: string, name: string, namespace: string, kind: string, queue: string, state: string, reason: string,
 *   message: string, cluster: string | null, attempt: number, priority: number, gpus: number, restarts: number,
 *   roles: Role[], warnings: Finding[], createdAt: string, finishedAt: string | null, clusters: Verdict[],
 *   line?: {position: number, waiting: number}}} Job
 * @typedef {{name: string, role: string, namespaces: string[]}} Caller
 */

/**
 * What a view is given. `signal` ends when the user leaves it; it returns what brings it up to date.
 * @typedef {{main: HTMLElement, query: URLSearchParams, id: string, caller: Caller, signal: AbortSignal}} Visit
 * @typedef {(visit: Visit) => () => Promise<void>} View
 */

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

/** @param {string} path @param {RequestInit} init */
async function send(path, init) {
  const reply = await fetch(path, { ...init, headers: { Authorization: `Bearer ${token.get()}`, ...init.headers } });
  if (reply.ok) return reply;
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
 * Passes on a reply's text as it comes, beginning with none. EventSource cannot send a token.
 * @param {string} path @param {AbortSignal} signal @param {(text: string) => void} take
 */
export async function stream(path, signal, take) {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  take("");
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) take(part.value);
}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
