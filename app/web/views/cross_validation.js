// A cross-validation: which candidate to pick, and why.
import { badge, card, headline, leftOut, page, strong, table, warnings } from "../parts/blocks.js";
import { el } from "../parts/dom.js";
import { capital, counted, number, words } from "../parts/format.js";
import { errorCards } from "./error_curves.js";
import { families } from "./models.js";

const MOST_ROWS = 200;
const LOSSES = {
  squared: "mean squared error",
  absolute: "mean absolute error",
  misclassification: "share misclassified",
  r2: "R²",
  auc: "AUC",
};
const CRITERIA = {
  degrees_of_freedom: "df",
  aic: "AIC",
  aicc: "AICc",
  bic: "BIC",
  cp: "Cp",
  gcv: "GCV",
  leave_one_out: "Leave one out",
};

export function crossValidationView(result, { title, actions }) {
  const grouped = families(result);
  const candidates = grouped.flatMap((family) => family.members).sort((a, b) => a.index - b.index);
  const lossName = LOSSES[result.loss] ?? words(result.loss);
  const about = [
    counted(result.rows, "row"),
    counted(result.features.length, "feature"),
    counted(candidates.length, "candidate"),
    counted(result.folds, candidates.some((each) => each.bootstrap) ? "resample" : "fold"),
    `seed ${result.seed}`,
  ].join(" · ");
  return page(
    { kind: title && "Cross-validation", title: title ?? "Cross-validation", about, actions },
    warnings(result.warnings),
    verdict(result, candidates, lossName),
    errorCards(result, grouped, lossName),
    criteriaCard(result, candidates),
  );
}

function verdict(result, candidates, lossName) {
  const best = candidates[result.best];
  const simplest = candidates[result.one_standard_error];
  const sentence =
    best === simplest
      ? [strong(capital(best.name)), " does best, and nothing simpler comes within one standard error."]
      : [
          strong(capital(best.name)),
          " does best; ",
          strong(simplest.name),
          " is the simplest within one standard error.",
        ];
  const figure = (name, { error, standard_error }) => [name, number(error), `± ${number(standard_error, 3)}`];
  const caution =
    candidates.length > 1 && !result.nested
      ? " The best of many looks better than it is, since it was chosen for that."
      : "";
  return headline(
    sentence,
    `Compared by ${lossName} on held-out rows.${caution}`,
    [
      figure("Best", best),
      best !== simplest && figure("One-standard-error choice", simplest),
      ...Object.entries(result.nested ?? {}).map(([rule, each]) =>
        figure(`Choosing by ${words(rule)}, nested`, each),
      ),
    ].filter(Boolean),
  );
}

function criteriaCard(result, candidates) {
  const { picks } = result.agreement;
  const picked = new Set([result.best, result.one_standard_error, ...Object.values(picks)]);
  const rows = candidates.filter((each) => each.index < MOST_ROWS || picked.has(each.index));
  const marked = (text, isPick) => (isPick ? el("mark", {}, text) : text);
  const criteria = Object.entries(CRITERIA).filter(([key]) =>
    rows.some((each) => each.criteria[key] != null),
  );
  const name = (row) => [
    row.name,
    " ",
    row.index === result.best && badge("Best", "good"),
    " ",
    row.index === result.one_standard_error && badge("One SE", "warn"),
    row.failure && el("p", { class: "failure" }, `Failed: ${row.failure.detail}`),
  ];
  const columns = [
    ["#", (row) => row.index, "number"],
    ["Candidate", name],
    ["Held out", (row) => marked(number(row.error), row.index === result.best), "number"],
    ["± SE", (row) => number(row.standard_error, 3), "number"],
    ["Training", (row) => number(row.training_error), "number"],
    ...criteria.map(([key, heading]) => [
      heading,
      (row) => marked(number(row.criteria[key], 5), picks[key] === row.index),
      "number",
    ]),
  ];
  const choices = criteria
    .filter(([key]) => picks[key] != null)
    .map(([key, heading]) => `${heading} picks #${picks[key]}`);
  const about = choices.length
    ? `Criteria come from one fit to all rows; less is better. ${choices.join(", ")}.`
    : "Information criteria are only for linear models.";
  return card(
    "Candidates and criteria",
    about,
    table("Candidates and criteria", columns, rows),
    leftOut(candidates.length - rows.length, "candidate"),
  );
}
