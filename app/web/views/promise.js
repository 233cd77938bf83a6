// A guarantee in plain words.
import { strong } from "../parts/blocks.js";
import { level } from "../parts/format.js";

const ASSUMPTIONS = {
  exchangeability: "new rows are like the calibration rows",
  "exchangeability of groups": "each new row is of a new group, like the calibration's groups",
};

export function promise(predictor, guarantee) {
  if (guarantee.coverage == null) return [strong("Nothing is promised"), " for this predictor's answers."];
  const answer = predictor.task === "regression" ? "interval" : "set";
  const share = strong(
    `${guarantee.scope === "long_run" ? "about" : "at least"} ${level(guarantee.coverage)}`,
  );
  const where = {
    marginal: "of new rows",
    per_group: `of new rows in each group of ${grouping(predictor.request)}`,
    per_class: "of new rows in each class",
    long_run: "of rows in the long run",
  }[guarantee.scope];
  return [`The ${answer} holds the true `, strong(predictor.target), " for ", share, ` ${where}.`];
}

export function smallPrint({ coverage, scope, assumes, assurance }, drifted) {
  if (drifted)
    return "Feedback shows that new rows are missed too often. Recalibrate, or calibrate on new data.";
  if (coverage == null) return `Its answers assume ${assumes}, and no proof covers that.`;
  if (scope === "long_run")
    return "That needs feedback for every row, and says nothing of one row or one week.";
  const chance = assurance ? ` It holds for ${level(assurance)} of calibration sets.` : "";
  return `That is an average over rows, not a promise for each one, and holds if ${ASSUMPTIONS[assumes] ?? assumes}.${chance}`;
}

function grouping({ group_by }) {
  return typeof group_by === "string" ? group_by : (group_by?.column ?? "the prediction");
}
