// A bootstrap of statistics, or of a model's coefficients.
import { card, headline, leftOut, page, strong, table, warnings } from "../parts/blocks.js";
import { axis, chart, hover, rowsAxis, rowsHeight, rule, whiskers } from "../parts/charts.js";
import { counted, digitsFor, level, number, range } from "../parts/format.js";
import { mainInterval, replicatesCard } from "./replicates.js";

const MOST_DRAWN = 40;
const NO_GUARANTEE = "A bootstrap's intervals are approximate: none has a guarantee for a finite sample.";

export function bootstrapView(result, { title, actions }) {
  const { estimates, confidence, resampling } = result;
  const about =
    `${counted(result.rows, "row")} · ${counted(result.replicates, "replicate")} · ` +
    `resampling ${resampling.scheme}${resampling.column ? ` of ${resampling.column}` : ""} · seed ${result.seed}`;
  const compared = estimates.filter((each) => each.wald && each.standard_error > 0 && mainInterval(each));
  const first = estimates.length > 1 && estimates[0].name === "intercept" ? 1 : 0;
  const means = result.at.map((each) => each.fitted_mean);
  return page(
    { kind: title && "Bootstrap", title: title ?? "Bootstrap", about, actions },
    warnings(result.warnings),
    compared.length ? aboutCoefficients(compared, result) : aboutOne(estimates[first], confidence),
    compared.length > 0 && coefficientsCard(compared, confidence),
    estimates.length > 1 && card("Estimates", null, estimatesTable(estimates, confidence)),
    replicatesCard([...estimates, ...means], confidence, first),
    means.length > 0 &&
      card(
        "At given rows",
        "The mean's interval will not hold a new target.",
        table(
          "At given rows",
          [
            ["Row", (row) => row.fitted_mean.name],
            ["Fitted mean", (row) => number(row.fitted_mean.estimate), "number"],
            ["Interval for the mean", (row) => range(mainInterval(row.fitted_mean)), "number"],
            ["Interval for a new target", (row) => range(row.new_target), "number"],
          ],
          result.at,
        ),
      ),
  );
}

function aboutOne(estimate, confidence) {
  const interval = mainInterval(estimate);
  if (!interval) return headline([strong(estimate.name), " has no interval."], "The warnings above say why.");
  const value = number(estimate.estimate, digitsFor(interval));
  return headline(
    [
      strong(estimate.name),
      ` is ${value}; with ${level(confidence)} confidence, it lies in the range `,
      strong(range(interval)),
      ".",
    ],
    `That is the ${interval.name} interval. ${NO_GUARANTEE}`,
    [
      ["Estimate", value],
      ["Standard error", number(estimate.standard_error, 3)],
      ["Bias", number(estimate.bias, 2)],
    ],
  );
}

function aboutCoefficients(estimates, { confidence, modelled_class }) {
  const clear = estimates
    .map(mainInterval)
    .filter(({ lower, upper }) => (lower ?? 0) > 0 || (upper ?? 0) < 0).length;
  const scale = modelled_class == null ? "" : `Coefficients are of the log-odds of ${modelled_class}. `;
  return headline(
    [
      `The ${level(confidence)} interval leaves out 0 for `,
      strong(`${clear} of ${counted(estimates.length, "coefficient")}`),
      ".",
    ],
    `${scale}Each interval is for one coefficient alone. ${NO_GUARANTEE}`,
  );
}

function coefficientsCard(estimates, confidence) {
  const rows = estimates.slice(0, MOST_DRAWN);
  const scaled = (value, row) => (value == null ? null : value / row.standard_error);
  const dots = (name, endsOf, shift, color, symbol) => {
    const x = rows.map((row) => scaled(row.estimate, row));
    const ends = rows.map((row) => ({
      lower: scaled(endsOf(row).lower, row),
      upper: scaled(endsOf(row).upper, row),
    }));
    return {
      x,
      y: rows.map((_, at) => at + shift),
      name,
      mode: "markers",
      marker: { color, symbol, size: 8 },
      error_x: whiskers(x, ends, color),
      ...hover(rows.map((row) => `${row.name}, ${name}: ${range(endsOf(row))}`)),
    };
  };
  const figure = (colours) => ({
    traces: [
      dots("Bootstrap", mainInterval, -0.15, colours.accent, "circle"),
      dots("Wald", (row) => row.wald, 0.15, colours.second, "diamond"),
    ],
    layout: {
      xaxis: axis("In bootstrap standard errors", { rangemode: "tozero" }),
      yaxis: rowsAxis(rows.map((row) => row.name)),
      shapes: [rule("x", 0, colours.quiet)],
    },
  });
  const about =
    `${level(confidence)} intervals, scaled so that columns of any unit share one axis. ` +
    "Wald's trust the model; where they differ from the bootstrap's, doubt it.";
  return card(
    "Wald beside bootstrap",
    about,
    chart("Wald beside bootstrap", figure, rowsHeight(rows.length, 40)),
    leftOut(estimates.length - rows.length, "coefficient"),
  );
}

function estimatesTable(estimates, confidence) {
  const bootstrapped = (row) => [
    range(mainInterval(row)),
    !row.intervals.bca && row.intervals.percentile && " (percentile)",
  ];
  const wald = [
    ["Wald SE", (row) => number(row.wald?.standard_error, 3), "number"],
    [`Wald ${level(confidence)}`, (row) => range(row.wald), "number"],
  ];
  return table(
    "Estimates",
    [
      ["Name", (row) => row.name],
      ["Estimate", (row) => number(row.estimate, digitsFor(mainInterval(row) ?? {})), "number"],
      ["Bootstrap SE", (row) => number(row.standard_error, 3), "number"],
      [`BCa ${level(confidence)}`, bootstrapped, "number"],
      ...(estimates.some((each) => each.wald) ? wald : []),
    ],
    estimates,
  );
}
