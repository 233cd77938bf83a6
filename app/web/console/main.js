// The console: the address after "#" says which page to show.
import { page } from "../parts/blocks.js";
import { loadPlotting } from "../parts/charts.js";
import { el, fill } from "../parts/dom.js";
import { failure } from "./actions.js";
import { datasetPage } from "./dataset.js";
import { jobPage } from "./job.js";
import { homePage, listPage } from "./lists.js";
import { predictorPage } from "./predictor.js";

const PAGES = new Map([
  ["datasets", datasetPage],
  ["jobs", jobPage],
  ["predictors", predictorPage],
]);
const main = document.querySelector("main");
let visit;

async function navigate() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [kind, id, version] = location.hash.split("/").slice(1);
  const show = (node) => {
    if (signal.aborted || !node) return;
    const heading = fill(main, node).querySelector("h1");
    document.title = `${heading.textContent} · giveortake`;
    heading.focus({ preventScroll: true });
    main.ariaBusy = null;
    scrollTo(0, 0);
  };
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${kind}` ? "page" : null;
  main.ariaBusy = "true";
  const build = !PAGES.has(kind) ? homePage : id ? PAGES.get(kind) : listPage;
  show(await build({ kind, id, version, signal, show }).catch(failedPage));
}

function failedPage(error) {
  const gone = error.status === 404;
  return page(
    { title: gone ? "Not found" : "This page did not load" },
    failure(gone ? "It may have been deleted" : "Something went wrong", error),
    el(
      "div",
      { class: "actions" },
      el("button", { onclick: navigate }, "Try again"),
      el("a", { href: "#/" }, "Go to the start"),
    ),
  );
}

addEventListener("hashchange", navigate);
// A file that misses the drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
navigate();
// Plotly is fetched and compiled meanwhile. A chart reports a failure, and tries again.
loadPlotting().catch(() => {});
