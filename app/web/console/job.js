// A job: its progress while it runs, and then its result.
import { card, empty, notice, page, warnings } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { capital, counted, moment } from "../parts/format.js";
import { bootstrapView } from "../views/bootstrap.js";
import { crossValidationView } from "../views/cross_validation.js";
import { alerts, attempt, reportActions } from "./actions.js";
import { get, path, post } from "./api.js";
import { jobKind, statusBadge } from "./lists.js";
import { titleOf } from "./titles.js";

const VIEWS = { cross_validation: crossValidationView, bootstrap: bootstrapView };

export async function jobPage({ id, signal, show }) {
  const route = path`/jobs/${id}`;
  let job = await get(route, signal);
  const title = titleOf(id);
  const heading = { kind: jobKind(job), title: title ?? id, about: `Started ${moment(job.created_at)}` };
  if (!job.ended_at) {
    const progress = progressCard(route);
    show(page(heading, progress.node));
    while (!job.ended_at) {
      progress.update(job);
      job = await get(`${route}?wait=1`, signal);
    }
  }
  const { kind, result } = job;
  if (!result) return page(heading, stopped(job));
  if (kind === "calibration")
    return location.replace(path`#/predictors/${result.predictor}/${result.version}`);
  if (VIEWS[kind]) return VIEWS[kind](result, { title, actions: reportActions(route, { title }) });
  return page(heading, warnings(result.warnings ?? []), card("Done", null, empty(product(result))));
}

function progressCard(route) {
  const bar = el("progress", { "aria-label": "Progress" });
  const status = el("p", {});
  const failures = alerts();
  const onclick = attempt("It was not cancelled", failures, () => post(`${route}/cancel`));
  return {
    node: card(
      "Working",
      "You can leave this page: the job goes on, and is listed under Jobs.",
      bar,
      status,
      failures,
      el("button", { onclick }, "Cancel"),
    ),
    update(job) {
      const { done, total } = job.progress;
      if (done) Object.assign(bar, { max: total, value: done });
      const seconds = Math.max(0, Math.round((Date.now() - new Date(job.created_at)) / 1000));
      fill(
        status,
        statusBadge(job),
        ` ${done} of ${counted(total, "step")} done, after ${counted(seconds, "second")}`,
      );
    },
  };
}

function stopped({ error }) {
  return [
    error
      ? notice("bad", "The job failed", capital(error.detail))
      : notice("warn", "Cancelled", "It made nothing."),
    el("p", {}, "To start again, open one of the ", el("a", { href: "#/datasets" }, "datasets"), "."),
  ];
}

function product({ dataset, id }) {
  if (dataset)
    return ["Its rows are in ", el("a", { href: path`#/datasets/${dataset}` }, "a new dataset"), "."];
  return [
    "The model is stored. To calibrate it through the API, send ",
    el("code", {}, `"model": {"artifact": "${id}"}`),
    ".",
  ];
}
