// Coverage on feedback, and the drift alarm.
import { badge, card, empty, folded, table } from "../parts/blocks.js";
import { axis, band, chart, hover, rule } from "../parts/charts.js";
import { el } from "../parts/dom.js";
import { counted, level, moment, number, percent, percentRange } from "../parts/format.js";

const TITLE = "Live coverage";
const FEWEST_ROWS = 50;

export function liveCard(live) {
  if (!live.rows) {
    const route = el("code", {}, `POST /api/v1/predictors/${live.predictor}/feedback`);
    return card(
      TITLE,
      null,
      empty(
        "No feedback yet. Once rows' true values are known, send them to ",
        route,
        ". Their coverage then shows here, with an alarm if it drifts.",
      ),
    );
  }
  const about =
    `${percent(live.observed)} of ${counted(live.rows, "row")} of feedback were covered at ` +
    `${level(live.confidence)} confidence, and ${percent(live.recent.observed)} of the last ${number(live.recent.rows)}.`;
  const parts = [
    ...live.groups.map((each) => ({
      ...each,
      name: each.seen ? (each.group ?? "Missing") : "Unseen groups",
    })),
    ...live.classes.map((each) => ({ ...each, name: String(each.label) })),
  ];
  return card(
    TITLE,
    about,
    el("p", {}, alarm(live)),
    chart(about, (colours) => figure(live, colours)),
    parts.length > 0 &&
      folded(
        "Show each group or class",
        table(
          "Live coverage by group or class",
          [
            ["Group or class", (row) => row.name],
            ["Rows", (row) => number(row.rows), "number"],
            ["Covered", (row) => percent(row.observed), "number"],
            ["95% interval", (row) => percentRange(row.interval), "number"],
          ],
          parts,
        ),
      ),
  );
}

function alarm({ status, alarm }) {
  if (status === "drifted") {
    return [
      badge("Drifted", "bad"),
      alarm ? ` The alarm fired by row ${number(alarm.fired_by_row)}.` : " Too many recent rows were missed.",
    ];
  }
  const evidence =
    alarm && ` The evidence of drift is ${number(10 ** alarm.log10_evidence, 2)}; the alarm fires at 100.`;
  return [badge("No alarm", "good"), evidence];
}

/** Neighbouring periods joined, since the coverage of a few rows is only noise. */
function points(history) {
  const joined = [];
  let seen = 0;
  for (const { rows, observed, until } of history) {
    if (!joined.length || joined.at(-1).rows >= FEWEST_ROWS) joined.push({ rows: 0, covered: 0 });
    const last = joined.at(-1);
    Object.assign(last, {
      rows: last.rows + rows,
      covered: last.covered + rows * observed,
      x: (seen += rows),
      until,
    });
  }
  return joined;
}

function figure(live, colours) {
  const periods = points(live.history);
  const x = periods.map((each) => each.x);
  const y = periods.map((each) => each.covered / each.rows);
  const aim = live.confidence;
  const chance = periods
    .map(({ rows }) => 2 * Math.sqrt((aim * (1 - aim)) / rows))
    .map((reach) => ({ lower: Math.max(aim - reach, 0), upper: Math.min(aim + reach, 1) }));
  const fired = live.alarm?.fired_by_row;
  return {
    traces: [
      band(x, chance, "Two standard errors around the aim", colours.wash),
      {
        x,
        y,
        name: "Covered",
        mode: "lines+markers",
        line: { color: colours.accent, width: 2 },
        ...hover(
          periods.map(
            (each, at) => `${percent(y[at])} of ${counted(each.rows, "row")}, until ${moment(each.until)}`,
          ),
        ),
      },
    ],
    layout: {
      xaxis: axis("Rows of feedback, in order of arrival", { rangemode: "tozero" }),
      yaxis: axis("Coverage", { tickformat: ".1~%" }),
      shapes: [
        rule("y", aim, colours.quiet),
        ...(fired ? [{ ...rule("x", fired, colours.bad), name: "Alarm", showlegend: true }] : []),
      ],
    },
  };
}
