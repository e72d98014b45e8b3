"use strict";
// Tables that sort, and the listings of figures.py, which can also be searched.

const ROWS_AT_A_TIME = 100;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

// Numbers sort from the highest on the first click, and names from A. Empty cells stay last.
// `sort` gets the column's index, and a function that compares two of its cells.
function onSort(table, sort) {
  const headings = all("thead th", table), collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, index) => heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number"), before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    sort(index, (a, b) => !a - !b || (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1));
  }));
}

function makeSortable(table) {
  onSort(table, (index, compare) => {
    const key = (row) => row.cells[index].dataset.order ?? row.cells[index].textContent;
    table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => compare(key(a), key(b))));
  });
}

// The rows of a listing that lie behind a clicked mark, and the words for them. See `Link` in figures.py.
function behind(link, clicked, view) {
  const wanted = Object.entries(link.match).map(([column, own]) => [column, clicked[own]]).concat(Object.entries(link.only));
  const inSpan = (row) => !link.span || (+row[link.span] >= +clicked.start && +row[link.span] < +clicked.end);
  const span = link.span ? [`${FORMATS.amount.text(+clicked.start)} to ${FORMATS.amount.text(+clicked.end)}`] : [];
  return {
    words: [...wanted.map(([, value]) => view.classes.get(value) ?? value), ...span].join(", "),
    holds: (row) => inSpan(row) && wanted.every(([column, value]) => row[column] === value || row[column].split(",").includes(value)),
  };
}

// `state` holds the reader's `search`, and the `filter` that a click on another figure set.
function listing(figure, rows, view, state) {
  const byBasecaller = Map.groupBy(rows, (row) => row.basecaller);
  rows = view.ranked([...byBasecaller.keys()]).flatMap((name) => byBasecaller.get(name));
  const columns = figure.columns.map((column) => measure(column, view.scale)).filter((column) => rows.some((row) => row[column.column]));
  const text = (row, column) => (column.column === "error_class" ? view.classes.get(row.error_class) ?? row.error_class : column.text(row[column.column]));
  const cell = (row, column) => {
    const made = element("td", { className: column.numeric ? "number" : `as-${column.format}` }, text(row, column));
    if (column.column === "basecaller") {
      made.replaceChildren(element("i", { className: "swatch", style: `background: ${view.style(row.basecaller).color}` }), view.label(row.basecaller));
      made.title = row.basecaller;
    }
    return made;
  };
  const headings = columns.map((column) => element("th", { className: column.numeric ? "number" : "" }, element("button", {}, column.title)));
  const body = element("tbody"), table = element("table", { className: "sortable" }, element("thead", {}, element("tr", {}, ...headings)), body);
  const status = element("span", { className: "status", role: "status" }), more = element("button", { className: "more" }, "Show more");
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${figure.title}`, value: state.search ?? "" });
  const chip = element("button", { className: "chip", title: "Show all rows" }, `${state.filter?.words} ×`);
  const searched = new Map(), haystack = (row) => searched.get(row) ?? searched.set(row, columns.map((column) => `${text(row, column)} ${row[column.column]}`).join(" ").toLowerCase()).get(row);

  const fill = (most = view.mostRows ?? ROWS_AT_A_TIME) => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter((row) => (state.filter?.holds(row) ?? true) && words.every((word) => haystack(row).includes(word)));
    body.replaceChildren(...found.slice(0, most).map((row) => element("tr", {}, ...columns.map((column) => cell(row, column)))));
    status.textContent = `${Math.min(most, found.length).toLocaleString("en")} of ${(most < found.length ? found : rows).length.toLocaleString("en")} rows`;
    status.hidden = !figure.searchable && found.length <= most;
    more.hidden = found.length <= most;
    chip.hidden = !state.filter;
  };
  onSort(table, (index, compare) => {
    rows = rows.toSorted((a, b) => compare(a[columns[index].column], b[columns[index].column]));
    fill();
  });
  search.addEventListener("input", () => ((state.search = search.value), fill()));
  chip.addEventListener("click", () => ((state.filter = null), fill()));
  more.addEventListener("click", () => fill(body.rows.length + 4 * ROWS_AT_A_TIME));
  fill();
  return [element("div", { className: "finder" }, ...(figure.searchable ? [search, chip] : []), status), element("div", { className: "rows" }, table, more)];
}
