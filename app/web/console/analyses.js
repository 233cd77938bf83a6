// The analyses that the console starts. `build` gives one's own fields, and a function for its part of the request.
import { field, select } from "../parts/blocks.js";
import { el } from "../parts/dom.js";
import { capital, words } from "../parts/format.js";
import { get, query } from "./api.js";

const ESTIMATORS = ["gradient_boosting", "random_forest", "linear", "logistic"];
const LINEAR = { regression: "linear", classification: "logistic" };
const TREES = [{ estimator: "random_forest" }, { estimator: "gradient_boosting" }];
const COMPARISONS = {
  "Linear against trees": (task) => [{ estimator: LINEAR[task] }, ...TREES],
  "Lasso penalties": (task) => [penalised(task, "lasso", 1)],
  "Ridge penalties": (task) => [penalised(task, "ridge", 0)],
  "Polynomial degrees, 1 to 5": (task) => [{ estimator: LINEAR[task], grid: { degree: [1, 2, 3, 4, 5] } }],
  "Tree depths": () => [{ estimator: "decision_tree", grid: { max_depth: [1, 2, 3, 4, 6, 8, 12] } }],
};

export const ANALYSES = [
  {
    name: "Calibrate",
    about: "Intervals or sets for new rows, with a guarantee.",
    route: "/calibrations",
    build({ columns }) {
      const name = el("input", { maxlength: 100, placeholder: "After the target" });
      const model = select([
        ["auto", "Auto: search for the tightest"],
        ...ESTIMATORS.map((each) => [each, capital(words(each))]),
      ]);
      const group = optionalColumn(columns, "category", "All rows together");
      const time = optionalColumn(columns, "datetime", "No: any order");
      return {
        fields: [
          field("Model", model),
          field("Predictor's name", name, "A name in use gets a new version."),
          group.length > 1 && field("Guarantee in each group of", group),
          time.length > 1 && field("A series in time, by", time),
        ],
        request: async (target) => ({
          name: name.value.trim() || (await freeName(target)),
          model: { estimator: model.value },
          group_by: group.value || undefined,
          time_column: time.value || undefined,
        }),
      };
    },
  },
  {
    name: "Cross-validate",
    about: "Compare models on held-out rows, and pick one.",
    route: "/cross-validations",
    build() {
      const comparison = select(Object.keys(COMPARISONS).map((each) => [each, each]));
      const folds = el("input", { type: "number", min: 2, value: 10, required: true });
      return {
        fields: [field("Compare", comparison), field("Folds", folds)],
        request: (_, task) => ({
          candidates: COMPARISONS[comparison.value](task),
          folds: folds.valueAsNumber,
        }),
      };
    },
  },
  {
    name: "Bootstrap a model",
    about: "How sure a linear model's coefficients are.",
    route: "/bootstraps",
    build() {
      const resampling = resamplingFields();
      return {
        fields: resampling.fields,
        request: (_, task) => ({
          ...resampling.request(),
          model: { estimator: LINEAR[task] },
          task: undefined,
        }),
      };
    },
  },
  {
    name: "Bootstrap a statistic",
    about: "How sure a mean, median, ratio or correlation is.",
    route: "/bootstraps",
    withoutTarget: true,
    build({ columns }) {
      const column = columns.findLast((each) => each.type === "number")?.name;
      const written = column && (/^[a-z]\w*$/i.test(column) ? column : `\`${column.replaceAll("`", "``")}\``);
      const statistics = el(
        "textarea",
        { rows: 3, required: true, spellcheck: "false" },
        column && `mean(${written})`,
      );
      const resampling = resamplingFields();
      const hint = "Such as median(x), corr(x, y) or mean(x where g == 'a') / mean(x).";
      return {
        fields: [field("Statistics, one a line", statistics, hint), resampling.fields],
        request: () => ({
          ...resampling.request(),
          statistics: statistics.value.split("\n").filter((line) => line.trim()),
        }),
      };
    },
  },
];

/** A name that nobody chose must not take over a predictor that is in use. */
async function freeName(target) {
  const stem =
    target
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[_.-]+|-+$/g, "")
      .slice(0, 90) || "predictor";
  const { items } = await get(`/predictors${query({ after: stem.slice(0, -1), limit: 1000 })}`);
  let name = stem;
  for (let count = 2; items.some((each) => each.name === name); count++) name = `${stem}-${count}`;
  return name;
}

function penalised(task, estimator, l1_ratio) {
  if (task === "regression") return { estimator, grid: { alpha: "path" } };
  return {
    estimator: "logistic",
    params: { l1_ratio },
    grid: { C: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10] },
  };
}

function optionalColumn(columns, type, none) {
  return select([
    ["", none],
    ...columns.filter((each) => each.type === type).map(({ name }) => [name, name]),
  ]);
}

function resamplingFields() {
  const replicates = el("input", { type: "number", min: 1, value: 2000, required: true });
  const confidence = select([
    [0.95, "95%"],
    [0.9, "90%"],
    [0.99, "99%"],
  ]);
  return {
    fields: [field("Replicates", replicates), field("Confidence", confidence)],
    request: () => ({ replicates: replicates.valueAsNumber, confidence: Number(confidence.value) }),
  };
}
