// A downloaded report: the console's views of one result, which the file itself holds.
import { el } from "./parts/dom.js";
import { moment } from "./parts/format.js";
import { bootstrapView } from "./views/bootstrap.js";
import { crossValidationView } from "./views/cross_validation.js";
import { predictorView } from "./views/predictor.js";

const VIEWS = { predictor: predictorView, cross_validation: crossValidationView, bootstrap: bootstrapView };

addEventListener("DOMContentLoaded", () => {
  const { kind, result, title, live, made_at } = JSON.parse(document.getElementById("content").textContent);
  const footer = el("footer", {}, `Made by giveortake on ${moment(made_at)}. It will not update.`);
  document.querySelector("main").append(VIEWS[kind](result, { title, live }), footer);
  document.title = document.querySelector("h1").textContent;
});
