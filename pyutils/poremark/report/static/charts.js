"use strict";
// Each kind of figure in figures.py, as Plotly's traces and layout.
// `view` gives the scale, the width, each basecaller's style, and the sample's rows of other tables.

const INK = "#17212b", MUTED = "#566371", GRID = "#e9edf1";
const SYMBOLS = ["circle", "square", "diamond", "cross", "x", "star", "pentagon"];
const CLASS_COLOURS = ["#aa3377", "#ccbb44", "#efe3a0", "#4477aa", "#a5cde8", "#8a949e"];
const KEPT_COLOURS = ["#334e68", "#7c9cb8", "#c2d4e3"];
const REMOVED_COLOURS = ["#ee8866", "#aa3377", "#ccbb44", "#ffaabb", "#997700", "#bbbbbb"];

const distinct = (rows, column) => [...new Set(rows.map((row) => row[column]))];
const where = (rows, column, value) => rows.filter((row) => row[column] === value);
const isErrorFree = (row) => row.error_free === "True";
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

// The middle goes, since the names of models tend to differ at their ends.
function shortened(name, most) {
  const letters = [...name], half = Math.floor(most / 2);
  return literal(letters.length > most ? `${letters.slice(0, half - 1).join("")}…${letters.slice(-half).join("")}` : name);
}

// Round numbers for a logarithmic axis: the fewest kinds that put three within its range.
function logTicks(axis, [low, high]) {
  const powers = Array.from({ length: 13 }, (_, power) => 10 ** power);
  const choices = [[1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], [1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 4, 5, 6, 7, 8, 9]]
    .map((steps) => powers.flatMap((power) => steps.map((step) => step * power)));
  const tickvals = choices.find((ticks) => ticks.filter((tick) => tick >= low && tick <= high).length >= 3) ?? choices.at(-1);
  return { type: "log", tickvals, ticktext: tickvals.map(axis.text) };
}

function valueAxis(axis, range) {
  const ticks = axis.log ? logTicks(axis, range) : {};
  return {
    title: { text: literal(axis.title ?? ""), standoff: 8, font: { size: 12 } },
    gridcolor: GRID, automargin: true, tickangle: 0, nticks: 7, separatethousands: true, exponentformat: "none",
    zeroline: Boolean(axis.zero), zerolinecolor: MUTED, rangemode: axis.zero ? "tozero" : "normal",
    ...axis.axis, ...ticks,
  };
}

function nameAxis(names, view) {
  return {
    tickvals: names.map((_, index) => index), ticktext: names.map((name) => shortened(name, view.width < 450 ? 16 : 30)),
    range: [names.length - 0.5, -0.5], showgrid: false, zeroline: false, automargin: true, fixedrange: true,
    tickfont: { color: INK }, ticklabelstandoff: 6,
  };
}

function rowNames(figure, rows, view) {
  const column = figure.rows ?? "basecaller";
  return [column, column === "basecaller" ? view.ranked(distinct(rows, column)) : distinct(rows, column)];
}

// A legend below the axis needs room, which Plotly would take from the plot.
function layout(height, view, traces, parts) {
  const names = traces.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => trace.name);
  const entries = names.map((name) => 46 + 6.4 * name.length), room = view.width - 20;
  const inOneRow = entries.reduce((sum, entry) => sum + entry, 0) <= room;
  const legendRows = inOneRow ? 1 : Math.ceil(names.length / Math.max(1, Math.floor(room / Math.max(...entries))));
  const legendHeight = names.length ? 8 + 19 * legendRows : 0;
  return {
    width: view.width, height: Math.max(height + 56 + legendHeight, view.leastHeight), margin: { l: 10, r: 18, t: 10, b: 46 + legendHeight },
    font: { family: "system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif", size: 12, color: MUTED },
    hovermode: "closest", hoverlabel: { bgcolor: "#fff", bordercolor: MUTED, font: { color: INK }, align: "left" },
    dragmode: view.touch ? false : "zoom", showlegend: names.length > 0,
    legend: { orientation: "h", traceorder: "normal", xref: "container", x: 0, yref: "container", y: 0, yanchor: "bottom", itemsizing: names.length && traces[0].mode === "lines+markers" ? "trace" : "constant", maxheight: legendHeight + 30 },
    ...parts, xaxis: { ...parts.xaxis, nticks: view.width < 450 ? 4 : 7 },
  };
}

