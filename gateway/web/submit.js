// Paste a manifest, see what is wrong with it and where it would go, and send it.
import { call, Problem } from "./api.js";
import { card, failure, h, show, verdicts } from "./dom.js";

/** @param {import("./api.js").Finding[]} findings @param {string} tone */
const list = (findings, tone) =>
  findings.map(({ line, field, message }) =>
    h("p", { class: tone }, [line && `line ${line}`, field, message].filter(Boolean).join(": ")),
  );

/** @type {import("./api.js").View} */
export function submit({ main, caller }) {
  const manifest = h("textarea", {
    rows: 20,
    required: true,
    spellcheck: "false",
    "aria-label": "Manifest",
    placeholder: "A PyTorchJob, TFJob, MPIJob, Volcano Job or other job, in YAML or JSON",
  });
  const namespace = h("input", { id: "namespace", placeholder: "as in the manifest" });
  const result = h("div", { role: "status" });
  // The same text is sent under the same key, so that a second click makes no second job.
  let key = "";
  const renewKey = () => {
    key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  };

  /** @param {boolean} dryRun */
  async function send(dryRun) {
    const query = new URLSearchParams({ dryRun: String(dryRun), namespace: namespace.value.trim() });
    try {
      /** @type {import("./api.js").Job} */
      const job = await call(`v1/jobs?${query}`, {
        method: "POST",
        body: manifest.value,
        headers: { "Idempotency-Key": key },
      });
      if (dryRun)
        show(
          result,
          card(
            `${job.kind} ${job.namespace}/${job.name} ${job.cluster ? job.message : "would wait"}`,
            !job.cluster && h("p", {}, job.message),
            list(job.warnings, "warn"),
            verdicts(job.clusters),
          ),
        );
      else location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      show(
        result,
        card(
          "It was not taken",
          error instanceof Problem && error.errors.length
            ? [...list(error.errors, "bad"), ...list(error.warnings, "warn")]
            : failure(error),
        ),
      );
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
    h("button", { type: "button", click: () => send(false) }, "Send"),
  );
  renewKey();
  main.append(
    h("h1", {}, "Submit"),
    caller.role === "viewer"
      ? card("", "Your token can only view. Submitting needs the role user.")
      : h("form", { submit: check, input: renewKey }, manifest, buttons),
    result,
  );
  return async () => {};
}
