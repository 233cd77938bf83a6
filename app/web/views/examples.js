// Some judged rows: each interval or set beside the true value.
import { badge, card, table } from "../parts/blocks.js";
import { axis, chart, hover } from "../parts/charts.js";
import { el } from "../parts/dom.js";
import { counted, digitsFor, level, number, range } from "../parts/format.js";

export function examplesCard(predictor) {
  const { examples } = predictor.report;
  return (
    examples.length > 0 && (predictor.task === "regression" ? intervalsCard : setsCard)(predictor, examples)
  );
}

export function labelSet(labels, size = labels.length) {
  const rest = size > labels.length && `and ${size - labels.length} more`;
  return el(
    "span",
    { class: "labels" },
    labels.map((label) => badge(String(label))),
    rest,
  );
}

function intervalsCard({ target, report }, examples) {
  const rows = [...examples]
    .sort((a, b) => a.prediction - b.prediction)
    .map((row, at) => ({ ...row, x: at + 1 }));
  const inside = ({ truth, lower, upper }) => (lower ?? -Infinity) <= truth && truth <= (upper ?? Infinity);
  const missed = rows.filter((row) => !inside(row));
  const bounded = rows.filter((row) => row.lower != null && row.upper != null);
  const unbounded = rows.length - bounded.length;
  const about =
    `${counted(rows.length, "held-out row")} at ${level(report.confidence)} confidence; ` +
    `${missed.length} missed.${unbounded ? ` ${unbounded} of the intervals are unbounded, and have no bar.` : ""}`;
  const dots = (some, name, marker) => ({
    x: some.map((row) => row.x),
    y: some.map((row) => row.truth),
    mode: "markers",
    name,
    marker,
    ...hover(some.map((row) => `True value ${number(row.truth, digitsFor(row))}; interval ${range(row)}`)),
  });
  const figure = (colours) => ({
    traces: [
      {
        type: "bar",
        name: "Interval",
        x: bounded.map((row) => row.x),
        base: bounded.map((row) => row.lower),
        y: bounded.map((row) => row.upper - row.lower),
        width: 0.7,
        marker: { color: colours.band },
        hoverinfo: "skip",
      },
      {
        x: rows.map((row) => row.x),
        y: rows.map((row) => row.prediction),
        name: "Prediction",
        mode: "lines",
        line: { color: colours.accent, width: 1.5 },
        hoverinfo: "skip",
      },
      dots(rows.filter(inside), "True value", { color: colours.ink, size: 4.5 }),
      dots(missed, "Missed", { color: colours.bad, size: 8, symbol: "x" }),
    ],
    layout: {
      xaxis: axis("Rows, in order of prediction", { showgrid: false, range: [0, rows.length + 1] }),
      yaxis: axis(target),
    },
  });
  return card("Intervals against true values", about, chart(about, figure, 360));
}

function setsCard({ target, report }, rows) {
  const missed = rows.filter((row) => !row.covered).length;
  const about =
    `${counted(rows.length, "held-out row")} at ${level(report.confidence)} confidence; ` +
    `${missed} missed.`;
  return card(
    "Sets against true labels",
    about,
    table(
      "Sets against true labels",
      [
        [`True ${target}`, (row) => String(row.truth ?? "A class that it does not have")],
        ["Set, likeliest first", (row) => labelSet(row.set, row.size)],
        ["Outcome", (row) => (row.covered ? "Held" : badge("Missed", "bad"))],
      ],
      rows,
    ),
  );
}
