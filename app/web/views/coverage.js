// How often held-out rows were covered: at each confidence, and in each slice.
import { badge, card, folded, leftOut, sideBySide, table } from "../parts/blocks.js";
import { axis, bars, chart, hover, rowsAxis, rowsHeight, rule, whiskers } from "../parts/charts.js";
import { counted, level, number, percent, percentRange } from "../parts/format.js";

const MOST_SLICES = 40;
const MOST_LEFT_OUT = 0.005;
const COLUMNS = [
  ["Rows", (row) => number(row.rows), "number"],
  ["Covered", (row) => percent(row.coverage), "number"],
  ["95% interval", (row) => percentRange(row.coverage_interval), "number"],
];

export function sizeName({ task }) {
  return task === "regression" ? "Mean width" : "Mean set size";
}

export function meanSize({ mean_width, mean_set_size }) {
  const size = mean_width ?? mean_set_size;
  return size == null ? "Unbounded" : number(size, 3);
}

export function coverageCards(predictor) {
  return [sideBySide(levelsCard(predictor), sizesCard(predictor)), slicesCard(predictor)];
}

function levelsCard(predictor) {
  const { overall, right_by_construction } = predictor.report;
  const x = overall.map((each) => each.confidence);
  const dots = (found, name, color, symbol) => {
    const y = found.map((each) => each.coverage);
    const error_y = whiskers(
      y,
      found.map((each) => each.coverage_interval),
      color,
    );
    return {
      x,
      y,
      name,
      error_y,
      mode: "markers",
      marker: { color, symbol, size: 9 },
      ...hover(y.map(percent)),
    };
  };
  const textbook = overall.map((each) => each.normal_theory);
  const about = right_by_construction
    ? "Judged on calibration rows, these agree by construction. The slices below are the evidence."
    : "Judged on the test dataset. Points should lie on or above the line.";
  const figure = (colours) => ({
    traces: [
      {
        x,
        y: x,
        name: "As asked",
        mode: "lines",
        line: { color: colours.quiet, dash: "dash", width: 1.5 },
        hoverinfo: "skip",
      },
      textbook.every(Boolean) && dots(textbook, "Textbook t interval", colours.second, "diamond-open"),
      dots(overall, "Covered", colours.accent, "circle"),
    ].filter(Boolean),
    layout: {
      xaxis: axis("Confidence", { tickvals: x, ticktext: x.map(level) }),
      yaxis: axis("Coverage", { tickformat: ".1~%" }),
    },
  });
  const columns = [
    ["Confidence", (row) => level(row.confidence)],
    ...COLUMNS,
    [sizeName(predictor), meanSize, "number"],
  ];
  return card(
    "Coverage against confidence",
    about,
    chart("Coverage against confidence", figure),
    folded("Show the figures", table("Coverage against confidence", columns, overall)),
  );
}

function sizesCard(predictor) {
  const { task, score, request, report } = predictor;
  const numbers = task === "regression";
  const title = numbers ? "Widths" : "Set sizes";
  // Such widths differ only by the tenth that judged the row, and a histogram would show that noise.
  const constant = ["absolute", "signed"].includes(score) && !request.group_by && !request.transform;
  if (constant || !report.sizes) {
    const figure = (colours) => ({
      traces: [
        {
          type: "bar",
          x: report.overall.map((each) => level(each.confidence)),
          marker: { color: colours.band },
          y: report.overall.map((each) => each.mean_width ?? each.mean_set_size),
          hoverinfo: "none",
          text: report.overall.map(meanSize),
          textposition: "outside",
          cliponaxis: false,
        },
      ],
      layout: {
        xaxis: axis("Confidence", { type: "category" }),
        yaxis: axis(sizeName(predictor)),
        bargap: 0.45,
      },
    });
    const about = `${constant ? "This score gives all rows about the same width. " : ""}More confidence costs wider answers.`;
    return card(title, about, chart(`${title} by confidence`, figure));
  }
  const { shown, beyond } = numbers ? withoutTail(report.sizes) : { shown: report.sizes };
  const figure = (colours) => ({
    traces: [bars(shown, colours.band)],
    layout: {
      xaxis: numbers
        ? axis("Width")
        : axis("Labels in the set", { dtick: Math.ceil(report.sizes.counts.length / 12) }),
      yaxis: axis("Rows"),
    },
  });
  const about =
    `At ${level(report.confidence)} confidence. The harder a row is to predict, the ` +
    `${numbers ? "wider its interval" : "larger its set"} should be.` +
    (beyond ? ` Not drawn: ${counted(beyond, "row")} wider than ${number(shown.edges.at(-1), 3)}.` : "");
  return card(title, about, chart(`A histogram of ${title.toLowerCase()}`, figure));
}

/** A few very wide intervals would squeeze all the others into a corner. */
function withoutTail({ edges, counts }) {
  const most = MOST_LEFT_OUT * counts.reduce((sum, count) => sum + count);
  let end = counts.length;
  let beyond = 0;
  while (beyond + counts[end - 1] <= most) beyond += counts[--end];
  return { shown: { edges: edges.slice(0, end + 1), counts: counts.slice(0, end) }, beyond };
}

function slicesCard(predictor) {
  const { slices, confidence } = predictor.report;
  const worst = new Set([...slices].sort((a, b) => a.p_value - b.p_value).slice(0, MOST_SLICES));
  const rows = slices.filter((each) => worst.has(each)).map((each, at) => ({ ...each, at }));
  const by = (each) => (each.kind === "prediction" && predictor.labels ? "top probability" : each.by);
  const name = (each) => `${by(each)}: ${each.value ?? "missing"}`;
  const dots = (some, label, color, symbol) => {
    const x = some.map((each) => each.coverage);
    return {
      x,
      y: some.map((each) => each.at),
      name: label,
      mode: "markers",
      marker: { color, symbol, size: 9 },
      error_x: whiskers(
        x,
        some.map((each) => each.coverage_interval),
        color,
      ),
      ...hover(
        some.map((each) => `${name(each)}: ${percent(each.coverage)} of ${counted(each.rows, "row")}`),
      ),
    };
  };
  const figure = (colours) => ({
    traces: [
      dots(
        rows.filter((each) => !each.short),
        "Covered",
        colours.accent,
        "circle",
      ),
      dots(
        rows.filter((each) => each.short),
        "Short beyond chance",
        colours.bad,
        "x",
      ),
    ],
    layout: {
      xaxis: axis("Coverage", { tickformat: ".1~%" }),
      yaxis: rowsAxis(rows.map(name)),
      shapes: [rule("x", confidence, colours.quiet)],
    },
  });
  const about = `An average can hide rows that are often missed. Bars are 95% intervals; the line is ${level(confidence)}.`;
  const columns = [
    ["Slice", (row) => [name(row), " ", row.short && badge("Short", "bad")]],
    ...COLUMNS,
    [sizeName(predictor), meanSize, "number"],
  ];
  return (
    rows.length > 0 &&
    card(
      "Coverage by slice",
      about,
      chart("Coverage by slice", figure, rowsHeight(rows.length)),
      leftOut(slices.length - rows.length, "better covered slice"),
      folded("Show the figures", table("Coverage by slice", columns, slices)),
    )
  );
}
