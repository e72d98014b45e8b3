"use strict";
// The kinds of figure in figures.py, each as Plotly's traces and layout.
// A mark's `customdata` is its row, so that a click can lead to the errors behind it.

const SYMBOLS = ["circle", "square", "diamond", "cross", "x", "star", "hourglass", "pentagon", "bowtie", "hexagram"];
const CLASS_COLOURS = ["#aa3377", "#ccbb44", "#efe3a0", "#4477aa", "#a5cde8", "#8a949e"];
const KEPT_COLOURS = ["#334e68", "#7c9cb8", "#c2d4e3"];
const REMOVED_COLOURS = ["#ee8866", "#aa3377", "#ccbb44", "#ffaabb", "#997700", "#bbbbbb"];
const BAND_COLOUR = "#e3ebf3", MANY = 8;

const isErrorFree = (row) => row.error_free === "True";
const errorFreeKey = (rows, symbol) => (rows.some(isErrorFree) ? [keyEntry("no error", { marker: { symbol, color: MUTED, size: 10 } })] : []);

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

function dots(figure, rows, view) {
  const x = measure({ ...figure.x, title: figure.x.title.replace("{leader}", () => (distinct(rows, "leader").length > 1 ? "the leader" : view.label(rows[0].leader))) }, view.scale);
  const [column, names] = rowNames(figure, rows, view), side = sideNames(names, view);
  const series = figure.series === "basecaller" ? view.ranked(distinct(rows, "basecaller")) : figure.series ? distinct(rows, figure.series) : [null];
  const staged = figure.series && figure.series !== "basecaller";
  const marks = Map.groupBy(rows, (row) => JSON.stringify([row.basecaller, row[figure.series]]));
  const traces = [...marks.values()].map((own) => {
    const place = series.indexOf(own[0][figure.series] ?? null), style = view.style(own[0].basecaller);
    const unsure = (row) => x.interval && !row[`${x.column}_low`];
    const symbol = (row) => (isErrorFree(row) ? "triangle-right" : (staged ? SYMBOLS[place % SYMBOLS.length] : style.symbol) + (unsure(row) ? "-open" : ""));
    const numbered = !staged && series.length > MANY;
    return {
      x: own.map((row) => x.place(row[x.column])), y: own.map((row) => names.indexOf(row[column]) + (0.8 * (place - (series.length - 1) / 2)) / series.length),
      mode: figure.series && !numbered ? "markers" : "markers+text", textposition: numbered ? "middle right" : "top center", textfont: { size: 11, color: INK },
      text: own.map((row) => (numbered ? style.number : reading(x, row, false) + (unsure(row) ? ", no interval" : ""))),
      marker: { color: style.color, size: 10, symbol: own.map(symbol) }, cliponaxis: false, customdata: own,
      error_x: whiskers(x, own, style.color), showlegend: false, legendgroup: String(place),
      ...hover(own.map((row) => `${literal([row[column], row[figure.series]].filter(Boolean).join(", "))}<br>${reading(x, row)}`)),
    };
  });
  for (const [place, name] of figure.series ? series.entries() : []) {
    const { color, symbol } = staged ? { color: MUTED, symbol: SYMBOLS[place % SYMBOLS.length] } : view.style(name);
    traces.push(keyEntry(staged ? name : legendName(name, series, view), { marker: { color, symbol, size: 10 } }, String(place)));
  }
  traces.push(...errorFreeKey(rows, "triangle-right"));
  const rowHeight = Math.max(side.height, figure.series ? 18 + 10 * series.length : names.length > MANY ? 30 : 44);
  const shapes = figure.series ? names.slice(1).map((_, index) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: index + 0.5, y1: index + 0.5, line: { color: GRID, width: 1 } })) : [];
  const yaxis = { ...nameAxis(side), range: [names.length - 0.5, figure.series ? -0.5 : -0.8] };
  return [traces, layout(Math.max(80, rowHeight * names.length), view, traces, { xaxis: valueAxis(x, view.width - side.width - 30), yaxis, shapes })];
}

