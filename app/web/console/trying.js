// Trying a row: each change asks the predictor again.
import { card, field, warnings } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { counted, digitsFor, level, number, range } from "../parts/format.js";
import { labelSet } from "../views/examples.js";
import { promise } from "../views/promise.js";
import { failure } from "./actions.js";
import { get, path, post } from "./api.js";
import { curlLine } from "./curl.js";
import { rowFields } from "./row_fields.js";

const CONFIDENCES = Array.from({ length: 50 }, (_, at) => (50 + at) / 100);
const MOST_CELLS = 1_000_000;
const PAUSE_MS = 120;

export function tryingCard(predictor, route, signal) {
  const row = rowFields(predictor.features);
  // An adaptive predictor serves only the confidences that it tracks.
  const levels = predictor.adaptive
    ? Object.keys(predictor.quantiles)
        .map(Number)
        .sort((a, b) => a - b)
    : CONFIDENCES;
  const slider = el("input", { type: "range", min: 0, max: levels.length - 1, value: levels.indexOf(0.9) });
  const reading = el("strong", {});
  const answer = el("div", { class: "answer", role: "status" });
  const line = el("pre", { tabindex: 0, role: "group", "aria-label": "The curl line" });
  let asked = 0;
  let timer;
  const ask = async (body, turn) => {
    const shown = await post(route, body, signal).then(
      (answered) => answerView(predictor, answered),
      (error) => failure("No answer", error),
    );
    if (turn === asked) fill(answer, shown);
  };
  const update = (event) => {
    event?.preventDefault();
    const body = { rows: [row.read()], confidence: levels[slider.value], version: predictor.version };
    slider.ariaValueText = reading.textContent = level(body.confidence);
    fill(line, curlLine(route, body));
    clearTimeout(timer);
    timer = setTimeout(ask, event ? PAUSE_MS : 0, body, ++asked);
  };
  // The dataset may be gone, or be another service's; the fields then keep their own values.
  firstRow(predictor.request.dataset, signal)
    .then((first) => first && !asked && row.write(first))
    .catch(() => {})
    .then(() => update());
  return card(
    "Try a row",
    "Change a value, or leave it empty if it is missing.",
    el(
      "form",
      { class: "trying", oninput: update, onsubmit: update },
      el("div", { class: "fields" }, row.nodes),
      el("div", { class: "outcome stack" }, field(["Confidence ", reading], slider), answer),
    ),
    el("div", { class: "command" }, line, copyButton(line)),
  );
}

/** Only of a small dataset, since the service checks a whole file before it reads any of it. */
async function firstRow(id, signal) {
  const route = path`/datasets/${id}`;
  const { rows, columns } = await get(route, signal);
  return rows * columns.length <= MOST_CELLS && (await get(`${route}/rows?limit=1`, signal)).rows[0];
}

function answerView(predictor, { results: [result], guarantee, warnings: cautions }) {
  const [main, note] = result.set
    ? [labelSet(result.set), `${counted(result.set.length, "label")}; the likeliest is ${result.prediction}.`]
    : [range(result), `The prediction is ${number(result.prediction, digitsFor(result))}.`];
  return [
    el("p", { class: "result" }, main),
    el("p", {}, note),
    el("p", { class: "quiet" }, promise(predictor, guarantee)),
    warnings(cautions),
  ];
}

function copyButton(line) {
  // A page served by plain HTTP from another machine has no clipboard, and the selection has to do.
  const onclick = async () => {
    getSelection().selectAllChildren(line);
    await navigator.clipboard?.writeText(line.textContent).catch(() => {});
  };
  return el("button", { type: "button", onclick }, "Copy");
}
