// One estimate's replicates, with each of its intervals beneath them.
import { card, empty, field, select, table } from "../parts/blocks.js";
import { axis, bars, chart, hover, rowsAxis, rule } from "../parts/charts.js";
import { el, fill } from "../parts/dom.js";
import { counted, level, number, range } from "../parts/format.js";

const NAMES = {
  studentized: "Studentized",
  bca: "BCa",
  percentile: "Percentile",
  basic: "Basic",
  normal: "Normal",
};

/** The interval that a summary shows: BCa, or where there is none, the percentile one. */
export function mainInterval({ intervals }) {
  const key = intervals.bca ? "bca" : "percentile";
  return intervals[key] && { ...intervals[key], name: NAMES[key] };
}

export function replicatesCard(estimates, confidence, first) {
  const body = el("div", { class: "stack" }, replicates(estimates[first], confidence));
  const choice = select(
    estimates.map((each, at) => [at, each.name]),
    {
      onchange: () => fill(body, replicates(estimates[choice.value], confidence)),
    },
  );
  choice.value = first;
  return card(
    "Replicates and intervals",
    "The estimate in each resample. If the intervals disagree much, the rows are too few for any.",
    estimates.length > 1 && el("div", { class: "fields" }, field("Estimate", choice)),
    body,
  );
}

function replicates(estimate, confidence) {
  if (!estimate.histogram) return empty("It has no replicates to draw. The warnings above say why.");
  const all = [
    ...Object.entries(NAMES).map(([key, name]) => ({ name, ends: estimate.intervals[key] })),
    ...[
      ["Wald", estimate.wald],
      ["Sandwich", estimate.sandwich],
    ]
      .filter(([, ends]) => ends)
      .map(([name, ends]) => ({ name, ends, formula: true })),
  ];
  const drawn = all.filter(({ ends }) => ends?.lower != null && ends.upper != null);
  const figure = (colours) => ({
    traces: [
      bars(estimate.histogram, colours.band),
      ...drawn.map(({ name, ends, formula }, at) => ({
        x: [ends.lower, ends.upper],
        y: [at, at],
        yaxis: "y2",
        mode: "lines+markers",
        marker: { size: 7 },
        line: { color: formula ? colours.second : colours.accent, width: 2.5 },
        ...hover(Array(2).fill(`${name}: ${range(ends)}`)),
      })),
    ],
    layout: {
      showlegend: false,
      xaxis: axis(estimate.name, { anchor: "y2" }),
      yaxis: axis("Replicates", { domain: [0.42, 1] }),
      yaxis2: { ...rowsAxis(drawn.map((each) => each.name)), domain: [0, 0.38] },
      shapes: [{ ...rule("x", estimate.estimate, colours.ink), yref: "paper" }],
    },
  });
  const stray = ({ ends }) => {
    const error = ends?.monte_carlo_error;
    return error ? `± ${number(error.lower, 2)}, ± ${number(error.upper, 2)}` : number(null);
  };
  return [
    chart(`A histogram of the replicates of ${estimate.name}`, figure, 460),
    estimate.failed_replicates > 0 &&
      el("p", { class: "failure" }, `${counted(estimate.failed_replicates, "replicate")} gave no value.`),
    table(
      "Intervals",
      [
        ["Method", (row) => row.name],
        [`${level(confidence)} interval`, (row) => range(row.ends), "number"],
        ["Monte Carlo error of the ends", stray, "number"],
      ],
      all,
    ),
  ];
}