// The total at the end of a bar is that of the series which are shown.
function bars(figure, rows, view) {
  const x = measure(figure.x, view.scale), [column, names] = rowNames(figure, rows, view), side = sideNames(names, view);
  const bar = (members, color, key) => {
    const name = key && literal(view.classes.get(key) ?? view.label(key));
    return {
      type: "bar", orientation: "h", name, legendgroup: key, marker: { color, line: { color: "#fff", width: 0.5 } }, customdata: members,
      x: members.map((row) => x.place(row[x.column])), y: members.map((row) => names.indexOf(row[column])),
      ...hover(members.map((row) => `${literal(row[column])}<br>${name ? `${name}: ` : ""}${x.text(row[x.column])}`)),
    };
  };
  const kept = [...KEPT_COLOURS], removed = [...REMOVED_COLOURS];
  const colour = (name, index) => {
    const palette = name.startsWith("removed: ") ? removed : kept;
    return figure.series === "error_class" ? CLASS_COLOURS[index] : palette.shift() ?? view.palette[index % view.palette.length];
  };
  const series = figure.series ? distinct(rows, figure.series).sort((a, b) => a.startsWith("removed: ") - b.startsWith("removed: ")) : [];
  const traces = figure.series
    ? series.map((name, index) => bar(where(rows, figure.series, name), colour(name, index), name))
    : [bar(rows, rows.map((row) => view.style(row.basecaller).color))];
  const shown = rows.filter((row) => !view.hidden.has(row[figure.series]));
  const totals = names.map((name) => total(where(shown, column, name).map((row) => row[x.column])));
  const annotations = totals.map((sum, index) => ({ x: sum, y: index, text: x.text(sum), xanchor: "left", xshift: 3, showarrow: false, font: { size: 11, color: INK } }));
  const longest = Math.max(...totals) || 1, length = view.width - side.width - 30;
  const xaxis = { ...valueAxis(x, length), range: [0, (longest * length) / (length - textWidth(x.text(longest)))], ...(x.format === "count" && longest < 6 ? { dtick: 1 } : {}) };
  const height = Math.max(80, Math.max(side.height, names.length > MANY ? 24 : 40) * names.length);
  const result = layout(height, view, traces, { barmode: "stack", xaxis, yaxis: nameAxis(side), annotations });
  const rowHeight = (result.height - result.margin.t - result.margin.b) / names.length;
  return [traces.map((trace) => ({ ...trace, width: Math.min(0.66, 34 / rowHeight) })), result];
}

// Among many, neither colours nor shapes can be told apart, so each basecaller also has a number.
const legendName = (name, names, view) => (names.length > MANY ? `${view.style(name).number}. ` : "") + view.label(name);

function curves(figure, rows, view) {
  const x = measure(figure.x, view.scale), y = measure(figure.y, view.scale);
  const names = view.ranked(distinct(rows, "basecaller")), many = names.length > MANY;
  const curve = (name, members, axis, dashed) => {
    const style = view.style(name), noted = figure.legend_note && view.lookUp(figure.legend_note, name);
    const sorted = x.numeric && !figure.cloud ? members.toSorted((a, b) => a[x.column] - b[x.column]) : members;
    const numberedAt = many && !figure.cloud && !dashed ? sorted.length - 1 - (names.indexOf(name) % sorted.length) : -1;
    return {
      name: literal(legendName(name, names, view)) + (noted ? `, ${figure.legend_note.title} ${Number(noted).toFixed(2)}` : ""),
      legendgroup: name, showlegend: !dashed, mode: (figure.points || figure.cloud ? "markers" : "lines+markers") + (numberedAt < 0 ? "" : "+text"),
      x: sorted.map((row) => x.place(row[x.column])), y: sorted.map((row) => axis.place(row[axis.column])),
      text: sorted.map((_, index) => (index === numberedAt ? style.number : "")), textposition: "top right", textfont: { size: 11, color: INK },
      line: { color: style.color, width: many ? 1.3 : 2, dash: dashed ? "dash" : "solid" },
      marker: {
        color: style.color, opacity: figure.cloud ? 0.55 : 1, line: { width: dashed ? 1 : 0 },
        symbol: sorted.map((row) => (isErrorFree(row) && !dashed ? "triangle-up" : style.symbol + (dashed ? "-open" : ""))),
        size: sorted.map((row) => (figure.points || isErrorFree(row) ? 11 : figure.cloud ? 5 : 6)),
      },
      error_y: whiskers(axis, sorted, style.color),
      ...hover(sorted.map((row) => `${literal(name)}<br>${x.title}: ${literal(x.text(row[x.column]))}<br>${axis.title}: ${reading(axis, row)}`)),
    };
  };
  const traces = names.flatMap((name) => {
    const own = where(rows, "basecaller", name), dashed = figure.dashed_rows ? where(own, ...figure.dashed_rows) : [];
    return [
      curve(name, own.filter((row) => !dashed.includes(row)), y, false),
      ...(dashed.length ? [curve(name, dashed, y, true)] : []),
      ...(figure.dashed_column && own[0][figure.dashed_column] !== undefined ? [curve(name, own, { ...y, column: figure.dashed_column }, true)] : []),
    ];
  });
  const [xs, ys] = ["x", "y"].map((side) => traces.flatMap((trace) => trace[side]));
  const [shapes, keys] = guideLines(figure, rows, view, [...xs, ...ys]), height = many ? 340 : 250;
  const xaxis = valueAxis(x, view.width - 110, xs), whole = distinct(rows, x.column);
  if (x.format === "count" && whole.length <= 12) Object.assign(xaxis, { tickvals: whole.map(Number), ticktext: whole });
  traces.push(...keys, ...errorFreeKey(rows, "triangle-up"));
  return [traces, layout(height, view, traces, { xaxis, yaxis: valueAxis(y, height, ys), shapes })];
}

