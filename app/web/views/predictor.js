// A predictor: its promise, and the evidence for it.
import { card, empty, headline, page, warnings } from "../parts/blocks.js";
import { counted, level, number, percent, words } from "../parts/format.js";
import { coverageCards, meanSize, sizeName } from "./coverage.js";
import { examplesCard } from "./examples.js";
import { liveCard } from "./live.js";
import { modelName } from "./models.js";
import { promise, smallPrint } from "./promise.js";

/** `trying` is a card that only the console has. */
export function predictorView(predictor, { title, live, actions, trying }) {
  const { name, version, method, score, guarantee, report, request } = predictor;
  const model = request.candidates
    ? "chosen by cross-validation"
    : modelName(request.model ?? { estimator: "auto" });
  const about = `Version ${version} · model ${model} · method ${words(method)} · score ${words(score)}`;
  return page(
    { kind: title ? `Predictor ${name}` : "Predictor", title: title ?? name, about, actions },
    warnings([...live.warnings, ...(report?.warnings ?? [])]),
    headline(
      promise(predictor, guarantee),
      smallPrint(guarantee, live.status === "drifted"),
      figures(predictor, live),
    ),
    report && examplesCard(predictor),
    trying,
    report ? coverageCards(predictor) : unjudged(predictor),
    liveCard(live),
  );
}

function figures(predictor, live) {
  const { report, calibration_rows } = predictor;
  const judged = report?.overall.find((each) => each.confidence === report.confidence);
  const at = judged && `at ${level(judged.confidence)} confidence`;
  return [
    judged && [
      report.right_by_construction ? "Calibration rows covered" : "Test rows covered",
      percent(judged.coverage),
      at,
    ],
    judged && [sizeName(predictor), meanSize(judged), at],
    [
      "Calibration rows",
      number(calibration_rows),
      report && `and ${counted(report.training_rows, "training row")}`,
    ],
    live.rows && ["Live coverage", percent(live.observed), `of ${counted(live.rows, "row")} of feedback`],
  ].filter(Boolean);
}

function unjudged({ recalibrated_from: source }) {
  const origin =
    source &&
    `It was recalibrated from version ${source.version}, on ${counted(source.rows, "row")} of feedback. `;
  return card(
    "Held-out rows",
    null,
    empty(origin, "No rows were held out to judge it, so its live coverage is the evidence."),
  );
}
