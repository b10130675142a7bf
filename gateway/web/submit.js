// Paste a manifest, see what is wrong with it and where it would go, and send it.
import { call, Problem } from "./api.js";
import { card, failure, h, show, verdicts } from "./dom.js";

/** @param {import("./api.js").Finding[]} findings @param {string} tone */
const list = (findings, tone) =>
  findings.map(({ line, field, message }) =>
    h("p", { class: tone }, [line && `line ${line}`, field, message].filter(Boolean).join(": ")),
  );

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
/** @param {string} owner */
const emptyDraft = (owner) => ({ owner, manifest: "", namespace: "", key: newKey() });
// The draft outlasts the view. It may hold a Secret, so it is only in memory, goes once it is sent, and is shown only to
// its owner. The same text is sent under the same key, so that sending it again makes no second job.
let draft = emptyDraft("");

/** Forgets the draft unless it is this caller's. @param {string} name */
export function keepDraftFor(name) {
  if (draft.owner !== name) draft = emptyDraft(name);
}

/** @param {unknown} error @param {boolean} dryRun */
function describeFailure(error, dryRun) {
  if (error instanceof Problem)
    return card(
      "It was not taken",
      error.errors.length ? [...list(error.errors, "bad"), ...list(error.warnings, "warn")] : failure(error),
    );
  return card(
    "The gateway did not answer",
    failure(
      dryRun
        ? "It was not checked. Try again."
        : "The job may have been taken. Send it again as it is: that opens the job if it was, and makes no second one.",
    ),
  );
}

/** @type {import("./api.js").View} */
export function submit({ main, caller, signal }) {
  const manifest = h("textarea", {
    rows: 20,
    required: true,
    spellcheck: "false",
    "aria-label": "Manifest",
    placeholder: "A PyTorchJob, JobSet, TrainJob, RayJob or other job, in YAML or JSON",
  });
  const namespace = h("input", { id: "namespace", placeholder: "as in the manifest" });
  const result = h("div", { role: "status" });
  manifest.value = draft.manifest;
  namespace.value = draft.namespace;
  const edit = () => {
    draft = { owner: caller.name, manifest: manifest.value, namespace: namespace.value, key: newKey() };
    show(result);
  };

  /** @param {boolean} dryRun */
  async function send(dryRun) {
    const query = new URLSearchParams({ dryRun: String(dryRun), namespace: namespace.value.trim() });
    const sent = draft;
    show(result);
    try {
      /** @type {import("./api.js").Job} */
      const job = await call(`v1/jobs?${query}`, {
        method: "POST",
        body: manifest.value,
        headers: { "Idempotency-Key": sent.key },
      });
      if (dryRun && sent === draft)
        show(
          result,
          card(
            `${job.kind} ${job.namespace}/${job.name} ${job.cluster ? job.message : "would not start now"}`,
            !job.cluster && h("p", {}, job.message),
            list(job.warnings, "warn"),
            verdicts(job.clusters),
          ),
        );
      if (dryRun) return;
      if (sent === draft) draft = emptyDraft(caller.name);
      if (!signal.aborted) location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      if (!dryRun || sent === draft) show(result, describeFailure(error, dryRun));
    }
  }

  const check = (/** @type {Event} */ event) => {
    event.preventDefault();
    send(true);
  };
  const buttons = h(
    "div",
    { class: "row" },
    h("label", { for: "namespace" }, "Namespace"),
    namespace,
    h("button", {}, "Check"),
    h(
      "button",
      { type: "button", click: (event) => (event instanceof UIEvent && event.detail > 1) || send(false) },
      "Send",
    ),
  );
  main.append(
    h("h1", {}, "Submit"),
    caller.role === "viewer"
      ? card("", "Your token can only view. Submitting needs the role user.")
      : h("form", { submit: check, input: edit }, manifest, buttons),
    result,
  );
  return async () => {};
}
