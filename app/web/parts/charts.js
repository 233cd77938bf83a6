// The only module that knows how Plotly is loaded, themed and kept from reading text as markup.
import { el } from "./dom.js";
import { shortened } from "./format.js";

const COLOURS = ["ink", "quiet", "line", "surface", "accent", "wash", "band", "second", "bad"];
const CONFIG = { displayModeBar: false, showTips: false };
const shown = new Map();
let loading;
let queue = Promise.resolve();

/** `figure(colours)` gives Plotly's traces and layout. `label` stands for the chart in a screen reader. */
export function chart(label, figure, height = 300) {
  const node = el("div", { class: "chart", role: "img", "aria-label": label });
  node.style.height = `${height}px`;
  shown.set(node, figure);
  resizing.observe(node);
  return node;
}

/** Plotly reads tags and entities in any text, so all of a user's text passes through this. */
export function plain(text, length = 60) {
  return shortened(String(text), length)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");
}

export function axis(title, options = {}) {
  return { title: { text: plain(title), standoff: 12, font: { size: 13 } }, ...options };
}

/** An axis of named rows at 0, 1, 2 and on, from the top. Names may repeat, or look like numbers. */
export function rowsAxis(names) {
  const inTwoLines = (name) => /^(.{0,16}[:,](?= )|.{0,16})\s*(.*)$/su.exec(name).slice(1).filter(Boolean);
  const text = (name) =>
    innerWidth < 640
      ? inTwoLines(name)
          .map((line) => plain(line, 18))
          .join("<br>")
      : plain(name, 40);
  return {
    tickvals: names.map((_, at) => at),
    ticktext: names.map(text),
    range: [names.length - 0.5, -0.5],
    showgrid: false,
  };
}

export function rowsHeight(count, each = 30) {
  return 100 + count * (innerWidth < 640 ? 42 : each);
}

export function hover(lines) {
  return { hoverinfo: "text", hovertext: lines.map((line) => plain(line, 160)) };
}

/** Error bars from each value to its ends. */
export function whiskers(values, ends, color) {
  const reach = (side) =>
    values.map((value, at) => (ends[at]?.[side] == null ? null : ends[at][side] - value));
  const arrayminus = reach("lower").map((each) => each && -each);
  return { type: "data", symmetric: false, array: reach("upper"), arrayminus, color, thickness: 2, width: 0 };
}

/** A shaded band between the ends. */
export function band(x, ends, name, fillcolor) {
  const y = [...ends.map((each) => each.upper), ...ends.map((each) => each.lower).reverse()];
  const look = { fill: "toself", fillcolor, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  return { x: [...x, ...[...x].reverse()], y, name, ...look };
}

/** A dashed line across the chart, at a value of the axis "x" or "y". */
export function rule(along, value, color) {
  const across = along === "x" ? "y" : "x";
  const ends = { [`${along}0`]: value, [`${along}1`]: value, [`${across}0`]: 0, [`${across}1`]: 1 };
  return {
    type: "line",
    ...ends,
    [`${across}ref`]: `${across} domain`,
    line: { color, width: 1.5, dash: "dash" },
  };
}

export function bars({ edges, counts }, color) {
  const widths = counts.map((_, at) => edges[at + 1] - edges[at] || 1);
  const x = counts.map((_, at) => (edges[at] + edges[at + 1]) / 2);
  const look = { marker: { color }, showlegend: false, hoverinfo: "x+y" };
  return { type: "bar", x, y: counts, width: widths.map((each) => 0.9 * each), ...look };
}

export function loadPlotting() {
  loading ??= window.Plotly
    ? Promise.resolve()
    : new Promise((onload, onerror) => {
        document.head.append(el("script", { src: "assets/plotly.js", onload, onerror }));
      });
  return loading;
}

const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => redraw(target)));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  shown.forEach((_, node) => redraw(node)),
);

// One at a time, each in a task of its own, so that the page's text and the first chart do not wait for the rest.
function redraw(node) {
  queue = queue
    .then(loadPlotting)
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(() => (node.isConnected ? draw(node) : forget(node)))
    .catch((error) => {
      loading = null;
      node.replaceChildren(el("p", { class: "empty" }, "This chart could not be drawn. Reload the page."));
      reportError(error);
    });
}

function forget(node) {
  resizing.unobserve(node);
  shown.delete(node);
  Plotly.purge(node);
}

function draw(node) {
  if (!node.clientWidth) return;
  const style = getComputedStyle(node);
  const colours = Object.fromEntries(
    COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]),
  );
  const { traces, layout } = shown.get(node)(colours);
  const axes = {
    gridcolor: colours.line,
    zeroline: false,
    automargin: true,
    fixedrange: true,
    ticklabelstandoff: 6,
    // A raised exponent is a style attribute, which the policy refuses.
    exponentformat: "e",
    minexponent: 7,
    separatethousands: true,
  };
  const template = { layout: { xaxis: axes, yaxis: axes } };
  return Plotly.react(
    node,
    traces,
    {
      template,
      width: node.clientWidth,
      height: node.clientHeight,
      margin: { l: 62, r: 12, t: 34, b: 50 },
      paper_bgcolor: colours.surface,
      plot_bgcolor: colours.surface,
      font: { family: style.fontFamily, size: 13, color: colours.quiet },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      hovermode: "closest",
      hoverlabel: { bgcolor: colours.surface, bordercolor: colours.quiet, font: { color: colours.ink } },
      ...layout,
    },
    CONFIG,
  );
}