// The lines of a chart of curves that are not data, and an entry of the legend for every style of line.
function guideLines(figure, rows, view, values) {
  const dotted = { color: MUTED, width: 1, dash: "dot" }, shapes = [], keys = [];
  if (figure.dashed_rows || figure.dashed_column in rows[0]) figure.styles.forEach((name, index) => keys.push(keyEntry(name, { line: { color: MUTED, width: 2, dash: index ? "dash" : "solid" } })));
  if (figure.diagonal) {
    const [low, high] = extent(values);
    shapes.push({ type: "line", layer: "below", line: dotted, x0: low, y0: low, x1: high, y1: high });
    keys.push(keyEntry("as reported", { line: dotted }));
  }
  const ends = (figure.boundaries ? distinct(rows, "basecaller") : []).flatMap((name) => {
    const own = where(rows, "basecaller", name);
    return distinct(own, figure.boundaries).slice(0, -1).map((part) => where(own, figure.boundaries, part).at(-1));
  });
  for (const row of ends) {
    const at = Number(row[figure.x.column]);
    shapes.push({ type: "line", layer: "below", line: { ...dotted, color: view.style(row.basecaller).color }, x0: at, x1: at, yref: "paper", y0: 0, y1: 1 });
  }
  return [shapes, ends.length ? [...keys, keyEntry(`end of a ${figure.boundaries}`, { line: dotted })] : keys];
}

// The outline of a histogram. It drops to the base, and breaks, where there is no bin.
function outline(bins, base, level) {
  const x = [], y = [];
  bins.forEach((bin, at) => {
    if (bins[at - 1]?.end !== bin.start) x.push(null, +bin.start), y.push(null, base);
    x.push(+bin.start, +bin.end), y.push(level(bin), level(bin));
    if (bins[at + 1]?.start !== bin.end) x.push(+bin.end), y.push(base);
  });
  return { x, y };
}

// The edges of the bins that are left when the rarest 0.5% at each end are cut off.
function bulk(bins, column) {
  const all = total(bins.map((bin) => bin[column]));
  let after = 0;
  return bins.filter((bin) => after <= 0.995 * all && (after += Number(bin[column])) >= 0.005 * all).flatMap((bin) => [+bin.start, +bin.end]);
}

function ridges(figure, rows, view) {
  const x = measure(figure.x, view.scale), y = measure(figure.y, view.scale);
  if (x.format === "scaled") rows = where(rows, "scale", view.scale);
  const [, names] = rowNames(figure, rows, view), side = sideNames(names, view), traces = [], edges = [];
  const highest = (members) => extent(members.map((row) => Number(row[y.column])))[1] || 1, tallest = highest(rows);
  const describe = (row) => (figure.track
    ? `from ${literal(row.first_contig)}:${(+row.start_in_contig + 1).toLocaleString("en")}<br>${y.text(row[y.column])} ${y.title}: ${row.small_errors} in ${x.text(row.scored_bases)} bases`
    : `${x.text(row.start)} to ${x.text(row.end)}<br>${y.text(row[y.column])} ${y.title}`);
  names.forEach((name, index) => {
    const own = where(rows, "basecaller", name), color = view.style(name).color, base = index + 0.42;
    const top = figure.track ? tallest : highest(own), level = (row) => base - (0.84 * row[y.column]) / top;
    traces.push({ ...outline(own, base, level), mode: "lines", fill: "toself", fillcolor: `${color}80`, line: { color, width: 1.2, simplify: false }, hoverinfo: "skip" });
    traces.push({ x: own.map((row) => (+row.start + +row.end) / 2), y: own.map(level), mode: "lines", line: { width: 0 }, customdata: own, ...hover(own.map((row) => `${literal(name)}<br>${describe(row)}`)) });
    const tick = figure.tick && Number(view.lookUp(figure.tick, name));
    if (tick) traces.push({ x: [tick, tick], y: [base, base - 0.84], mode: "lines", line: { color: INK, width: 1.5 }, ...hover(`${figure.tick.title} ${tick.toLocaleString("en")}`) });
    edges.push(...(figure.track ? [0, +own.at(-1).end, view.genomeLength] : bulk(own, y.column)), ...(tick ? [tick] : []));
  });
  const shapes = (figure.bands ? view.rows(figure.bands) : []).map((band) => ({ type: "rect", layer: "below", x0: +band.start, x1: +band.end, yref: "paper", y0: 0, y1: 1, fillcolor: BAND_COLOUR, line: { width: 0 } }));
  if (shapes.length) traces.push(keyEntry("held out from training", { marker: { symbol: "square", color: BAND_COLOUR, size: 14 } }));
  if (figure.tick) traces.push(keyEntry(figure.tick.title, { marker: { symbol: "line-ns", size: 12, line: { color: INK, width: 1.5 } } }));
  const scale = figure.track ? `Full height: ${y.text(tallest)} ${y.title}` : `Height: ${y.title}, scaled to each row`;
  const annotations = [{ xref: "paper", x: 1, yref: "paper", y: 1, xanchor: "right", yanchor: "bottom", showarrow: false, font: { size: 11 }, text: scale }];
  const xaxis = { range: extent(edges), ...valueAxis(x, view.width - side.width - 30, edges) };
  const result = layout(Math.max(110, Math.max(side.height, names.length > MANY ? 28 : 60) * names.length), view, traces, { xaxis, yaxis: nameAxis(side), shapes, annotations });
  return [traces, { ...result, margin: { ...result.margin, t: 22 } }];
}
