"use strict";
// What every chart shares: axes, names, legends and sizes.
// A chart's `view` gives the scale, the width, each basecaller's style and label, and the rows of other tables.

const INK = "#17212b", MUTED = "#566371", GRID = "#e9edf1";
const FONT = "system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif";
const NARROW = 450, DAY = 86_400_000;

const distinct = (rows, column) => [...new Set(rows.map((row) => row[column]))];
const where = (rows, column, value) => rows.filter((row) => row[column] === value);
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
const total = (values) => values.reduce((sum, value) => sum + Number(value), 0);
const hover = (lines) => ({ hoverinfo: "text", hovertext: lines });

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `12px ${FONT}` }), widths = new Map();
function textWidth(text, size = 12) {
  if (!widths.has(text)) widths.set(text, ruler.measureText(text).width);
  return (widths.get(text) * size) / 12;
}

// Lines of at most `width` pixels. They break between words or the parts of a name, and else anywhere.
function lines(text, width, size = 12) {
  const pieces = text.split(/(?<=[ _/])|(?=@)/).flatMap((piece) => (textWidth(piece.trim(), size) > width ? [...piece] : [piece]));
  const result = [""];
  for (const piece of pieces) {
    if (result.at(-1) && textWidth((result.at(-1) + piece).trimEnd(), size) > width) result.push("");
    result[result.length - 1] += piece;
  }
  return result.map((line) => line.trim());
}

const wrapped = (text, width, size) => lines(text, width, size).map(literal).join("<br>");

// Round numbers for a logarithmic axis: the fewest kinds that put three within its range.
function logTicks(axis, [low, high]) {
  const powers = Array.from({ length: 13 }, (_, power) => 10 ** power);
  const choices = [[1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], [1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 4, 5, 6, 7, 8, 9]]
    .map((steps) => powers.flatMap((power) => steps.map((step) => step * power)));
  const tickvals = choices.find((ticks) => ticks.filter((tick) => tick >= low && tick <= high).length >= 3) ?? choices.at(-1);
  return { type: "log", tickvals, ticktext: tickvals.map(axis.text) };
}

// An axis of dates or logarithms has room around its values, so that it has a length even if they are all equal.
function spanning(axis, values) {
  if (axis.format === "date") {
    const [first, last] = extent(values.map(Date.parse)), room = Math.max(75 * DAY, 0.06 * (last - first));
    return { range: [first - room, last + room].map((time) => new Date(time).toISOString().slice(0, 10)) };
  }
  if (!axis.log) return {};
  const [low, high] = extent(values.filter((value) => value > 0)), range = [low / 1.3, high * 1.3];
  return { ...logTicks(axis, range), range: range.map(Math.log10) };
}

// Its title is wrapped to `length` pixels.
function valueAxis(axis, length, values = []) {
  return {
    title: { text: wrapped(axis.title, length), standoff: 8, font: { size: 12 } },
    gridcolor: GRID, automargin: true, tickangle: 0, nticks: 7, separatethousands: true, exponentformat: "none",
    zeroline: axis.zero, zerolinecolor: MUTED, rangemode: axis.zero ? "tozero" : "normal",
    ...axis.axis, ...spanning(axis, values),
  };
}

// The names down the side of a chart, and the room that they need.
function sideNames(names, view) {
  const room = Math.min(0.36 * view.width, 320), labels = names.map((name) => lines(view.label(name), room));
  return {
    texts: labels.map((label) => label.map(literal).join("<br>")),
    width: Math.ceil(Math.max(...labels.flat().map((line) => textWidth(line)))) + 14,
    height: 15 * Math.max(...labels.map((label) => label.length)) + 6,
  };
}

function nameAxis(side) {
  return {
    tickvals: side.texts.map((_, index) => index), ticktext: side.texts, range: [side.texts.length - 0.5, -0.5],
    showgrid: false, zeroline: false, automargin: true, fixedrange: true, tickfont: { color: INK }, ticklabelstandoff: 6,
  };
}

function rowNames(figure, rows, view) {
  const column = figure.rows ?? "basecaller";
  return [column, column === "basecaller" ? view.ranked(distinct(rows, column)) : distinct(rows, column)];
}

// An entry of the legend that explains a style, and stands for no data.
function keyEntry(name, style, legendgroup = name) {
  return { x: [null], y: [null], name: literal(name), legendgroup, hoverinfo: "skip", mode: style.line ? "lines" : "markers", ...style };
}

// `height` is that of the plot. The axis title and the legend below it get room of their own.
function layout(height, view, traces, parts) {
  const names = traces.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => trace.name);
  const entries = names.map((name) => 50 + textWidth(name)), room = view.width - 10;
  const legendRows = total(entries) <= room ? 1 : Math.ceil(names.length / Math.max(1, Math.floor(room / Math.max(...entries))));
  const legendHeight = names.length ? 8 + 19 * legendRows : 0;
  const below = 32 + 16 * (parts.xaxis.title?.text.split("<br>").length ?? 0) + legendHeight;
  return {
    width: view.width, height: Math.max(height + 10 + below, view.leastHeight), margin: { l: 10, r: 24, t: 10, b: below },
    font: { family: FONT, size: 12, color: MUTED },
    hovermode: "closest", hoverlabel: { bgcolor: "#fff", bordercolor: MUTED, font: { color: INK }, align: "left" },
    dragmode: view.touch ? false : "zoom", showlegend: names.length > 0,
    legend: { orientation: "h", traceorder: "normal", xref: "container", x: 0, yref: "container", y: 0, yanchor: "bottom", itemsizing: "trace", maxheight: legendHeight + 30, bgcolor: "rgba(0,0,0,0)" },
    ...parts, xaxis: { ...parts.xaxis, nticks: view.width < NARROW ? 4 : 6 },
  };
}
