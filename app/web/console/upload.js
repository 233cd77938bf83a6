// Taking a file, by drop or by choice.
import { field, folded, select } from "../parts/blocks.js";
import { el, fill } from "../parts/dom.js";
import { alerts, failure } from "./actions.js";
import { path, post, query } from "./api.js";
import { remember } from "./titles.js";

export function uploader() {
  const status = el("p", { class: "quiet", role: "status" });
  const failures = alerts();
  let chosen;
  const upload = async (file) => {
    if (!file || zone.ariaBusy) return;
    chosen = file;
    zone.ariaBusy = "true";
    fill(status, `Reading ${file.name}…`);
    fill(failures);
    try {
      const dataset = await post(`/datasets${query(readOptions(form))}`, file);
      remember(dataset.id, file.name);
      if (zone.isConnected) location.hash = path`/datasets/${dataset.id}`;
    } catch (error) {
      fill(failures, failure(`${file.name} was not read`, error));
      options.open = true;
      again.hidden = false;
    }
    fill(status);
    zone.ariaBusy = null;
    input.value = "";
  };
  const input = el("input", { type: "file", class: "unseen", onchange: () => upload(input.files[0]) });
  const dragging = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
    if (event.type === "drop") upload(event.dataTransfer.files[0]);
  };
  const zone = el(
    "label",
    { class: "drop", ondragover: dragging(true), ondragleave: dragging(false), ondrop: dragging(false) },
    input,
    el("strong", {}, "Drop a file here, or choose one"),
    el("span", { class: "quiet" }, "CSV, Excel, Parquet, Arrow or JSON, with a row for each case"),
    status,
  );
  const again = el("button", { hidden: true }, "Read it again");
  const onsubmit = (event) => {
    event.preventDefault();
    upload(chosen);
  };
  const form = el("form", { class: "stack", onsubmit }, optionFields(), again);
  const options = folded("How to read it (needed only if an error asks)", form);
  return el("section", { class: "stack" }, zone, failures, options);
}

function optionFields() {
  const text = (name, placeholder) => field(name, el("input", { name, placeholder }));
  const choice = (name, ...values) =>
    field(name, select([["", "Work it out"], ...values.map((each) => [each, each])], { name }));
  return el(
    "div",
    { class: "fields" },
    choice("separator", "comma", "semicolon", "tab", "pipe"),
    choice("decimal", "point", "comma"),
    choice("date_order", "day_first", "month_first"),
    text("encoding", "windows-1252"),
    text("header_line", "1"),
    text("sheet", "A name or a number"),
    text("types", "zip:category, day:datetime"),
  );
}

function readOptions(form) {
  const { types, ...options } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  return { ...options, types: types?.split(/(?<=:(?:number|category|datetime))\s*,\s*/) };
}
