// Candidates' errors: a curve along each setting that was varied, and the different models side by side.
import { card, leftOut } from "../parts/blocks.js";
import { axis, band, chart, hover, rowsAxis, rowsHeight, rule, whiskers } from "../parts/charts.js";
import { capital, number, words } from "../parts/format.js";

const MOST_CURVES = 6;
const MOST_ROWS = 30;

export function errorCards(result, families, lossName) {
  const sign = result.higher_is_better ? -1 : 1;
  const byError = (a, b) => sign * (a.error - b.error);
  const chosen = (each) => each.index === result.best || each.index === result.one_standard_error;
  const scored = families.map((family) => ({
    ...family,
    members: family.members.filter((each) => each.error != null),
  }));
  const curves = scored.filter(isCurve).slice(0, MOST_CURVES);
  const rivals = scored.flatMap((family) =>
    curves.includes(family)
      ? [...family.members].sort(byError).filter((each, at) => !at || chosen(each))
      : family.members,
  );
  const rows = rivals.sort(byError).filter((each, at) => at < MOST_ROWS || chosen(each));
  const best = result.candidates[result.best];
  const drawing = { result, lossName, byError, limit: best.error + sign * (best.standard_error ?? 0) };
  return [
    curves.map((family) => curveCard(family, drawing)),
    (families.length > 1 || !curves.length) && rivalsCard(rows, rivals.length - rows.length, drawing),
  ];
}

function isCurve({ members, varied }) {
  return (
    members.length > 1 &&
    varied.length === 1 &&
    members.every((each) => typeof position(each, varied[0]) === "number")
  );
}

function position({ settings }, setting) {
  return setting === "features" ? settings.features.length : settings[setting];
}

function spread({ error, standard_error }) {
  return { lower: error - (standard_error ?? 0), upper: error + (standard_error ?? 0) };
}

function told(candidates) {
  return hover(
    candidates.map((each) => `${each.name}: ${number(each.error)} ± ${number(each.standard_error, 3)}`),
  );
}

/** Rings around the two choices, where they are among these candidates. */
function choices(result, candidates, place, colours) {
  const ring = (index, name, symbol, color, size) =>
    candidates
      .filter((each) => each.index === index)
      .map((each) => {
        const [x, y] = place(each);
        return {
          x: [x],
          y: [y],
          name,
          mode: "markers",
          marker: { symbol, color, size, line: { width: 2.5 } },
          hoverinfo: "skip",
        };
      });
  return [
    ...ring(result.best, "Best", "circle-open", colours.ink, 15),
    ...ring(result.one_standard_error, "One-standard-error choice", "diamond-open", colours.second, 19),
  ];
}

function curveCard({ name, members, varied: [setting] }, { result, lossName, limit, byError }) {
  const value = (each) => position(each, setting);
  // Of several subsets of one size, the curve passes through the best.
  const points = [...members]
    .sort((a, b) => value(a) - value(b) || byError(a, b))
    .filter((each, at, all) => !at || value(each) !== value(all[at - 1]));
  const along = setting === "features" ? "number of features" : words(setting);
  const x = points.map(value);
  const scale =
    x[0] > 0 && x.at(-1) / x[0] > 50
      ? { type: "log", dtick: 1, tickformat: "~g" }
      : x.length <= 12 && { tickvals: x };
  const figure = (colours) => ({
    traces: [
      band(x, points.map(spread), "± one standard error", colours.wash),
      {
        x,
        y: points.map((each) => each.training_error),
        name: "On training rows",
        mode: "lines",
        line: { color: colours.quiet, width: 1.5, dash: "dot" },
        hoverinfo: "skip",
      },
      {
        x,
        y: points.map((each) => each.error),
        name: "Held out",
        mode: "lines+markers",
        line: { color: colours.accent, width: 2 },
        marker: { size: 5 },
        ...told(points),
      },
      ...choices(result, members, (each) => [value(each), each.error], colours),
    ],
    layout: {
      xaxis: axis(along, scale),
      yaxis: axis(capital(lossName)),
      shapes: [rule("y", limit, colours.second)],
    },
  });
  const title = `Error curve: ${name}, by ${along}`;
  return card(title, "The dashed line is one standard error from the best.", chart(title, figure, 380));
}

function rivalsCard(rows, omitted, { result, lossName, limit }) {
  const x = rows.map((each) => each.error);
  const figure = (colours) => ({
    traces: [
      {
        x,
        y: rows.map((_, at) => at),
        name: "Held out ± one standard error",
        mode: "markers",
        ...told(rows),
        marker: { color: colours.accent, size: 8 },
        error_x: whiskers(x, rows.map(spread), colours.accent),
      },
      ...choices(result, rows, (each) => [each.error, rows.indexOf(each)], colours),
    ],
    layout: {
      xaxis: axis(capital(lossName)),
      yaxis: rowsAxis(rows.map((each) => each.name)),
      shapes: [rule("x", limit, colours.second)],
    },
  });
  const about = "Best first. The dashed line is one standard error from the best.";
  return card(
    "Models side by side",
    about,
    chart("Models side by side", figure, rowsHeight(rows.length, 36)),
    leftOut(omitted, "worse candidate"),
  );
}
