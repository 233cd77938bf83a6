// Short names for models, and for the candidates of a cross-validation.
import { number, words } from "../parts/format.js";

export function modelName(model) {
  if (model.estimator) return words(model.estimator);
  return model.artifact ?? (model.upstream ? `upstream ${model.upstream}` : "in your own columns");
}

/** Candidates that share a model and the names of its settings, in order; each is named by what sets it apart. */
export function families({ candidates, features }) {
  // A candidate with all of the request's features lists none, yet belongs with its subsets.
  const withSubsets = new Set(
    candidates.filter((each) => each.features).map((each) => modelName(each.model)),
  );
  const found = new Map();
  candidates.forEach((candidate, index) => {
    const settings = settingsOf(
      candidate.model,
      withSubsets.has(modelName(candidate.model)) && (candidate.features ?? features),
    );
    const key = JSON.stringify([modelName(candidate.model), Object.keys(settings)]);
    if (!found.has(key)) found.set(key, { name: modelName(candidate.model), members: [] });
    found.get(key).members.push({ ...candidate, index, settings });
  });
  return [...found.values()].map(({ name, members }) => {
    const differs = (key) => new Set(members.map((each) => JSON.stringify(each.settings[key]))).size > 1;
    for (const member of members) {
      const told = Object.entries(member.settings).map(([key, value]) => `${words(key)} ${written(value)}`);
      member.name = [name, ...told].join(", ");
    }
    return { name, members, varied: Object.keys(members[0].settings).filter(differs) };
  });
}

function settingsOf(model, features) {
  const steps = (model.steps ?? []).map(({ step, ...options }) => options);
  return Object.assign({}, ...steps, model.params, features && { features });
}

function written(value) {
  if (typeof value === "number") return number(value, 3);
  return Array.isArray(value)
    ? value.join(" + ")
    : value && typeof value === "object"
      ? JSON.stringify(value)
      : String(value);
}