function whiskers(axis, rows, color) {
  if (!axis.interval) return undefined;
  const reach = (end) => rows.map((row) => Math.abs((axis.place(row[axis.column + end]) ?? axis.place(row[axis.column])) - axis.place(row[axis.column])));
  return { type: "data", array: reach("_high"), arrayminus: reach("_low"), color, thickness: 1.6, width: 0 };
}

function reading(axis, row, withInterval = true) {
  const [low, high] = [row[`${axis.column}_low`], row[`${axis.column}_high`]];
  const interval = withInterval && axis.interval && low && high ? ` (${axis.text(low)} to ${axis.text(high)})` : "";
  if (isErrorFree(row) && axis.format === "q") return "no error";
  return `${literal(axis.text(row[axis.column]))}${interval}`;
}

const hover = (lines) => ({ hoverinfo: "text", hovertext: lines });

function dots(figure, rows, view) {
  const x = measure({ ...figure.x, title: figure.x.title.replace("{leader}", () => rows[0].leader) }, view.scale);
  const [column, names] = rowNames(figure, rows, view);
  const series = figure.series ? distinct(rows, figure.series) : [null];
  const staged = figure.series && figure.series !== "basecaller";
  const traces = rows.map((row) => {
    const place = series.indexOf(row[figure.series] ?? null), style = view.style(row.basecaller);
    const unsure = x.interval && !row[`${x.column}_low`];
    const symbol = (staged ? SYMBOLS[place % SYMBOLS.length] : style.symbol) + (unsure ? "-open" : "");
    return {
      x: [x.place(row[x.column])], y: [names.indexOf(row[column]) + (0.7 * (place - (series.length - 1) / 2)) / series.length],
      mode: figure.series ? "markers" : "markers+text", text: [reading(x, row, false) + (unsure ? ", no interval" : "")], textposition: "top center", textfont: { size: 11, color: INK },
      marker: { color: style.color, size: 10, symbol: isErrorFree(row) ? "triangle-right" : symbol }, cliponaxis: false,
      error_x: whiskers(x, [row], style.color), showlegend: false, legendgroup: String(place),
      ...hover([`${literal([row[column], row[figure.series]].filter(Boolean).join(", "))}<br>${reading(x, row)}`]),
    };
  });
  for (const [place, name] of figure.series ? series.entries() : []) {
    const marker = staged ? { color: MUTED, symbol: SYMBOLS[place % SYMBOLS.length] } : view.style(name);
    traces.push({ x: [null], y: [null], mode: "markers", name: shortened(name, 30), marker: { color: marker.color, symbol: marker.symbol }, legendgroup: String(place) });
  }
  const rowHeight = figure.series ? Math.min(64, 18 + 11 * series.length) : names.length > 8 ? 30 : 44;
  const shapes = figure.series ? names.slice(1).map((_, index) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: index + 0.5, y1: index + 0.5, line: { color: GRID, width: 1 } })) : [];
  const yaxis = { ...nameAxis(names, view), range: [names.length - 0.5, figure.series ? -0.5 : -0.8] };
  return [traces, layout(Math.max(80, rowHeight * names.length), view, traces, { xaxis: valueAxis(x), yaxis, shapes })];
}

