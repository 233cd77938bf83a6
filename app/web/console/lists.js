// The lists of datasets, jobs and predictors, and the first page, which has a little of each.
import { badge, card, empty, page, table } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { capital, moment, number, shortened, words } from "../parts/format.js";
import { alerts, attempt } from "./actions.js";
import { get, path, send } from "./api.js";
import { forget, titleOf } from "./titles.js";
import { uploader } from "./upload.js";

const TONES = { succeeded: "good", failed: "bad", running: "warn" };
const REFRESH_MS = 2000;
const created = ["Created", (row) => moment(row.created_at), "time"];
const LISTS = {
  predictors: {
    none: "No predictors yet. Open a dataset and calibrate one.",
    columns: [
      ["Predicts", (row) => row.target],
      ["Task", (row) => capital(row.task)],
      ["Version", (row) => row.version, "number"],
      created,
    ],
  },
  jobs: {
    none: "No jobs yet. Open a dataset to start a calibration, a cross-validation or a bootstrap.",
    columns: [["Kind", (row) => jobKind(row)], ["Status", (row) => statusBadge(row)], created],
  },
  datasets: {
    none: "No datasets yet. Drop a file above to begin.",
    columns: [
      ["Rows", (row) => number(row.rows), "number"],
      ["Columns", (row) => shortened(row.columns.map((each) => each.name).join(", "), 40)],
      created,
    ],
  },
};

export function jobKind({ kind }) {
  return kind === "cross_validation" ? "Cross-validation" : capital(words(kind));
}

export function statusBadge({ status }) {
  return badge(capital(status), TONES[status]);
}

export async function homePage({ signal }) {
  const kinds = Object.keys(LISTS);
  const lists = await Promise.all(kinds.map((kind) => list(kind, 5, signal)));
  const about =
    "Start with a table. Get prediction intervals with a guarantee, compare models, or see how sure a statistic is.";
  return page(
    { title: "Honest error bars on any model", about },
    uploader(),
    kinds.map((kind, at) => card(capital(kind), null, lists[at])),
  );
}

export async function listPage({ kind, signal }) {
  return page(
    { title: capital(kind) },
    kind === "datasets" && uploader(),
    el("section", { class: "card" }, await list(kind, 20, signal)),
  );
}

async function list(kind, step, signal) {
  const body = el("div", { class: "stack" });
  const failures = alerts();
  let wanted = step;
  let shown;
  let timer;
  const load = async () => {
    const { items, more } = await firstItems(kind, wanted, signal);
    clearTimeout(timer);
    if (items.some((each) => each.ended_at === null))
      timer = setTimeout(() => load().catch(() => {}), REFRESH_MS);
    // Drawing again would take the keyboard's focus, so only a change does.
    const state = JSON.stringify([more, items.map((each) => [each.id ?? each.name, each.status])]);
    if (state === shown) return;
    shown = state;
    const onclick = attempt("No more were loaded", failures, () => load((wanted += 20)));
    fill(
      body,
      items.length ? table(capital(kind), columns, items) : empty(LISTS[kind].none),
      more && el("button", { onclick }, "Show more"),
    );
  };
  const address = (row) => path`/${kind}/${row.id ?? row.name}`;
  const name = (row) => row.name ?? titleOf(row.id) ?? row.result?.predictor ?? row.id;
  const deleting = (row) =>
    attempt("It was not deleted", failures, async () => {
      if (
        !confirm(`Delete ${name(row)}${row.version ? " and all its versions" : ""}? This cannot be undone.`)
      )
        return;
      await send(address(row), { method: "DELETE" });
      forget(row.id);
      await load();
    });
  const columns = [
    ["Name", (row) => el("a", { href: `#${address(row)}` }, name(row))],
    ...LISTS[kind].columns,
    [
      el("span", { class: "unseen" }, "Actions"),
      (row) =>
        row.ended_at !== null &&
        el(
          "button",
          { class: "slight", "aria-label": `Delete ${name(row)}`, onclick: deleting(row) },
          "Delete",
        ),
      "number",
    ],
  ];
  await load();
  return [failures, body];
}

async function firstItems(kind, count, signal) {
  const items = [];
  let search = `?limit=${Math.min(count, 1000)}`;
  while (search && items.length < count) {
    const found = await get(`/${kind}${search}`, signal);
    items.push(...found.items);
    search = found.next?.slice(found.next.indexOf("?"));
  }
  return { items, more: Boolean(search) };
}
