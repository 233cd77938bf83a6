// A field for each of a predictor's features.
import { field, select } from "../parts/blocks.js";
import { el } from "../parts/dom.js";
import { range } from "../parts/format.js";

const MOST_OPTIONS = 200;

export function rowFields(features) {
  const controls = features.map(control);
  const value = ({ type }, { value }) => (value === "" ? null : type === "number" ? Number(value) : value);
  return {
    nodes: features.map((feature, at) => field(feature.name, controls[at], hint(feature))),
    read: () =>
      Object.fromEntries(features.map((feature, at) => [feature.name, value(feature, controls[at])])),
    write: (row) => features.forEach(({ name }, at) => (controls[at].value = row[name] ?? "")),
  };
}

/** It starts at a value that the training rows span. */
function control({ type, levels, low, high }) {
  const middle = low == null ? null : low / 2 + high / 2;
  if (type === "number")
    return el("input", { type: "number", step: "any", value: middle && Number(middle.toPrecision(6)) });
  if (type === "datetime") return el("input", { value: middle && day(middle), placeholder: "2024-01-31" });
  if (levels.length > MOST_OPTIONS) return el("input", { value: levels[0] });
  return select([...levels.map((each) => [each, each]), ["", "(missing)"]]);
}

function hint({ type, low, high }) {
  if (low == null || type === "category") return null;
  return type === "number" ? range({ lower: low, upper: high }) : `${day(low)} to ${day(high)}`;
}

function day(seconds) {
  return new Date(seconds * 1000).toISOString().slice(0, 10);
}