function bars(figure, rows, view) {
  const x = measure(figure.x, view.scale), [column, names] = rowNames(figure, rows, view);
  const bar = (members, color, name) => ({
    type: "bar", orientation: "h", name, marker: { color, line: { color: "#fff", width: 0.5 } },
    x: members.map((row) => x.place(row[x.column])), y: members.map((row) => names.indexOf(row[column])),
    ...hover(members.map((row) => `${literal(row[column])}<br>${name ? `${name}: ` : ""}${x.text(row[x.column])}`)),
  });
  const kept = [...KEPT_COLOURS], removed = [...REMOVED_COLOURS];
  const colour = (name, index) => {
    const palette = name.startsWith("removed: ") ? removed : kept;
    return figure.series === "error_class" ? CLASS_COLOURS[index] : palette.shift() ?? view.palette[index % view.palette.length];
  };
  const series = figure.series ? distinct(rows, figure.series).sort((a, b) => a.startsWith("removed: ") - b.startsWith("removed: ")) : [];
  const traces = figure.series
    ? series.map((name, index) => bar(where(rows, figure.series, name), colour(name, index), shortened(view.classes.get(name) ?? name, 40)))
    : [bar(rows, rows.map((row) => view.style(row.basecaller).color))];
  const totals = names.map((name) => where(rows, column, name).reduce((sum, row) => sum + Number(row[x.column]), 0));
  const annotations = totals.map((total, index) => ({ x: total, y: index, text: x.text(total), xanchor: "left", xshift: 3, showarrow: false, font: { size: 11, color: INK } }));
  const longest = Math.max(...totals) || 1;
  const xaxis = { ...valueAxis(x), range: [0, longest * (view.width < 450 ? 1.25 : 1.15)], ...(x.format === "count" && longest < 6 ? { dtick: 1 } : {}) };
  const height = Math.max(80, (names.length > 8 ? 24 : 40) * names.length);
  const result = layout(height, view, traces, { barmode: "stack", xaxis, yaxis: nameAxis(names, view), annotations });
  const rowHeight = (result.height - result.margin.t - result.margin.b) / names.length;
  return [traces.map((trace) => ({ ...trace, width: Math.min(0.66, 34 / rowHeight) })), result];
}

function curves(figure, rows, view) {
  const x = measure(figure.x, view.scale), y = measure(figure.y, view.scale), traces = [], shapes = [];
  const rule = (ends) => shapes.push({ type: "line", layer: "below", line: { color: MUTED, width: 1, dash: "dot" }, ...ends });
  const names = view.ranked(distinct(rows, "basecaller"));
  for (const name of names) {
    const style = view.style(name), own = where(rows, "basecaller", name);
    const noted = figure.legend_note && view.lookUp(figure.legend_note, name);
    const curve = (members, axis, dashed) => {
      const sorted = x.numeric && !figure.cloud ? members.toSorted((a, b) => a[x.column] - b[x.column]) : members;
      const symbols = sorted.map((row) => (isErrorFree(row) ? "triangle-up" : style.symbol + (dashed ? "-open" : "")));
      return {
        name: shortened(name, 30) + (noted ? `, ${figure.legend_note.title} ${Number(noted).toFixed(2)}` : ""),
        legendgroup: name, showlegend: !dashed, mode: figure.points || figure.cloud ? "markers" : "lines+markers",
        x: sorted.map((row) => x.place(row[x.column])), y: sorted.map((row) => axis.place(row[axis.column])),
        line: { color: style.color, width: names.length > 8 ? 1.3 : 2, dash: dashed ? "dash" : style.dash },
        marker: { color: style.color, symbol: symbols, opacity: figure.cloud ? 0.55 : 1, line: { width: dashed ? 1 : 0 }, size: figure.points ? 11 : sorted.map((row) => (isErrorFree(row) ? 11 : 5)) },
        error_y: whiskers(axis, sorted, style.color),
        ...hover(sorted.map((row) => `${literal(name)}<br>${x.title}: ${literal(x.text(row[x.column]))}<br>${axis.title}: ${reading(axis, row)}`)),
      };
    };
    const dashed = figure.dashed_rows ? where(own, ...figure.dashed_rows) : [];
    traces.push(curve(own.filter((row) => !dashed.includes(row)), y, false));
    if (dashed.length) traces.push(curve(dashed, y, true));
    if (figure.dashed_column) traces.push(curve(own, { ...y, column: figure.dashed_column }, true));
    for (const part of figure.boundaries ? distinct(own, figure.boundaries).slice(0, -1) : []) {
      const end = x.place(where(own, figure.boundaries, part).at(-1)[x.column]);
      rule({ x0: end, x1: end, yref: "paper", y0: 0, y1: 1, line: { color: style.color, width: 1, dash: "dot" } });
    }
  }
  const [xs, ys] = ["x", "y"].map((side) => traces.flatMap((trace) => trace[side]));
  const spacious = (axis, values) => {
    const [low, high] = axis.log ? extent(values) : [], range = [low / 1.3, high * 1.3];
    return { ...valueAxis(axis, range), ...(axis.log ? { range: range.map(Math.log10) } : {}) };
  };
  const xaxis = spacious(x, xs), yaxis = spacious(y, ys);
  if (figure.diagonal) {
    const [low, high] = extent([...xs, ...ys]);
    rule({ x0: low, y0: low, x1: high, y1: high });
  }
  const whole = distinct(rows, x.column);
  if (x.format === "count" && whole.length <= 12) Object.assign(xaxis, { tickvals: whole.map(Number), ticktext: whole });
  return [traces, layout(250, view, traces, { xaxis, yaxis, shapes })];
}

