import { html, svg } from "./dom.js";

/** The shortest time across a graph, so that a new one does not jump about. */
const LEAST_SPAN_MS = 10_000;
const COLOURS = 6;

/**
 * Draws a line for each name that any sample has.
 * @param {{ time: number, values: Record<string, number> }[]} samples
 * @param {(value: number) => string} format
 * @param {string} ifEmpty
 */
export function graph(samples, format, ifEmpty) {
  const names = [...new Set(samples.flatMap(({ values }) => Object.keys(values)))];
  const last = samples.at(-1);
  if (!last || !names.length) return html("p", { class: "empty graph" }, last ? ifEmpty : "Measuring…");

  const span = Math.max(last.time - samples[0].time, LEAST_SPAN_MS);
  const top = roundUp(Math.max(1, ...samples.flatMap(({ values }) => Object.values(values))));
  const lines = names.map((name, i) => {
    const points = samples.map(({ time, values }) => [1 - (last.time - time) / span, 1 - (values[name] ?? 0) / top]);
    return svg("polyline", { points: points.join(" "), class: `series${i % COLOURS}` });
  });
  const legend = names.map((name, i) =>
    html("li", { class: `series${i % COLOURS}` }, `${name} `, html("b", {}, format(last.values[name] ?? 0))),
  );
  return html(
    "figure",
    { class: "graph" },
    html("span", { class: "faint" }, format(top)),
    svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, ...lines),
    html("div", { class: "axis faint" }, html("span", {}, `${Math.round(span / 1000)} s ago`), html("span", {}, "now")),
    html("ul", { class: "legend" }, ...legend),
  );
}

/**
 * To one, two or five times a power of ten.
 * @param {number} n
 */
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * ([1, 2, 5].find((step) => step * unit >= n) ?? 10);
}
