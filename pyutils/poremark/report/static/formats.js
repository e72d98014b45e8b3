"use strict";
// Reading poremark's tables, and showing their numbers.

const HIGHEST_PHRED = 50;

// Rows of text. The apostrophe that keeps a spreadsheet from running a name as a formula is dropped.
function parseTable(text) {
  const lines = [[]];
  for (const [, quoted, bare, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g)) {
    const cell = quoted === undefined ? bare : quoted.replaceAll('""', '"');
    lines.at(-1).push(/^'+[=+\-@\t\r]/.test(cell) ? cell.slice(1) : cell);
    if (end === "\n") lines.push([]);
  }
  const [columns, ...rows] = lines.slice(0, -1);
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
}

// Plotly reads tags and entities in any text that it is given.
function literal(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function phred(identity) {
  return identity >= 1 ? HIGHEST_PHRED : -10 * Math.log10(1 - identity);
}

function percentText(value, decimals = 2) {
  while (value < 100 && Number(value.toFixed(decimals)) >= 100 && decimals < 6) decimals++;
  return `${value.toFixed(decimals)}%`;
}

function significant(value, options = {}) {
  return value.toLocaleString("en", { maximumSignificantDigits: 3, ...options }).replace("-", "−");
}

// `place` takes a table's number to the axis, and `text` takes it to words.
const FORMATS = {
  number: { text: significant },
  count: { text: (value) => (Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en").replace("-", "−") : significant(value)) },
  amount: { text: (value) => significant(value, { notation: "compact" }).replace("K", "k").replace("B", "G"), axis: { tickformat: "~s" } },
  times: { text: (value) => `${value.toFixed(1)}×`, axis: { ticksuffix: "×" } },
  q: { text: (value) => `Q${value.toFixed(1)}`, axis: { tickprefix: "Q" } },
  percent: { place: (value) => 100 * value, text: (value) => percentText(100 * value), axis: { ticksuffix: "%" } },
  phred: { place: phred, text: (value) => (value >= 1 ? "no error" : `Q${Math.abs(phred(value)).toFixed(1)}`), axis: { tickprefix: "Q" } },
  share: { place: (value) => 100 * value, text: (value) => `${significant(100 * value, { maximumSignificantDigits: value > 0.99 ? 4 : 2 })}%`, axis: { ticksuffix: "%" } },
  wholePercent: { text: percentText, axis: { ticksuffix: "%" } },
};
const TEXT_FORMATS = { flag: (text) => (text === "True" ? "yes" : "no"), words: (text) => text.replaceAll("_", " ") };

// An axis or column of a figure in figures.py, on the scale that the reader chose.
function measure(spec, scale) {
  const name = { identity: scale, scaled: scale === "phred" ? "q" : "wholePercent" }[spec.format] ?? spec.format;
  const format = FORMATS[name];
  if (!format) {
    const text = TEXT_FORMATS[name] ?? String;
    return { ...spec, place: (cell) => cell, text, axis: name === "date" ? { type: "date" } : {} };
  }
  const place = format.place ?? Number;
  return {
    ...spec,
    numeric: true,
    axis: format.axis ?? {},
    place: (cell) => (cell === "" || cell === undefined ? null : place(Number(cell))),
    text: (cell) => (cell === "" || cell === undefined ? "–" : format.text(Number(cell))),
  };
}