// A histogram in a row for each basecaller. A `track` keeps one height scale, and shows where it has no data.
function ridges(figure, rows, view) {
  const x = measure(figure.x, view.scale), count = figure.y.column;
  if (x.format === "scaled") rows = where(rows, "scale", view.scale);
  const [, names] = rowNames(figure, rows, view), traces = [], annotations = [];
  const highest = (members) => Math.max(1, extent(members.map((row) => Number(row[count])))[1]);
  const inner = [];
  names.forEach((name, index) => {
    const own = where(rows, "basecaller", name), color = view.style(name).color, base = index + 0.42;
    const top = highest(figure.track ? rows : own), level = (row) => base - (0.84 * row[count]) / top;
    const xs = [], ys = [];
    own.forEach((row, at) => {
      if (own[at - 1]?.end !== row.start) xs.push(null, +row.start), ys.push(null, base);
      xs.push(+row.start, +row.end), ys.push(level(row), level(row));
      if (own[at + 1]?.start !== row.end) xs.push(+row.end), ys.push(base);
    });
    traces.push({ x: xs, y: ys, mode: "lines", fill: "toself", fillcolor: `${color}80`, line: { color, width: 1.2 }, hoverinfo: "skip" });
    const place = (row) => (figure.track ? `from ${literal(row.first_contig)}:${(+row.start_in_contig + 1).toLocaleString("en")}, in ${x.text(row.scored_bases)} bases` : `${x.text(row.start)} to ${x.text(row.end)}`);
    traces.push({
      x: own.map((row) => (+row.start + +row.end) / 2), y: own.map(level), mode: "markers", marker: { opacity: 0, size: 1 },
      ...hover(own.map((row) => `${literal(name)}<br>${place(row)}<br>${Number(row[count]).toLocaleString("en")} ${count.replace("_", " ")}`)),
    });
    const tick = figure.tick && Number(view.lookUp(figure.tick, name));
    if (tick) {
      traces.push({ x: [tick, tick], y: [base, base - 0.84], mode: "lines", line: { color: INK, width: 1.5 }, ...hover(`${figure.tick.title} ${tick.toLocaleString("en")}`) });
      inner.push(tick);
    }
    const total = own.reduce((sum, row) => sum + Number(row[count]), 0);
    let before = 0;
    for (const row of own) {
      const after = before + Number(row[count]);
      if (figure.track || (after >= 0.005 * total && before <= 0.995 * total)) inner.push(+row.start, +row.end);
      before = after;
    }
  });
  const bands = figure.bands ? view.rows(figure.bands) : [];
  const shapes = bands.map((band) => ({ type: "rect", layer: "below", x0: +band.start, x1: +band.end, yref: "paper", y0: 0, y1: 1, fillcolor: "#e3ebf3", line: { width: 0 } }));
  let range = extent(inner);
  if (figure.track) {
    range = [0, Math.max(range[1], view.genomeLength)];
    annotations.push({ xref: "paper", x: 1, yref: "paper", y: 1, xanchor: "right", yanchor: "bottom", showarrow: false, font: { size: 11 }, text: `Full height: ${highest(rows).toLocaleString("en")} in ${x.text(rows[0].end - rows[0].start)} bases` });
  }
  const xaxis = { ...valueAxis(x, range), range: x.log ? range.map(Math.log10) : range };
  const result = layout(Math.max(110, (names.length > 8 ? 28 : 60) * names.length), view, traces, { xaxis, yaxis: nameAxis(names, view), shapes, annotations });
  if (figure.track) result.margin.t = 22;
  return [traces, result];
}

