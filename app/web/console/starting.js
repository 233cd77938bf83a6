// The form that starts an analysis of a dataset.
import { card, field, folded, select } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { alerts, attempt } from "./actions.js";
import { ANALYSES } from "./analyses.js";
import { path, post } from "./api.js";
import { remember, titleOf } from "./titles.js";

export function startingCard(dataset) {
  const roles = roleFields(dataset.columns);
  const built = ANALYSES.map((analysis) => ({ ...analysis, ...analysis.build(dataset) }));
  const fields = el("div", { class: "stack" });
  const failures = alerts();
  let chosen;
  const choose = (analysis) => {
    chosen = analysis;
    const shared = analysis.withoutTarget ? {} : roles;
    fill(fields, el("div", { class: "fields" }, shared.fields, analysis.fields), shared.features);
    fill(failures);
  };
  const option = (analysis, at) =>
    el(
      "label",
      { class: "choice" },
      el("input", { type: "radio", name: "analysis", checked: !at, onchange: () => choose(analysis) }),
      el("strong", {}, analysis.name),
      el("small", {}, analysis.about),
    );
  const onsubmit = attempt("It did not start", failures, async () => {
    const shared = chosen.withoutTarget ? {} : roles.request();
    const request = {
      dataset: dataset.id,
      ...shared,
      ...(await chosen.request(shared.target, roles.task())),
    };
    const job = await post(chosen.route, request);
    const subject = request.target ?? request.statistics.join(", ");
    remember(job.id, `${subject} in ${titleOf(dataset.id) ?? dataset.id}`);
    location.hash = path`/jobs/${job.id}`;
  });
  choose(built[0]);
  return card(
    "Start an analysis",
    null,
    el(
      "form",
      { class: "stack", onsubmit },
      el("div", { class: "choices", role: "radiogroup", "aria-label": "Analysis" }, built.map(option)),
      fields,
      failures,
      el("button", { class: "primary" }, "Start"),
    ),
  );
}

function roleFields(columns) {
  const usable = columns.filter((each) => each.type !== "datetime");
  const task = select([
    ["", "Work it out"],
    ["regression", "Regression: amounts"],
    ["classification", "Classification: classes"],
  ]);
  const boxes = columns.map(({ name }) => el("input", { type: "checkbox", value: name, checked: true }));
  const onchange = () => {
    for (const box of boxes) box.disabled = box.value === target.value;
  };
  const target = select([["", "Choose a column…"], ...usable.map(({ name }) => [name, name])], {
    required: true,
    onchange,
  });
  const tickAll = (text, checked) =>
    el("button", { type: "button", onclick: () => boxes.forEach((box) => (box.checked = checked)) }, text);
  return {
    fields: [field("Target", target, "The column to predict."), field("Task", task)],
    features: folded(
      "Features: every other column, unless you choose",
      el(
        "div",
        { class: "stack" },
        el("div", { class: "actions" }, tickAll("All", true), tickAll("None", false)),
        el(
          "div",
          { class: "ticks" },
          boxes.map((box) => el("label", {}, box, box.value)),
        ),
      ),
    ),
    task: () =>
      task.value ||
      (columns.find((each) => each.name === target.value)?.type === "category"
        ? "classification"
        : "regression"),
    request() {
      const open = boxes.filter((box) => !box.disabled);
      const ticked = open.filter((box) => box.checked).map((box) => box.value);
      if (!ticked.length) throw new Error("Tick at least one feature.");
      // With no list, the service also leaves out identifiers and the columns that have other roles.
      return {
        target: target.value,
        task: task.value || undefined,
        features: ticked.length < open.length ? ticked : undefined,
      };
    },
  };
}
