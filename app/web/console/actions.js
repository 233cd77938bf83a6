// What buttons and forms do, and where their failures show.
import { notice } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { capital } from "../parts/format.js";
import { query, send } from "./api.js";
import { askForKey } from "./key.js";

export function failure(title, error) {
  const onclick = () => askForKey(false).catch(() => {});
  const rekey =
    error.code === "wrong_scope" ? [el("button", { type: "button", onclick }, "Use another key")] : [];
  return notice("bad", title, capital(error.message), ...rekey);
}

export function alerts() {
  return el("div", { class: "alerts", role: "alert" });
}

/** A listener that does `work` once at a time, and shows a failure in `alerts` under `title`. */
export function attempt(title, alerts, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    fill(alerts);
    try {
      await work(event);
    } catch (error) {
      fill(alerts, failure(title, error));
    }
    control.ariaBusy = null;
  };
}

/** The buttons beside a result's heading. The file is fetched here, since a link cannot carry the key. */
export function reportActions(route, options, ...others) {
  const failures = alerts();
  const onclick = attempt("No report", failures, async () => {
    const response = await send(`${route}/report${query(options)}`);
    const [, download] = /filename="(.+)"/.exec(response.headers.get("Content-Disposition"));
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return el("div", { class: "actions" }, others, el("button", { onclick }, "Download report"), failures);
}