function matrix(figure, rows, view) {
  const value = measure(figure.value, view.scale), [, names] = rowNames(figure, rows, view);
  const columns = distinct(rows, figure.columns);
  if (figure.columns === "change") columns.sort();
  const numbers = (members) => members.map((row) => Number(row[value.column]));
  const largest = Math.max(figure.darkest, ...extent(numbers(rows)).map(Math.abs)) || 1;
  const shade = (row) => {
    if (figure.shade !== "column") return row[value.column] / largest;
    // The scale spans at least a halving of the error rate, so that near ties look alike.
    const [low, high] = extent(numbers(where(rows, figure.columns, row[figure.columns])).map(phred));
    return 0.85 - (0.8 * (high - phred(Number(row[value.column])))) / Math.max(3, high - low);
  };
  const grid = (show) => names.map((name) => columns.map((column) => {
    const row = rows.find((other) => other.basecaller === name && other[figure.columns] === column);
    return row ? show(row) : null;
  }));
  const undecided = (row) => value.interval && !(row[`${value.column}_low`] * row[`${value.column}_high`] > 0);
  const label = (row) => (undecided(row) ? `(${value.text(row[value.column])})` : value.text(row[value.column])) + (row[figure.star] === "True" ? " *" : "");
  const roomy = (view.width - 110) / columns.length >= 40;
  const trace = {
    type: "heatmap", z: grid((row) => (undecided(row) ? 0 : shade(row))), zmin: -1, zmax: 1, showscale: false, xgap: 2, ygap: 2, hoverongaps: false,
    colorscale: [[0, "#e8916f"], [0.5, "#f3f6f9"], [1, "#6aa5d8"]], text: grid(label).map((line) => line.map((text) => text ?? "")), texttemplate: roomy ? "%{text}" : "", textfont: { size: 11, color: "#111" },
    ...hover(grid((row) => `${literal(row.basecaller)}, ${literal(row[figure.columns])}<br>${reading(value, row)}`)),
  };
  const xaxis = { ...nameAxis(columns, view), range: [-0.5, columns.length - 0.5], side: "top", ticks: "" };
  const result = layout((names.length > 8 ? 24 : 38) * names.length, { ...view, leastHeight: 0 }, [], { xaxis, yaxis: { ...nameAxis(names, view), ticks: "" } });
  const slanted = (view.width - 110) / columns.length < 7 * Math.max(...columns.map((name) => name.length));
  return [[trace], { ...result, height: result.height + (slanted ? 30 : -18), margin: { l: 10, r: 10, t: 30, b: 8 } }];
}

const CHARTS = { dots, bars, curves, ridges, matrix };
