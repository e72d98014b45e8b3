"use strict";
// A heat map whose cells always have room for their numbers. One that is too wide is turned, or continues below.

const SHADES = { worse: "#e8916f", none: "#f3f6f9", better: "#6aa5d8" };
const KEY_HEIGHT = 58;

// How dark each row's cell is, from -1 to 1, and the ticks of the key.
function shading(figure, rows, value) {
  const numbers = (members) => members.map((row) => Number(row[value.column]));
  if (figure.shade === "column") {
    // The scale spans at least a halving of the error rate, so that near ties look alike.
    const ranges = new Map([...Map.groupBy(rows, (row) => row[figure.columns])].map(([name, own]) => [name, extent(numbers(own).map(phred))]));
    const shade = (row) => {
      const [low, high] = ranges.get(row[figure.columns]);
      return 1 - (high - phred(Number(row[value.column]))) / Math.max(3, high - low);
    };
    return [shade, [[0, "worse"], [1, "best"]]];
  }
  // Shares of errors are cut off at all of them, so that one small sample does not bleach the rest.
  const largest = Math.min(figure.shade === "signed" ? 1 : Infinity, Math.max(figure.darkest, ...extent(numbers(rows)).map(Math.abs))) || 1;
  const ticks = figure.shade === "signed" ? [-1, 0, 1] : [0, 1];
  return [(row) => row[value.column] / largest, ticks.map((at) => [at, value.text(at * largest)])];
}

// Where the cells go, if `down` are the rows and `across` the columns.
function arrangement(down, across, cellWidth, view) {
  const side = sideNames(down, view), room = view.width - side.width - 4;
  const heading = Math.max(...across.flatMap((name) => lines(view.label(name), 96, 11)).map((line) => textWidth(line, 11)));
  const blocks = Math.ceil(across.length / Math.max(1, Math.floor(room / Math.max(cellWidth, heading + 6))));
  const perBlock = Math.ceil(across.length / blocks);
  return { down, across, side, blocks, perBlock, width: room / perBlock, room };
}

function matrix(figure, rows, view) {
  const value = measure(figure.value, view.scale), [, names] = rowNames(figure, rows, view), columns = distinct(rows, figure.columns);
  if (figure.columns === "change") columns.sort();
  const [shade, ticks] = shading(figure, rows, value);
  const unsure = (row) => row[figure.sure] === "False" || (value.interval && !(row[`${value.column}_low`] * row[`${value.column}_high`] > 0));
  const count = (row) => (figure.count ? [`${Number(row[figure.count.column]).toLocaleString("en")} ${figure.count.title}${row[figure.count.column] === "1" ? "" : "s"}`] : []);
  const label = (row) => [(unsure(row) ? `(${value.text(row[value.column])})` : value.text(row[value.column])) + (row[figure.star] === "True" ? " *" : ""), ...count(row)];
  const cellWidth = extent(rows.flatMap(label).map((line) => textWidth(line, 11)))[1] + 8;
  const upright = arrangement(names, columns, cellWidth, view), sideways = arrangement(columns, names, cellWidth, view);
  const linesOf = ({ blocks, down }) => blocks * (down.length + 1);
  const turned = upright.blocks > 1 && linesOf(sideways) < linesOf(upright), { down, across, side, blocks, perBlock, width, room } = turned ? sideways : upright;
  const byCell = new Map(rows.map((row) => [JSON.stringify(turned ? [row[figure.columns], row.basecaller] : [row.basecaller, row[figure.columns]]), row]));
  const headings = across.map((name) => lines(view.label(name), width - 4, 11));
  const headingHeight = 10 + 14 * Math.max(...headings.map((heading) => heading.length));
  const rowHeight = Math.max(side.height, (down.length * blocks > MANY ? 24 : 34) + (figure.count ? 10 : 0));
  const blockHeight = headingHeight + rowHeight * down.length, steps = (number, from, step) => Array.from({ length: number }, (_, index) => from + index * step);

  // The axes count pixels.
  const traces = steps(blocks, 0, 1).map((block) => {
    const own = across.slice(block * perBlock, (block + 1) * perBlock);
    const cells = down.map((name) => own.map((column) => byCell.get(JSON.stringify([name, column]))));
    const grid = (show, absent) => cells.map((line) => line.map((row) => (row ? show(row) : absent)));
    return {
      type: "heatmap", coloraxis: "coloraxis", x: steps(own.length + 1, 0, width), y: steps(down.length + 1, block * blockHeight + headingHeight, rowHeight),
      z: grid((row) => (unsure(row) ? 0 : shade(row)), null), xgap: 2, ygap: 2, hoverongaps: false, customdata: grid((row) => row, null),
      text: grid((row) => label(row).join("<br>"), ""), texttemplate: "%{text}", textfont: { size: 11, color: "#111" },
      ...hover(grid((row) => [`${literal(row.basecaller)}, ${literal(row[figure.columns])}`, reading(value, row), ...count(row)].join("<br>"), "")),
    };
  });
  const annotations = headings.map((heading, index) => ({
    x: ((index % perBlock) + 0.5) * width, y: Math.floor(index / perBlock) * blockHeight + headingHeight, yanchor: "bottom",
    text: heading.map(literal).join("<br>"), showarrow: false, font: { size: 11, color: INK },
  }));
  const height = blocks * blockHeight, signed = ticks[0][0] < 0, middle = (view.width / 2 - side.width) / room;
  const yaxis = {
    ...nameAxis(side), range: [height, 0], automargin: false, ticks: "",
    tickvals: traces.flatMap((trace) => trace.y.slice(1).map((edge) => edge - rowHeight / 2)), ticktext: traces.flatMap(() => side.texts),
  };
  const coloraxis = {
    cmin: ticks[0][0], cmax: 1, colorscale: signed ? [[0, SHADES.worse], [0.5, SHADES.none], [1, SHADES.better]] : [[0, SHADES.none], [1, figure.shade === "column" ? SHADES.better : SHADES.worse]],
    colorbar: {
      orientation: "h", x: middle, yref: "container", y: 0, yanchor: "bottom", lenmode: "pixels", len: 200, thickness: 9, outlinewidth: 0, xpad: 0, ypad: 2,
      tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => text), tickfont: { size: 11 }, tickangle: 0,
    },
  };
  annotations.push({ xref: "paper", x: middle, xanchor: "center", yref: "paper", y: 0, yanchor: "top", yshift: -8, text: literal(value.title), showarrow: false, font: { size: 11 } });
  const parts = { xaxis: { range: [0, room], visible: false, fixedrange: true }, yaxis, annotations, coloraxis };
  return [traces, { ...layout(height, view, [], parts), height: height + KEY_HEIGHT, margin: { l: side.width, r: 4, t: 0, b: KEY_HEIGHT, autoexpand: false } }];
}
