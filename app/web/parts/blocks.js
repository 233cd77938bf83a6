// The pieces that every page is made of.
import { el } from "./dom.js";
import { capital, counted, words } from "./format.js";

const ROWS_IN_VIEW = 11;

export function page({ kind, title, about, actions }, ...children) {
  const heading = el(
    "div",
    {},
    kind && el("p", { class: "kind" }, kind),
    el("h1", { tabindex: -1 }, title),
    about && el("p", { class: "quiet" }, about),
  );
  return el("div", { class: "page" }, el("header", { class: "heading" }, heading, actions), children);
}

export function card(title, about, ...children) {
  return el(
    "section",
    { class: "card" },
    el("h2", {}, title),
    about && el("p", { class: "quiet" }, about),
    children,
  );
}

export function sideBySide(...cards) {
  return el("div", { class: "pair" }, cards);
}

/** A result in one sentence, then its small print, and its figures as [name, value, note]. */
export function headline(sentence, smallPrint, figures = []) {
  const figure = ([name, value, note]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, value), note && el("dd", { class: "quiet" }, note));
  return el(
    "section",
    { class: "card headline" },
    el("p", { class: "sentence" }, sentence),
    el("p", { class: "quiet" }, smallPrint),
    figures.length > 0 && el("dl", { class: "figures" }, figures.map(figure)),
  );
}

export function strong(text) {
  return el("strong", {}, text);
}

export function badge(text, tone = "") {
  return el("span", { class: `badge ${tone}` }, text);
}

export function notice(tone, title, ...text) {
  return el(
    "div",
    { class: `notice ${tone}` },
    strong(title),
    text.map((each) => el("p", {}, each)),
  );
}

export function warnings(list) {
  const codes = [...new Set(list.map((each) => each.code))];
  const messages = (code) => list.filter((each) => each.code === code).map((each) => capital(each.message));
  const one = (code) => notice(code === "drifted" ? "bad" : "warn", capital(words(code)), ...messages(code));
  return list.length > 0 && el("section", { class: "stack", "aria-label": "Warnings" }, codes.map(one));
}

export function empty(...text) {
  return el("p", { class: "empty" }, text);
}

export function folded(summary, ...children) {
  return el("details", {}, el("summary", {}, summary), children);
}

/** Each column is [heading, cell of a row, class]; the class "number" aligns right. */
export function table(label, columns, rows) {
  const heading = ([name, , style]) => el("th", { scope: "col", class: style }, name);
  const line = (row) =>
    el(
      "tr",
      {},
      columns.map(([, cell, style]) => el("td", { class: style }, cell(row))),
    );
  const box = el(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, rows.map(line))),
  );
  return [
    box,
    rows.length > ROWS_IN_VIEW &&
      el("small", {}, `${counted(rows.length, "row")} in all. Scroll for the rest.`),
  ];
}

export function leftOut(count, noun) {
  return (
    count > 0 &&
    el("p", { class: "quiet" }, `Not shown: ${counted(count, noun)}. The API's answer has them all.`)
  );
}

export function field(label, control, hint) {
  return el("label", { class: "field" }, el("span", {}, label), control, hint && el("small", {}, hint));
}

/** Each option is [value, text]. */
export function select(options, attributes = {}) {
  return el(
    "select",
    attributes,
    options.map(([value, text]) => el("option", { value }, text)),
  );
}
